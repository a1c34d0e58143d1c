"""Each tool's own time, through MCP and on the command line, for a small and a large input."""

import json
import random
import statistics
import subprocess
import time
from pathlib import Path

from harness import ROOT, Fields, Session, output, session

TURNS = 3
# Their result is the program's time, over many runs.
REPEATERS = ["baseline", "compare", "microbench"]


def write_inputs(folder: Path, size: str, rows: int) -> None:
    rng = random.Random(1)
    stacks = (";".join(f"f{rng.randrange(3000)}" for _ in range(20)) for _ in range(rows // 20))
    (folder / f"{size}.folded").write_text("".join(f"main;{stack} 1\n" for stack in stacks))
    times = (f"{row / 100},/item/{rng.randrange(500)},{rng.expovariate(0.1):.3f}\n" for row in range(rows))
    (folder / f"{size}.csv").write_text("offset_s,path,latency_ms\n" + "".join(times))
    line = "[engine] opt done   id={0}  solve{0} |Tier 1|Time   19( 17+2 )ms|Src p.py:{0}\n"
    (folder / f"{size}.log").write_text("".join(line.format(row % 5000) for row in range(rows // 10)))


def calls(size: str) -> list[tuple[str, Fields]]:
    is_small = size == "small"
    command = ["./split", "100"] if is_small else ["./sqlite-bench", "100000", "1"]
    brief = ["./split", "1"] if is_small else ["./sqlite-bench", "20000", "1"]
    own = {} if is_small else {"source_roots": [str(ROOT / ".cache/workloads")]}
    seconds = {"seconds": 0.1 if is_small else 0.7}
    listed: list[tuple[str, Fields]] = [
        ("cpu_sampler", {"command": command, "estimate": {**seconds, "hot_functions": []}, **own}),
        ("counters", {"command": command, "estimate": seconds}),
        ("memcheck", {"command": brief, "estimate": {"errors": 0, "leaked_bytes": 0}, **own}),
        ("massif", {"command": brief, "estimate": {"peak_bytes": 4000 if is_small else 3e6}, **own}),
        ("execution_counts", {"command": brief, "estimate": {"instructions": 1e6 if is_small else 5e8}, **own}),
        ("latency", {"file": f"{size}.csv"}),
        ("jit_trace", {"file": f"{size}.log"}),
        ("perf_analyzer", {"file": f"{size}.folded", "name": "stacks"}),
        ("inspect", {"run": "stacks", "view": "tree"}),
        ("export", {"run": "stacks", "format": "html"}),
        ("runs", {}),
        ("doctor", {"binary": command[0]}),
        ("baseline", {"command": command, "name": "before", "runs": 3, "estimate": seconds}),
        ("compare", {"baseline": "before", "runs": 8, "estimate": {"speedup": 1}}),
    ]
    snippet = {"language": "c", "code": "i * i / (i | 1)", "estimate": {"nanoseconds": 3}}
    return listed + [("microbench", snippet)] * is_small


def command_line(tool: str, arguments: Fields) -> list[str]:
    flags = {**arguments, **arguments.get("estimate", {})}
    words = ["./fermiscope", tool.replace("_", "-"), "--json"]
    for name, value in flags.items():
        if name in ["run", "baseline", "binary", "file"]:
            words.append(value)
        elif name not in ["command", "estimate"]:
            words += [f"--{name.replace('_', '-')}={it}" for it in (value if isinstance(value, list) else [value])]
    return [*words, "--", *arguments["command"]] if "command" in arguments else words


def own_time(folder: Path, tool: str, seconds: float, result: Fields) -> float:
    """Less the one run of the program, under its profiler."""
    if tool in [*REPEATERS, "inspect", "export"] or "run" not in result:
        return seconds
    if result["gate"]["status"] not in ["passed", "ungated"]:
        raise RuntimeError(result["summary"])
    record = json.loads((folder / "tool-outputs/runs" / result["run"] / "run.json").read_text())
    return seconds - float((record.get("execution") or {}).get("usage", {}).get("wall_s", 0))


async def both_ways(folder: Path, client: Session, tool: str, arguments: Fields) -> tuple[float, float]:
    over_mcp = own_time(folder, tool, *await client.timed(tool, **arguments))
    start = time.perf_counter()
    done = subprocess.run(command_line(tool, arguments), cwd=folder, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return over_mcp, own_time(folder, tool, time.perf_counter() - start, json.loads(done.stdout))


async def every_tool(folder: Path) -> None:
    output(["cc", "-O2", "-g", str(ROOT / "tests/programs/split.c"), "-o", "split"], folder)
    async with session(folder) as client:
        for attempt in ["with no smoke test passed", "again"]:
            print(f"doctor, {attempt}: {(await client.timed('doctor'))[0]:.2f} s")
        for size, rows in [("small", 200), ("large", 2_000_000)]:
            write_inputs(folder, size, rows)
            for tool, arguments in calls(size):
                turns = [await both_ways(folder, client, tool, arguments) for _ in range(TURNS)]
                over_mcp, on_command_line = (statistics.median(times) for times in zip(*turns, strict=True))
                print(f"{tool}, {size}: {over_mcp:.3f} s over MCP, {on_command_line:.3f} s as a command", flush=True)
