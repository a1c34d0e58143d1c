"""Functions that are asked the same thing again. None of those that `impure` calls may be kept in a cache."""

from __future__ import annotations

import ast
import os
import random
import sys
from collections.abc import Iterator

LOG: list[int] = []
MEMO: dict[int, int] = {}
SINK = os.open(os.devnull, os.O_WRONLY)
SECRET = "swordfish-" + "7" * 6


def resolve(name: str) -> int:
    total = 0
    for number in range(9000):
        total += number * len(name)  # resolves
    return total


def pure(calls: int) -> int:
    for call in range(calls):
        name, total = SECRET + "x" * (call % 5), 0
        resolve(name)  # asks again
        for number in range(4500):
            total += number * len(name)
    return total


def library(calls: int) -> int:
    total = 0
    for call in range(calls):
        total += len(ast.literal_eval(f"[{call % 3}{', (1, 2)' * 60}]"))  # parses again
    return total


def describe(options: list[int]) -> int:
    return sum(range(60_000)) + len(options)


def key_of(number: int) -> int:
    return number + describe([1, 2, 3])  # builds again


def rebuilt(calls: int) -> int:
    return sum(key_of(call) for call in range(calls))


class Cursor:
    def __init__(self) -> None:
        self.position = 0

    def moves_its_receiver(self) -> bool:
        self.position += 1
        return sum(range(20_000)) > 0


def changes_a_global(key: int) -> int:
    LOG.append(key)
    return sum(range(20_000))


def changes_its_argument(items: list[int]) -> int:
    items[0] += 1
    return sum(range(20_000))


def writes(key: int) -> int:
    os.write(SINK, b"x" * key)
    return sum(range(20_000))


def draws(key: int) -> float:
    return sum(range(20_000)) + key + random.random()


def has_its_result_changed(key: int) -> list[int]:
    return [key, sum(range(20_000))]


def is_never_asked_again(key: int) -> int:
    return sum(range(20_000)) + key


def has_a_cache(key: int) -> int:
    if key not in MEMO:
        MEMO[key] = sum(range(6_000_000))
    return MEMO[key]


def impure(calls: int) -> int:
    cursor, items = Cursor(), list(range(1000))
    for call in range(calls):
        cursor.moves_its_receiver()
        changes_a_global(call % 3)
        changes_its_argument(items)
        writes(call % 3)
        draws(call % 3)
        has_its_result_changed(call % 3).append(call)
        is_never_asked_again(call)
        has_a_cache(call % 4)
    return cursor.position


def unfinished() -> Iterator[int]:
    try:
        yield 1
    finally:
        print("closed")


LEFT_OPEN = unfinished()
next(LEFT_OPEN)
print({"pure": pure, "library": library, "rebuilt": rebuilt, "impure": impure}[sys.argv[1]](int(sys.argv[2])))
