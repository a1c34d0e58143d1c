"""How often `compare` is right on a busy machine, beside hyperfine on the same pairs of programs."""

import json
import math
import os
import random
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import ROOT, output, require, session, spread

# Busy and idle by turns, so that the machine differs from one moment to the next. It ends by itself.
LOAD = """
import random, time
end = time.monotonic() + 3600
while (now := time.monotonic()) < end:
    busy_until = now + random.uniform(0.05, 0.6)
    while time.monotonic() < busy_until:
        bytes(1 << 20)
    time.sleep(random.uniform(0.05, 0.6))
"""


@contextmanager
def competing_load() -> Iterator[None]:
    workers = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def build(folder: Path, name: str, steps: float) -> None:
    output(["cc", "-O2", f"-DSTEPS={int(steps)}", str(ROOT / "scripts/programs/steps.c"), "-o", name], folder)


def hyperfine(folder: Path, *commands: str, runs: int) -> list[dict[str, Any]]:
    output(["hyperfine", "-N", "-w1", f"-r{runs}", "--export-json", "h.json", *commands], folder)
    return list(json.loads((folder / "h.json").read_text())["results"])


def steps_for(folder: Path, seconds: float) -> float:
    build(folder, "old", 1e8)
    return 1e8 * seconds / float(hyperfine(folder, "./old", runs=5)[0]["median"])


def hyperfine_verdict(folder: Path, runs: int) -> str:
    """hyperfine gives no verdict, so this is Welch's test on its timings, at about 95%."""
    old, new = hyperfine(folder, "./old", "./new", runs=runs)
    score = (old["mean"] - new["mean"]) / math.sqrt((old["stddev"] ** 2 + new["stddev"] ** 2) / runs)
    return "faster" if score > 2.1 else "slower" if score < -2.1 else "not significant"


async def trials(folder: Path, count: int, seconds: float, speedup: float, runs: int, **options: Any) -> Counter[str]:
    steps = steps_for(folder, seconds)
    build(folder, "old", steps)
    build(folder, "new", steps / speedup)
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    pairs, times = [], []
    async with session(folder) as client:
        await client.call("baseline", command=["./old"], estimate={"seconds": seconds}, runs=3, name="old")
        with competing_load():
            for _ in range(count):
                estimate = {"speedup": speedup}
                took, result = await client.timed(
                    "compare", baseline="old", command=["./new"], estimate=estimate, **options
                )
                require(took <= options.get("budget_s", 30) + 1, "a comparison keeps to its budget")
                times.append(took)
                ours[result["verdict"]] += 1
                pairs.append(result["pairs"])
                theirs.update([hyperfine_verdict(folder, runs)] if runs else [])
    print(f"compare: {dict(ours)}; median {statistics.median(pairs):.0f} pairs, {spread(times)}")
    if runs:
        print(f"hyperfine, {runs} runs of each: {dict(theirs)}")
    return ours


async def false_alarms(folder: Path) -> None:
    verdicts = await trials(folder, count=200, seconds=0.005, speedup=1, runs=20, budget_s=1)
    require(verdicts["faster"] + verdicts["slower"] <= 10, "equal programs differ in at most 5% of trials")


async def small_gain(folder: Path) -> None:
    verdicts = await trials(folder, count=20, seconds=1, speedup=1.03, runs=0)
    require(verdicts["faster"] >= 18 and not verdicts["slower"], "a gain of 3% is found in 18 of 20 trials")


async def stopwatch(folder: Path) -> None:
    build(folder, "old", steps_for(folder, 0.1))
    ratios = []
    async with session(folder) as client:
        for _ in range(6):
            theirs = hyperfine(folder, "./old", runs=10)[0]["median"] if random.random() < 0.5 else None
            ours = await client.call("baseline", command=["./old"], estimate={"seconds": 0.1}, runs=10)
            ratios.append(ours["wall_s"]["median"] / (theirs or hyperfine(folder, "./old", runs=10)[0]["median"]))
        command = ["./sqlite-bench", "300000"]
        await client.call("cpu_sampler", command=command, estimate={"seconds": 3, "hot_functions": []})
        tiny = await client.call("baseline", command=["/bin/true"], estimate={"seconds": 0.001})
    print(f"our median over hyperfine's: {statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})")
    require(abs(statistics.median(ratios) - 1) <= 0.05, "our median is within 5% of hyperfine's")
    print(f"/bin/true after a large profile: {tiny['peak_rss_bytes'] / 1e6:.1f} MB")


async def flood(folder: Path) -> None:
    """A program that only prints, timed by us and by hyperfine through `| cat`."""
    async with session(folder) as client:
        for label, command in [
            ("200 MiB in blocks of 64 KiB", "dd if=/dev/zero bs=64K count=3200 status=none"),
            ("200 MiB in blocks of 4 KiB", "dd if=/dev/zero bs=4K count=51200 status=none"),
            ("4 MiB", "dd if=/dev/zero bs=64K count=64 status=none"),
        ]:
            ratios = []
            for _ in range(7):
                theirs = hyperfine(folder, f"sh -c '{command} | cat'", runs=5)[0]["median"]
                argv = ["sh", "-c", command]
                ours = await client.call("baseline", command=argv, estimate={"seconds": theirs}, runs=5)
                ratios.append(ours["wall_s"]["median"] / theirs)
            print(f"{label}: {spread(ratios, 'times the time through cat')}")
