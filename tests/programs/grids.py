"""Work that multiplies in a caller: a row that lays out the whole table, and a walk that starts another walk."""

from __future__ import annotations

import sys
from collections.abc import Callable


class Cell:
    def __init__(self, number: int) -> None:
        self.properties = {"number": number}

    def lookup(self, name: str) -> int:
        for key, value in self.properties.items():
            if key == name:
                return value
        return 1

    def span(self) -> int:
        return self.lookup("span")


class Table:
    def __init__(self, rows: int) -> None:
        self.all = [Cell(number) for number in range(4 * rows)]
        self.reads = 0

    def layout(self) -> list[Cell]:
        self.reads += 1
        cells: list[Cell] = []
        for cell in self.all:
            cells += [cell] * cell.span()  # spans
        return cells

    def row_cells(self, row: int) -> list[Cell]:
        return self.layout()[4 * row : 4 * row + 4]

    def row(self, row: int) -> tuple[Cell, ...]:
        return tuple(self.row_cells(row))


def table(rows: int) -> int:
    grid = Table(rows)
    return sum(len(grid.row(row)) for row in range(rows))


def visit(depth: int, handler: Callable[[int], int]) -> int:
    total = handler(depth)
    for _ in range(2 if depth else 0):
        total += visit(depth - 1, handler)
    return total


def count(depth: int) -> int:
    return depth + 1


VISITED: list[int] = []


def check(depth: int) -> int:
    VISITED.append(depth)
    return visit(8 + len(VISITED) % 2, lambda depth: count(depth + len(VISITED)))  # walks again


def walks(depth: int) -> int:
    return visit(depth, check)


print({"table": table, "walks": walks}[sys.argv[1]](int(sys.argv[2])))
