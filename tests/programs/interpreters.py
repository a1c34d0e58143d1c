"""Runs one loop in each of the ways that CPython 3.14 has. The argument names the way."""

import sys
import threading
import time


class Größe:
    def __init__(self) -> None:
        self.total = sum([number * number % 7 for number in range(300)])  # hot


def build() -> None:
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        Größe()  # building


def descend(depth: int) -> None:
    if depth:
        descend(depth - 1)
    else:
        build()


def main(way: str) -> None:
    if way == "apart":
        __import__("concurrent.interpreters").interpreters.create().exec(
            "import sys; sys.path.insert(0, '.'); import interpreters; interpreters.build()"
        )
    else:
        thread = threading.Thread(target=descend, args=(900,))
        thread.start()
        thread.join()


if __name__ == "__main__":
    main(sys.argv[1])
