"""Jobs whose work multiplies in a caller. Only that of `even` stays in step with its size."""

from __future__ import annotations

import copy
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


def history(edits: int) -> int:
    document: list[list[int]] = []
    versions = []
    for number in range(edits):
        versions.append(len(edit(document, number)))
    return sum(versions)


def edit(document: list[list[int]], number: int) -> list[list[int]]:
    document.append([number])
    return copy.deepcopy(document)  # copies all


def position(size: int, is_wanted: Callable[[int], bool], wanted: int) -> int:
    found = 0
    for number in range(size):
        found += is_wanted(number) and number < wanted
    return found


def filtered(size: int) -> int:
    total = 0
    for wanted in range(size):
        total += position(size, lambda it: str(it)[-1] in "02468", wanted)
    return total


def even(size: int) -> int:
    grid = Table(100)
    return sum(len(grid.row(row % 100)) for row in range(size))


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


JOBS = {"table": table, "history": history, "filtered": filtered, "even": even, "walks": walks}
print(JOBS[sys.argv[1]](int(sys.argv[2])))
