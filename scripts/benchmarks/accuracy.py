"""Real programs through the official client, checked against `perf report` on the same capture."""

import json
import os
import subprocess
from pathlib import Path

from harness import AS_NOBODY, ROOT, output, require, session

WORKLOADS = {
    "SQLite": (["./sqlite-bench", "300000"], "sqlite3VdbeExec"),
    "hnswlib index": (["./hnsw-bench", "index", "vectors", "15000"], "addPoint"),
    "hnswlib query": (["./hnsw-bench", "query", "vectors", "8000"], "searchKnn"),
}


async def accuracy(folder: Path) -> None:
    users = {"root": [], "nobody": AS_NOBODY} if os.geteuid() == 0 else {"this user": []}
    for user, prefix in users.items():
        (folder / "vectors").unlink(missing_ok=True)
        async with session(folder, prefix) as client:
            for name, (command, hot) in WORKLOADS.items():
                ours = await client.call(
                    "cpu_sampler", command=command, estimate={"seconds": 3, "hot_functions": [hot]}
                )
                flags = "--stdio --no-children --no-inline -g none --max-stack 1 --sort dso,symbol -q -f".split()
                report = output(["perf", "report", "-i", ours["saved"]["raw"], *flags], folder)
                theirs = [float(line.split("%")[0]) for line in report.splitlines() if "%" in line][:5]
                gap = max(
                    abs(share - row["self_percent"]) for share, row in zip(theirs, ours["hotspots"][:5], strict=True)
                )
                print(
                    f"{name} as {user}: {ours['stacks_complete_percent']}% of {ours['samples']} stacks complete; "
                    f"top five within {gap:.2f} points of perf report; result {len(json.dumps(ours))} B"
                )
                require(gap <= 1, f"{name}'s shares are within a point of perf report's")
                require(ours["stacks_complete_percent"] >= 95, f"95% of {name}'s stacks are complete")


async def shares(_: Path) -> None:
    """The test suite, one test at a time, with nothing replayed and its bounds on times and shares in force."""
    script = "source scripts/setup.sh && need_test_tools && run_suite --test-threads=1 --include-ignored"
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=ROOT, env={**os.environ, "FERMISCOPE_TESTS": "accuracy"}, check=False
    )
    require(ran.returncode == 0, "the suite's times and shares")
