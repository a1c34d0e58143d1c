"""Asks three things through each library that is hooked, on a line that names it. Every value holds `secret`."""

import asyncio
import os
import sqlite3
import subprocess
import sys
import urllib.request

import aiohttp
import asyncpg
import httpx
import psycopg
import psycopg2
import psycopg2.extras
import pymysql
import redis
import redis.asyncio
import requests
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

web, redis_port, mysql_port = sys.argv[1:]
POSTGRESQL = f"tester@127.0.0.1:{os.environ['PGPORT']}/postgres"
VALUES = [f"secret{number}" for number in range(3)]


def synchronous() -> None:
    lite, second = sqlite3.connect(":memory:"), psycopg2.connect(f"postgresql://{POSTGRESQL}")
    third, cache = psycopg.connect(f"postgresql://{POSTGRESQL}"), redis.Redis("127.0.0.1", int(redis_port))
    maria = pymysql.connect(host="127.0.0.1", port=int(mysql_port), user="tester")
    alchemy = sqlalchemy.create_engine(f"postgresql+psycopg2://{POSTGRESQL}").connect()
    lite.row_factory, rows = sqlite3.Row, second.cursor(cursor_factory=psycopg2.extras.DictCursor)
    assert isinstance(lite, sqlite3.Connection) and cache.ping()
    for value in VALUES:
        assert [row["a"] for row in lite.execute(f"select '{value}' as a")] == [value]  # sqlite3
        rows.execute("select %s as a", [value])  # psycopg2
        assert third.execute("select %s as a", [value]).fetchone() == (value,)  # psycopg
        assert maria.cursor().execute("select %s as a", [value]) == 1  # pymysql
        assert alchemy.scalar(sqlalchemy.text("select :a as a"), {"a": value}) == value  # sqlalchemy
        assert cache.get(value) is None  # redis
        assert urllib.request.urlopen(f"http://127.0.0.1:{web}/users/{value}?key={value}").read()  # urllib
        assert requests.get(f"http://{value}:{value}@127.0.0.1:{web}/users/{value}").ok  # requests
        assert httpx.get(f"http://{value}:{value}@127.0.0.1:{web}/users/{value}", verify=False).content  # httpx
        subprocess.run(["true", value], check=True)  # subprocess


async def asynchronous() -> None:
    quick, cache = await asyncpg.connect(f"postgresql://{POSTGRESQL}"), redis.asyncio.Redis(port=int(redis_port))
    third = await psycopg.AsyncConnection.connect(f"postgresql://{POSTGRESQL}")
    alchemy = await create_async_engine(f"postgresql+asyncpg://{POSTGRESQL}").connect()
    await cache.ping()
    async with aiohttp.ClientSession() as session, httpx.AsyncClient(verify=False) as client:
        for value in VALUES:
            assert await quick.fetchval("select $1::text as a", value) == value  # asyncpg
            await third.execute("select %s as a", [value])  # async psycopg
            await alchemy.scalar(sqlalchemy.text(f"select '{value}' as a"))  # async sqlalchemy
            assert await cache.get(value) is None  # async redis
            assert await (await session.get(f"http://127.0.0.1:{web}/users/{value}")).read()  # aiohttp
            assert (await client.get(f"http://127.0.0.1:{web}/users/{value}")).content  # async httpx
    await alchemy.close()


synchronous()
asyncio.run(asynchronous())
