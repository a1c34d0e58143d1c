"""Does the advised change gain what was forecast, and what does it cost to record operations?"""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import ROOT, Session, output, require, session, spread

PROGRAMS = ROOT / "tests/programs"
TURNS = 7
DATABASE_PORT, SHOP_PORT = 19_432, 19_433


async def seconds(client: Session, command: list[str]) -> float:
    """In the server's environment, which can change how long a runtime takes to start."""
    result = await client.call("baseline", command=command, estimate={"seconds": 0.5}, runs=5)
    return float(result["wall_s"]["median"])


async def forecasts(folder: Path) -> None:
    for name in ["teams.c", "spin.h", "awaits.py", "awaits.js"]:
        shutil.copy(PROGRAMS / name, folder)
    output(["cc", "-O2", "-g", "-pthread", "-DITEMS=400", "teams.c", "-o", "teams"], folder)
    cases = [
        ("bottleneck_stage", ["./teams", "pipeline"], ["./teams", "pipeline", "mended"]),
        ("imbalance", ["./teams", "split"], ["./teams", "split", "mended"]),
        ("contention", ["./teams", "lock"], ["./teams", "lock", "mended"]),
        ("serial_awaits", [sys.executable, "awaits.py", "in_turn"], [sys.executable, "awaits.py", "together"]),
        ("serial_awaits", ["node", "awaits.js", "in_turn"], ["node", "awaits.js", "together"]),
    ]
    async with session(folder) as client:
        for kind, slow, mended in cases:
            call = {"command": slow, "clock": "wall", "estimate": {"seconds": 1, "hot_functions": []}}
            results = [await client.call("cpu_sampler", **call) for _ in range(5)]
            advice = [next(it for it in result["recommendations"] if it["kind"] == kind) for result in results]
            forecast = [it["expected_speedup"] for it in advice]
            gain = await seconds(client, slow) / await seconds(client, mended)
            print(f"{kind} of {slow[-2:]}: forecast {spread(forecast, 'times')}, gained {gain:.2f}", flush=True)
            require(abs(gain / statistics.median(forecast) - 1) <= 0.25, f"{kind} gains what was forecast")


async def operations(folder: Path) -> None:
    """Each request makes 101 quick queries. The sampler runs on both sides, so only the recording differs."""
    for name in ["shop.py", "shop.js"]:
        text = (PROGRAMS / "services" / name).read_text()
        (folder / name).write_text(
            text.replace('else "orders"', 'else "indexed_orders"').replace(': "orders"', ': "indexed_orders"')
        )
    address = f"127.0.0.1:{SHOP_PORT}"
    shared: dict[str, Any] = {
        "env": {"PGPORT": str(DATABASE_PORT), "NODE_PATH": str(ROOT / ".cache/node-services/node_modules")},
        "ready_port": SHOP_PORT,
        "estimate": {"seconds": 3, "hot_functions": []},
    }
    shops = {
        "Django": ([str(ROOT / ".cache/venv-services/bin/gunicorn"), "-b", address, "shop"], 60),
        "Express": (["node", "shop.js", str(SHOP_PORT)], 250),
    }
    start = [str(PROGRAMS / "services/start-databases"), str(DATABASE_PORT)]
    with subprocess.Popen(start, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as database:
        assert database.stdout and database.stdout.readline() == b"ready\n"
        async with session(folder) as client:
            for name, (command, requests) in shops.items():
                call = {"command": command, "load": ["ab", "-n", str(requests), f"http://{address}/orders"], **shared}
                ways: list[dict[str, Any]] = [{}, {"count_calls": True}, {"clock": "wall"}]
                turns = [
                    [(await client.call("cpu_sampler", **call, **way))["load"]["elapsed_s"] for way in ways]
                    for _ in range(TURNS)
                ]
                recorded, on_the_wall = ([turn[at] / turn[0] for turn in turns] for at in [1, 2])
                each = [1e3 * turn[0] / requests for turn in turns]
                print(f"{name}: a request takes {spread(each, 'ms')}")
                print(
                    f"  with operations {spread(recorded, 'times')}; on the wall clock {spread(on_the_wall, 'times')}",
                    flush=True,
                )
                require(statistics.median(recorded) < 1.1, f"recording slows a request of {name} by under 10%")
                advice = (await client.call("cpu_sampler", **call, clock="wall"))["recommendations"][0]
                source = folder / advice["file"]
                source.write_text(
                    source.read_text()
                    .replace("MENDED = False", "MENDED = True")
                    .replace("MENDED = false", "MENDED = true")
                )
                gain = (
                    statistics.median(turn[0] for turn in turns)
                    / (await client.call("cpu_sampler", **call))["load"]["elapsed_s"]
                )
                print(f"  {advice['kind']}: forecast {advice['expected_speedup']}, gained {gain:.1f}", flush=True)
