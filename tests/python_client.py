"""Drives the server with the official client, which validates each result against its output schema."""

import asyncio
import sys

from mcp import Client, StdioServerParameters


async def main():
    async with Client(StdioServerParameters(command=sys.argv[1])) as client:
        await client.list_tools()

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.structured_content

        held = await call("cpu_sampler", command=["./split", "300"], estimate={"seconds": 99, "hot_functions": []})
        released = await call("resolve_gate", run=held["run"], explanation="A smaller input than I thought.")
        await call("perf_analyzer", file=released["saved"]["raw"])
        await call("inspect", run=held["run"], view="tree")
        await call("runs")
        await call("doctor", binary="split")
        print(held["gate"]["status"], released["gate"]["status"], released["hotspots"][0]["function"])


asyncio.run(main())
