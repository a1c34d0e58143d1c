"""Real programs under the memory tools, and our time on top of Valgrind's own."""

import json
from pathlib import Path
from typing import Any

from harness import session, spread

WORKLOADS = {
    "SQLite": (["./sqlite-bench", "10000"], 2e6),
    "hnswlib": (["./hnsw-bench", "index", "vectors", "1000"], 3e6),
}


async def memory(folder: Path) -> None:
    async with session(folder) as client:
        for name, (command, peak) in WORKLOADS.items():
            calls: list[tuple[str, dict[str, Any]]] = [
                ("memcheck", {"estimate": {"errors": 0, "leaked_bytes": 0}}),
                ("massif", {"estimate": {"peak_bytes": peak}}),
                ("massif", {"estimate": {"peak_bytes": peak}, "mode": "churn"}),
            ]
            for tool, arguments in calls:
                extra, own = [], 0.0
                for _ in range(4):
                    seconds, result = await client.timed(tool, command=command, wait_s=600, **arguments)
                    # Valgrind's own time in this very run: a second run would differ by more than we add.
                    own = json.loads((folder / result["saved"]["record"]).read_text())["execution"]["usage"]["wall_s"]
                    extra.append(seconds - own)
                print(
                    f"{name}, {tool} {arguments.get('mode', '')}: {own:.1f} s in Valgrind; we add {spread(extra[1:])}"
                )
                print(f"  {result['gate']['status']}, {len(json.dumps(result))} B: {result['summary']}")
