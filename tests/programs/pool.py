"""Sends a large table to a pool with every task, lets its workers inherit it, or gives one of them most of the work."""

import multiprocessing
import os
import sys
import time
from functools import partial

TABLE = {key: key * 3 for key in range(30_000)}


def score(table: dict[int, int] | None, key: int) -> int:
    if table:
        return sum(table.values()) * key
    end = time.process_time() + 0.002
    while time.process_time() < end:
        sum(TABLE.values())
    return key


def crunch(steps: int) -> int:
    return sum(step * step for step in range(steps))


def main() -> None:
    if sys.argv[1] == "late":
        # The workers are then still starting when this process already waits for them.
        os.register_at_fork(after_in_child=partial(sum, range(2_000_000)))
    with multiprocessing.get_context("fork").Pool(2) as pool:  # forking
        if sys.argv[1] == "uneven":
            return print(pool.map(crunch, [12_000_000, 1_500_000]))
        task = partial(score, TABLE if sys.argv[1] == "sent" else None)
        print(sum(pool.map(task, range(200), chunksize=1)))  # mapping


main()
