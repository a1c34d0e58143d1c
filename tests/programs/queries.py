"""Asks SQLite for rows by a scan, one by one, all at once, and once in each of many requests."""

import sqlite3
import sys

database = sqlite3.connect("shop.db")


def make() -> None:
    database.execute("create table orders(id integer primary key, reference text)")
    database.executemany("insert into orders values(?, ?)", ((key, f"R{key}") for key in range(200_000)))
    database.commit()


def scanning() -> int:
    found = 0
    for key in range(15):
        for _ in database.execute(f"select id from orders where reference = 'R{key}'"):  # scanning
            found += 1
    return found


def reference(key: int) -> object:
    return database.execute("select reference from orders where id = ?", [key]).fetchone()  # each


def one_by_one() -> int:
    return len([reference(key) for key in range(12_000)])  # looping


def at_once() -> int:
    return len(database.execute("select reference from orders").fetchall())


def in_pages() -> int:
    page = "select id, reference from orders where id > ? order by id limit 1000"
    return sum(len(database.execute(page, [start]).fetchall()) for start in range(0, 200_000, 1000))


def application(environ: dict[str, int], start_response: object) -> object:
    return reference(environ["key"])


def served() -> int:
    return len([application({"key": key}, None) for key in range(12_000)])


print(globals()[sys.argv[1]]())
