"""Wraps the lowest calls by which libraries ask others for something. Profiles leave this file's frames out."""

from __future__ import annotations

import os
import sys
from time import monotonic_ns

from fermiscope_journal import COROUTINE, end_at, lengthen, note_fault, prepare, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Function = Callable[..., Any]
    Wrap = Callable[[Function], Function]

# Less is the making of one row, and no search for it.
LEAST_WRITTEN_NS = 20_000
# By the address of a cursor, connection or process: its last operation.
latest: dict[int, int] = {}


def statement(owner: object, query: Any = None, *_: object, **named: Any) -> str:
    query = query or named.get("query") or named.get("command") or ""
    query = query.as_string(owner) if hasattr(query, "as_string") else query
    return query.decode(errors="replace") if isinstance(query, (bytes, bytearray)) else str(query)


def statements(*values: object, **named: object) -> str:
    return "FOR EACH ROW " + statement(*values, **named)


def program(_: object, args: Any, *__: object, **___: object) -> str:
    return os.fsdecode(args if isinstance(args, (str, bytes, os.PathLike)) else args[0])


def asks(kind: str, describe: Callable[..., str]) -> Wrap:
    def wrap(function: Function) -> Function:
        def call(*values: object, **named: object) -> object:
            what, start = prepare(kind, describe, values, named), monotonic_ns()
            try:
                return function(*values, **named)
            finally:
                latest[id(values and values[0])] = record(what, start, monotonic_ns())

        async def call_and_wait(*values: object, **named: object) -> object:
            what, start = prepare(kind, describe, values, named), monotonic_ns()
            try:
                return await function(*values, **named)
            finally:
                record(what, start, monotonic_ns())

        is_coroutine = hasattr(function, "__code__") and function.__code__.co_flags & COROUTINE
        return call_and_wait if is_coroutine else call

    return wrap


def finishes(function: Function) -> Function:
    """For a call that waits for the end of what its object has begun."""

    def call(owner: object, *values: object, **named: object) -> object:
        try:
            result = function(owner, *values, **named)
        finally:
            if begun := latest.get(id(owner)):
                end_at(begun, monotonic_ns())
        # After a failure, it may be tried again.
        latest.pop(id(owner), None)
        return result

    return call


def fetches(function: Function) -> Function:
    """SQLite goes on with a statement whenever a row is asked for."""

    def call(cursor: object, *values: object, **named: object) -> object:
        start = monotonic_ns()
        try:
            return function(cursor, *values, **named)
        finally:
            taken = monotonic_ns() - start
            if taken >= LEAST_WRITTEN_NS and id(cursor) in latest:
                lengthen(latest[id(cursor)], taken)

    return call


def subclass_sqlite(module: Any) -> None:
    """Iteration cannot be wrapped in a class of C."""
    connection, connect = module.Connection, module.connect
    module.Cursor, module.Connection = cursor, ours = [
        type(base.__name__, (base,), {"__slots__": (), "__module__": base.__module__})
        for base in [module.Cursor, connection]
    ]

    def on_a_cursor(name: str) -> Function:
        return lambda self, *values: getattr(connection.cursor(self, cursor), name)(*values)

    # Before 3.11 these call `cursor` themselves.
    for name in ["execute", "executemany", "executescript"] if sys.hexversion >= 0x030B0000 else []:
        setattr(module.Connection, name, on_a_cursor(name))
    module.Connection.cursor = lambda self, factory=cursor: connection.cursor(self, factory)

    def with_our_class(_: Function) -> Function:
        # The sixth argument is the factory.
        return lambda *values, **named: connect(*values, **({} if values[5:] else {"factory": ours}) | named)

    replace(module, "connect", with_our_class)


