"""How soon does `compare` have its verdict, and does running together bend it?"""

import statistics
import sys
import time
from pathlib import Path

from harness import ROOT, output, require, session, spread
from timing import steps_for
from versions import own_project, write

TURNS = 3
SOURCES = {
    "steps.py": "print(sum(step * step % 7 for step in range(STEPS)) >= 0)\n",
    "steps.js": "let sum = 0;\nfor (let step = 0; step < STEPS; step++) sum = (sum * 31 + step) % 1000003;\n"
    "console.log(sum >= 0);\n",
    "steps.c": (ROOT / "scripts/programs/steps.c").read_text(),
}


def seconds(argv: list[str], folder: Path) -> float:
    started = time.perf_counter()
    output(argv, folder)
    return time.perf_counter() - started


def version(folder: Path, name: str, steps: float) -> list[str]:
    """Writes the program, and gives the command that runs it from anywhere."""
    path = write(folder, {name: SOURCES[name].replace("STEPS", str(int(steps)))}) / name
    if name.endswith(".c"):
        output(["cc", "-O2", "-g", name, "-o", "steps"], folder)
        return [str(folder / "steps")]
    return [sys.executable if name.endswith(".py") else "node", str(path)]


async def clear_gain(folder: Path) -> None:
    """A program of a second becomes a little over twice as fast."""
    prefix, project = own_project(folder), folder / "own"
    async with session(folder, prefix) as client:
        for name in SOURCES:
            trial_steps = {"steps.py": 1e7, "steps.js": 2e8}.get(name) or steps_for(folder, 1)
            steps = trial_steps / seconds(version(folder, name, trial_steps), folder)
            old = version(folder, name, steps)
            command = [word.replace(f"{project}/", "./") for word in version(project, name, steps)]
            await client.call("baseline", command=command, estimate={"seconds": 1}, runs=3, name="it")
            new, ratios = version(project, name, 0.47 * steps), []
            for _ in range(TURNS):
                took, result = await client.timed("compare", baseline="it", estimate={"speedup": 2})
                require(result["verdict"] == "faster" and bool(result["changed"]), f"{name} is faster, and says where")
                ratios.append(took / seconds(["hyperfine", " ".join(old), " ".join(new)], folder))
                print(f"{name}: {result['speedup']} times, {result['pairs']} pairs, {took:.1f} s", flush=True)
            print(f"{name}: {spread(ratios, 'times the time of hyperfine')}")
            require(statistics.median(ratios) <= 0.5, f"a clear gain in {name} takes half of hyperfine's time")


async def other_gains(folder: Path) -> None:
    for name, flag in [("old", "-DNEW=0"), ("new", "-DNEW=1")]:
        output(["cc", "-O2", "-g", "-pthread", flag, str(ROOT / "scripts/programs/shifts.c"), "-o", name], folder)
    async with session(folder) as client:
        for mode in ["cache", "threads", "waiting"]:
            await client.call("baseline", command=["./old", mode], estimate={"seconds": 0.3}, runs=3, name=mode)
            call = {"baseline": mode, "command": ["./new", mode], "estimate": {"speedup": 1.1}, "wait_s": 600}
            # The gain itself moves with the machine's other work, so the runs that measure it are spread among the trials.
            truths, found = [], []
            for _ in range(5):
                truths.append(
                    (await client.call("compare", **call, runs=12, schedule="in_turn", metric="wall"))["speedup"]
                )
                found.append(await client.call("compare", **call))
            truth = statistics.median(truths)
            covering = sum(it["speedup_low"] <= truth <= it["speedup_high"] for it in found)
            shown = ", ".join(f"{it['speedup_low']} to {it['speedup_high']} {it['schedule']}" for it in found)
            print(f"{mode}: {spread(truths, 'times')} in turn; covered by {covering} of 5: {shown}", flush=True)
            require(covering >= 4, f"the interval covers a gain from {mode}")
