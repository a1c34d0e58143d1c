"""Coroutines that wait in turn, together, for each other's results, and beside a call that holds their loop."""

import asyncio
import sys
import time


async def price(item: int) -> int:
    await asyncio.sleep(0.04)  # waiting
    return item + 1


async def in_turn() -> int:
    total = 0
    for item in range(20):
        total += await price(item)  # each
    return total


async def together() -> int:
    return sum(await asyncio.gather(*[price(item) for item in range(20)]))  # gathering


async def in_waves() -> int:
    return await together() + await together() + await together() + await together() + await together()


async def chained() -> int:
    cursor = 0
    for _ in range(10):
        page = await price(cursor)
        cursor = page
    return cursor


async def check_token() -> None:
    await asyncio.sleep(0)
    time.sleep(0.1)  # holding


async def alone() -> int:
    for _ in range(5):
        await check_token()
    return 0


async def beside_others() -> int:
    waiting = asyncio.create_task(wait_for_news())
    await asyncio.sleep(0.02)
    await alone()
    return int(waiting.cancel())


async def wait_for_news() -> None:
    await asyncio.Event().wait()


if "uvloop" in sys.argv:
    import uvloop

    print(uvloop.run(globals()[sys.argv[1]]()))
else:
    print(asyncio.run(globals()[sys.argv[1]]()))