POSTGRESQL, MANY_POSTGRESQL = asks("postgresql", statement), asks("postgresql", statements)
PREPARED = asks("postgresql", lambda prepared, *_, **__: prepared._query)
HTTPX = asks("http", lambda _, request: f"{request.method}  {request.url}")
REDIS, PIPELINE = asks("redis", lambda _, name, *__, **___: str(name)), asks("redis", lambda *_, **__: "PIPELINE")
# A module, a class in it, its methods, and what they do.
HOOKS: list[tuple[str, str, str, Wrap]] = [
    ("_sqlite3", "Cursor", "execute", asks("sqlite", statement)),
    ("_sqlite3", "Cursor", "executemany executescript", asks("sqlite", statements)),
    ("_sqlite3", "Cursor", "fetchone fetchmany fetchall __next__", fetches),
    ("_sqlite3", "Connection", "commit", asks("sqlite", lambda _: "COMMIT")),
    ("psycopg2._psycopg", "cursor", "execute", POSTGRESQL),
    ("psycopg2._psycopg", "cursor", "executemany copy_expert", MANY_POSTGRESQL),
    ("psycopg2._psycopg", "connection", "commit", asks("postgresql", lambda _: "COMMIT")),
    ("psycopg.cursor", "Cursor", "execute", POSTGRESQL),
    ("psycopg.cursor", "Cursor", "executemany", MANY_POSTGRESQL),
    ("psycopg.connection", "Connection", "commit", asks("postgresql", lambda _: "COMMIT")),
    ("psycopg.cursor_async", "AsyncCursor", "execute", POSTGRESQL),
    ("psycopg.cursor_async", "AsyncCursor", "executemany", MANY_POSTGRESQL),
    ("asyncpg.connection", "Connection", "execute fetch fetchrow fetchval", POSTGRESQL),
    ("asyncpg.connection", "Connection", "executemany", MANY_POSTGRESQL),
    ("asyncpg.prepared_stmt", "PreparedStatement", "fetch fetchrow fetchval", PREPARED),
    ("pymysql.connections", "Connection", "query", asks("mysql", statement)),
    ("pymysql.connections", "Connection", "commit", asks("mysql", lambda _: "COMMIT")),
    ("http.client", "HTTPConnection", "putrequest", asks("http", lambda to, method, url, *_, **__: f"{method} {to.host} {url}")),
    ("http.client", "HTTPConnection", "getresponse", finishes),
    ("httpx._transports.default", "HTTPTransport", "handle_request", HTTPX),
    ("httpx._transports.default", "AsyncHTTPTransport", "handle_async_request", HTTPX),
    ("aiohttp.client", "ClientSession", "_request", asks("http", lambda _, method, url, **__: f"{method}  {url}")),
    ("redis.client", "Redis", "execute_command", REDIS),
    ("redis.client", "Pipeline", "execute", PIPELINE),
    ("redis.asyncio.client", "Redis", "execute_command", REDIS),
    ("redis.asyncio.client", "Pipeline", "execute", PIPELINE),
    ("subprocess", "Popen", "__init__", asks("process", program)),
    ("subprocess", "Popen", "wait", finishes),
    ("os", "", "system", asks("process", lambda command: os.fsdecode(command))),
]  # fmt: skip
# What else is to be done to a module, before its hooks.
preparations: dict[str, Callable[[ModuleType], None]] = {"_sqlite3": subclass_sqlite}
MODULES = {module for module, *_ in HOOKS}


class BuiltIn:
    """Like the function of C that it stands for, it is pickled by its name, and is no method where a class holds it."""

    def __init__(self, function: Function, module: str) -> None:
        vars(self).update(vars(function), function=function, __module__=module, __name__=function.__name__)

    def __call__(self, /, *values: object, **named: object) -> object:
        return vars(self)["function"](*values, **named)

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])


def replace(owner: Any, name: str, wrap: Wrap) -> None:
    # Not by `getattr` if that can be helped, as Python would remember its answer for a class of C.
    original = vars(owner).get(name) or getattr(owner, name)
    wrapper = wrap(original)
    for attribute in ["__name__", "__qualname__", "__doc__"]:
        setattr(wrapper, attribute, getattr(original, attribute))
    vars(wrapper).update(getattr(original, "__dict__", {}), __wrapped__=original)
    try:
        setattr(owner, name, wrapper if isinstance(owner, type) else BuiltIn(wrapper, owner.__name__))
    except TypeError:
        # A class of C refuses. Nothing has used it yet, so its own dictionary can still be changed.
        from gc import get_referents

        get_referents(vars(owner))[0][name] = wrapper


def hook(name: str, module: ModuleType) -> None:
    try:
        preparations.get(name, id)(module)
        for _, owner, methods, wrap in (line for line in HOOKS if line[0] == name):
            for method in methods.split():
                replace(getattr(module, owner) if owner else module, method, wrap)
    except Exception as error:
        note_fault(f"the operations of this version of {name} cannot be recorded ({error!r})")


class HookingLoader:
    def __init__(self, loader: Any, name: str) -> None:
        self.loader, self.hooked = loader, name

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        hook(self.hooked, module)


class Finder:
    def find_spec(self, name: str, *rest: Any) -> ModuleSpec | None:
        if name not in MODULES and name not in preparations:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, *rest) for finder in others)), None)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = HookingLoader(spec.loader, name)
        return spec  # type: ignore[no-any-return]


def start() -> None:
    for name in (MODULES | set(preparations)) & set(sys.modules):
        hook(name, sys.modules[name])
    sys.meta_path.insert(0, Finder())
