"""What the server itself costs."""

import json
import time
from pathlib import Path

from harness import ROOT, cost, output, session, spread

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


async def startup(folder: Path) -> None:
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": META}}) + "\n"
    times = []
    for _ in range(20):
        start = time.perf_counter()
        reply = output(["./fermiscope"], folder, request)
        times.append(1e3 * (time.perf_counter() - start))
    tools = [{k: t[k] for k in ["name", "description", "inputSchema"]} for t in json.loads(reply)["result"]["tools"]]
    print(f"start, tools/list and exit: {spread(times, 'ms')}")
    print(
        f"names, descriptions and input schemas: {len(json.dumps(tools, separators=(',', ':')))} B, {len(tools)} tools"
    )


async def overhead(folder: Path) -> None:
    output(["cc", "-O2", "-g", str(ROOT / "tests/programs/split.c"), "-o", "split"], folder)
    command, extra = ["./split", "1000"], []
    async with session(folder) as client:
        for _ in range(8):
            called, _ = await client.timed("cpu_sampler", command=command, estimate={"seconds": 1, "hot_functions": []})
            extra.append(called - cost(command, folder)[0])
    print(f"cpu_sampler on a 1 s program adds {spread(extra[1:])}; with the smoke test, {extra[0]:.2f} s")
