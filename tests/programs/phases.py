"""Costly set-up, then a query whose cost is quadratic and which imports a slow module."""

import sys
import threading
import time


def set_up(size):
    total = 0
    for number in range(size * 8000):
        total += number
    return list(range(size))


def count_pairs(items):
    count = 0
    for first in items:
        for second in items:
            count += first < second  # pairs
    return count


def query(items):
    import slow_module

    return slow_module.TOTAL + count_pairs(items)


def glance():
    return sum(range(600_000))


def nap():
    time.sleep(0.3)  # nap


def main():
    size = int(sys.argv[1])
    threading.Thread(target=nap, daemon=True).start()
    query(set_up(size))
    glance()


main()
