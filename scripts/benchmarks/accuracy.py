"""Real programs through the official client, checked against `perf report` on the same capture."""

import json
import os
from pathlib import Path

from harness import AS_NOBODY, output, session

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
