"""What the benchmarks share: a scratch project, the official MCP client, and timers."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

ROOT = Path(__file__).resolve().parents[2]
Fields = dict[str, Any]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@contextmanager
def project() -> Iterator[Path]:
    """A folder that any user can use, holding fermiscope and the real workloads."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copy(os.environ["FERMISCOPE"], folder)
        for program in ["sqlite-bench", "hnsw-bench"]:
            shutil.copy(ROOT / ".cache/workloads" / program, folder)
        yield folder


class Session:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        result = await self.client.call_tool(tool, arguments)
        if result.is_error or result.structured_content is None:
            raise RuntimeError(result.content)
        return dict(result.structured_content)

    async def timed(self, tool: str, **arguments: Any) -> tuple[float, dict[str, Any]]:
        start = time.perf_counter()
        result = await self.call(tool, **arguments)
        return time.perf_counter() - start, result


@asynccontextmanager
async def session(folder: Path, prefix: Sequence[str] = ()) -> AsyncIterator[Session]:
    argv = [*prefix, str(folder / "fermiscope")]
    async with Client(StdioServerParameters(command=argv[0], args=argv[1:], cwd=folder)) as client:
        await client.list_tools()
        yield Session(client)


def output(argv: Sequence[str], folder: Path, given: str = "") -> str:
    return subprocess.run(argv, cwd=folder, input=given, check=True, capture_output=True, text=True).stdout


def cost(argv: Sequence[str], folder: Path) -> tuple[float, float]:
    """Seconds and peak MiB. GNU time starts the program, as our own memory would count in a child of ours."""
    start = time.perf_counter()
    subprocess.run(["/usr/bin/time", "-f", "%M", "-o", "peak.txt", *argv], cwd=folder, capture_output=True, check=False)
    return time.perf_counter() - start, int((folder / "peak.txt").read_text().split()[-1]) / 1024


OUT_OF_BOUNDS: list[str] = []


def require(holds: bool, bound: str) -> None:
    """A bound that does not hold fails the whole run, once the other benchmarks have had their turn."""
    if not holds:
        print(f"OUT OF BOUNDS: {bound}")
        OUT_OF_BOUNDS.append(bound)


def spread(values: Sequence[float], unit: str = "s") -> str:
    return f"{statistics.median(values):.3g} {unit} (median of {len(values)}; {min(values):.3g} to {max(values):.3g})"
