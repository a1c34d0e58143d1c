"""Imports a part of the standard library, and then does the job that it is given."""

import importlib
import sys

MODULES = "asyncio unittest email.mime.multipart http.server xmlrpc.client pydoc decimal doctest logging.handlers"

# Each round loads them afresh, as if the program had that many more.
at_first = set(sys.modules)
for _ in range(1 if sys.pycache_prefix else 5):
    for name in set(sys.modules) - at_first:
        del sys.modules[name]
    for name in MODULES.split():
        importlib.import_module(name)  # imports


def search() -> object:
    seen = list(range(24_000))
    return sum(number in seen for number in range(24_000))


def import_again() -> None:
    for _ in range(2_000_000):
        importlib.import_module("json")


if sys.argv[1] == "program":
    importlib.import_module("program")
elif sys.argv[1] != "nothing":
    globals()[sys.argv[1]]()
