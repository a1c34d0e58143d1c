"""Slow ways to use pandas, each beside one that looks like it and is not."""

import sys

import numpy as np
import pandas as pd


def table(rows: int) -> pd.DataFrame:
    numbers = np.arange(rows)
    return pd.DataFrame({"price": numbers % 97, "count": numbers % 7, "shop": numbers % 4})


def by_rows() -> object:
    total = 0
    for _, row in table(30_000).iterrows():  # iterrows
        total += row["price"] * row["count"]
    return total


def applied() -> object:
    return table(120_000).apply(lambda row: row["price"] * row["count"], axis=1).sum()  # apply


def grown() -> object:
    part, whole = table(1000), table(0)
    for _ in range(500):
        whole = pd.concat([whole, part])  # concat
    return len(whole)


def costly(row: pd.Series) -> int:
    total = 0
    for number in range(int(row["price"]) * 1000):
        total += number % 7
    return total


def costly_rows() -> object:
    return sum(costly(row) for _, row in table(100).iterrows()) + table(100).apply(costly, axis=1).sum()


def by_columns() -> object:
    frame = table(1_000_000)
    return sum(frame.apply(np.sort).iloc[0, 0] for _ in range(15))


def joined_once() -> object:
    parts, total = [table(1000)] * 1500, 0
    for _ in range(40):
        whole = pd.concat(parts)
        total += len(whole)
    return total


print(globals()[sys.argv[1]]())
