"""Does what the hooks for operations and awaits could break. It prints the same with them and without."""

import asyncio
import os
import pickle
import signal
import sqlite3
import sys
import time
from typing import Any
from unittest import mock


class Store:
    connect: Any = sqlite3.connect


class NamedCursor(sqlite3.Cursor):
    pass


class Connection(sqlite3.Connection):
    def cursor(self, factory: Any = NamedCursor) -> Any:
        return super().cursor(factory)


async def block_a_signal() -> bool:
    await asyncio.sleep(0.05)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    os.kill(os.getpid(), signal.SIGTERM)
    await asyncio.sleep(0.05)
    return signal.sigwait({signal.SIGTERM}) == signal.SIGTERM


database: Any = Store().connect(":memory:")
with mock.patch("os.open") as opened, mock.patch("os.path.abspath") as resolved:
    print(database.execute("select 1").fetchall(), opened.call_count, resolved.call_count)
print(type(database), type(database.cursor()), [row for row in database.execute("select 1 union select 2")])
print(type(sqlite3.connect(":memory:", factory=Connection).execute("select 1")).__name__)
print([pickle.loads(pickle.dumps(function)) is function for function in [os.system, sqlite3.connect]])
print(asyncio.run(block_a_signal()), len(sys.path))
time.sleep(0.3)
