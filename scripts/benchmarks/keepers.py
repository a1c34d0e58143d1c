"""How quickly is a large heap snapshot read, and what does Python's heap profile cost beside memray's?"""

import os
import shutil
import sys
import time
from pathlib import Path
from statistics import median

from harness import ROOT, cost, output, require, spread

TURNS = 5
MAKE_SNAPSHOT = """
class Row { constructor(id) { this.id = id; this.name = `row ${id}`; this.tags = [id, {}]; } }
globalThis.rows = new Map(Array.from({ length: 1.35e6 }, (_, id) => [id, new Row(id)]));
require("v8").writeHeapSnapshot("large.heapsnapshot");
"""
AT_DEPTH = """
import sys
def descend(depth):
    return descend(depth - 1) if depth else sum(len([str(i) for i in range(10_000)]) for _ in range(1000))
descend(int(sys.argv[1]))
"""


async def heap_snapshot(folder: Path) -> None:
    output(["node", "--max-old-space-size=8000", "-e", MAKE_SNAPSHOT], folder)
    print(f"{(folder / 'large.heapsnapshot').stat().st_size / 1e6:.0f} MB")
    parse = "JSON.parse(require('fs').readFileSync('large.heapsnapshot', 'latin1'))"
    ours = cost([os.environ["FERMISCOPE"], "massif", "--file", "large.heapsnapshot"], folder)
    theirs = cost(["node", "--max-old-space-size=8000", "-e", parse], folder)
    print(f"massif: {ours[0]:.1f} s and {ours[1]:.0f} MiB; JSON.parse: {theirs[0]:.1f} s and {theirs[1]:.0f} MiB")
    require(ours[0] < theirs[0] and ours[1] < theirs[1], "less time and memory than JSON.parse")


async def python_heap(folder: Path) -> None:
    output([sys.executable, "-m", "pip", "install", "--quiet", "memray"], folder)
    shutil.copy(ROOT / "scripts/programs/documents.py", folder)
    (folder / "deep.py").write_text(AT_DEPTH)
    massif = [os.environ["FERMISCOPE"], "massif", "--peak-bytes", "8e6", "--", sys.executable]
    memray = [sys.executable, "-m", "memray", "run", "-qf", "-o", "heap.bin"]

    def seconds(argv: list[str]) -> float:
        start = time.monotonic()
        output(argv, folder)
        return time.monotonic() - start

    for script in (["documents.py", "30"], ["deep.py", "10"], ["deep.py", "400"]):
        ways = {"alone": [sys.executable], "massif": massif, "memray": memray}
        turns = [{name: seconds([*way, *script]) for name, way in ways.items()} for _ in range(TURNS)]
        times = {name: [turn[name] for turn in turns] for name in ways}
        for name, values in times.items():
            print(f"{' '.join(script)}, {name}: {spread(values)}", flush=True)
        ours, theirs = (median(times[name]) - median(times["alone"]) for name in ("massif", "memray"))
        require(ours <= theirs / 2, f"half of memray's added time for {' '.join(script)}")
