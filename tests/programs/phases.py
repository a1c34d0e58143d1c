"""Costly set-up, then a query whose cost is quadratic and which imports a slow module."""

import sys
import threading
import time


def set_up(size: int) -> list[int]:
    total = 0
    for number in range(size * 8000):
        total += number
    return list(range(size))


def count_pairs(items: list[int]) -> int:
    count = 0
    for first in items:
        for second in items:
            count += first < second  # pairs
    return count


def query(items: list[int]) -> object:
    import slow_module

    return slow_module.TOTAL + count_pairs(items)


def glance() -> object:
    return sum(range(600_000))


def nap() -> None:
    time.sleep(0.3)  # nap


def main() -> None:
    size = int(sys.argv[1])
    threading.Thread(target=nap, daemon=True).start()
    query(set_up(size))
    glance()


main()
