"""How much does a profile slow Python and Node, beside the profilers that their users know?"""

import shutil
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median
from typing import Any

from harness import ROOT, Session, output, require, session, spread

TURNS = 5
SECONDS = 5

Way = Callable[[], Awaitable[float]]


def seconds(printed: str) -> float:
    return next(float(line) for line in printed.splitlines() if line.replace(".", "").isdigit())


def plainly(argv: list[str], folder: Path) -> Way:
    async def run() -> float:
        return seconds(output(argv, folder))

    return run


def through(client: Session, folder: Path, tool: str, **arguments: Any) -> Way:
    async def run() -> float:
        result = await client.call(tool, wait_s=300, **arguments)
        return seconds((folder / "tool-outputs/runs" / result["run"] / "stdout.txt").read_text())

    return run


async def side_by_side(plain: Way, others: dict[str, Way]) -> None:
    ratios: dict[str, list[float]] = {name: [] for name in others}
    for _ in range(TURNS):
        alone = await plain()
        for name, way in others.items():
            ratios[name].append(await way() / alone)
    for name, values in ratios.items():
        print(f"{name}: {spread(values, 'times as long')}", flush=True)


async def sized(argv: list[str], rounds: int, folder: Path) -> list[str]:
    return [*argv, str(round(rounds * SECONDS / await plainly([*argv, str(rounds)], folder)()))]


async def languages(folder: Path) -> None:
    shutil.copy(ROOT / "scripts/programs/documents.js", folder)
    node = await sized(["node", "documents.js"], 200, folder)
    estimate = {"seconds": SECONDS, "hot_functions": []}
    async with session(folder) as client:
        in_node = {
            "cpu_sampler on Node": through(client, folder, "cpu_sampler", command=node, estimate=estimate),
            "--cpu-prof": plainly(["node", "--cpu-prof", *node[1:]], folder),
        }
        await side_by_side(plainly(node, folder), in_node)


async def python_stalls(folder: Path) -> None:
    """Whole runs differ by more than a profiler costs, so the program adds up the gaps between its own readings of the clock."""
    output([sys.executable, "-m", "pip", "install", "--quiet", "py-spy"], folder)
    shutil.copy(ROOT / "scripts/programs/stalls.py", folder)
    estimate = {"seconds": 2, "hot_functions": []}
    async with session(folder) as client:
        for depth in (5, 50, 500):
            python = [sys.executable, "stalls.py", "2", str(depth)]
            ways = {
                "alone": plainly(python, folder),
                "signal": through(client, folder, "cpu_sampler", command=python, estimate=estimate),
                "py-spy": plainly(["sh", "-c", 'py-spy record -o spy.svg -- "$@" || true', "sh", *python], folder),
            }
            turns = [{name: await way() for name, way in ways.items()} for _ in range(TURNS)]
            lost = {name: [turn[name] for turn in turns] for name in ways}
            for name, values in lost.items():
                print(f"{depth} frames, {name}: {spread(values, '% of the time lost')}", flush=True)
            require(median(lost["signal"]) <= median(lost["py-spy"]), f"no slower than py-spy at {depth} frames")
