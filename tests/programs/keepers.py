"""Keeps each report in the way that the argument names. With a second argument it is mended, and keeps none."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable

IS_MENDED = len(sys.argv) > 2
TABLE = [str(number) for number in range(5000)]


class Report:
    def __init__(self, number: int) -> None:
        self.rows = [f"secret {number} {row}" * 20 for row in range(50)]

    @functools.lru_cache(maxsize=2 if IS_MENDED else None)  # noqa: B019
    def count(self) -> int:  # cache
        return len(self.rows)


class Bus:
    def __init__(self) -> None:
        self.listeners: dict[str, list[Callable[[], int]]] = {}  # listeners


def remember() -> Callable[[Report], None]:
    seen: dict[str, Report] = {}  # closure

    def note(report: Report) -> None:
        seen["secret" if IS_MENDED else f"secret{len(seen)}"] = report

    return note


def main(way: str) -> None:
    bus, note = Bus(), remember()
    for number in range(800):
        report = Report(number)
        if way == "cache":
            report.count()
        elif way == "listeners":
            bus.listeners.setdefault("secret", []).append(report.count)
            del bus.listeners["secret"][: -1 if IS_MENDED else 0]
        else:
            note(report)
        time.sleep(0.001)


main(sys.argv[1])
