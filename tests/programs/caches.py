"""The functions that `cached` calls have only cheap repeats, as they have a cache. That of `uncached` has costly ones."""

import sys

TOTALS: list[int] = []
KNOWN: dict[int, int] = {}


def fills_on_first_use() -> int:
    if not TOTALS:
        TOTALS.append(sum(range(50_000_000)))
    return TOTALS[0]


def recurses_with_a_cache(rank: int) -> int:
    if rank not in KNOWN:
        KNOWN[rank] = sum(range(600_000)) + sum(map(recurses_with_a_cache, range(max(0, rank - 4), rank))) % 7
    return KNOWN[rank]


def cached() -> None:
    for call in range(400):
        fills_on_first_use()
        recurses_with_a_cache(80 + call % 3)


def fibonacci(rank: int) -> int:
    return sum(range(100)) + (rank if rank < 2 else fibonacci(rank - 1) + fibonacci(rank - 2))


def uncached() -> None:
    fibonacci(28)


{"cached": cached, "uncached": uncached}[sys.argv[1]]()
