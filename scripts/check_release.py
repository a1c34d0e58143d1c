"""Installs a wheel and an archive as a user without Rust would, and finds a bug and proves a gain with each.

Usage: check_release.py WHEEL ARCHIVE. Start it through scripts/release.
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

ROOT = Path(__file__).resolve().parents[1]
OLDEST_GLIBC = (2, 17)
SLOW = """def common(first, second):
    return sum(1 for word in first if word in second)


words = [str(number) for number in range(9000)]
print(common(words, words[::-1]))
"""


def require(holds: bool, what: object) -> None:
    if not holds:
        sys.exit(f"check_release: {what}")


class User:
    """An empty home folder, and a PATH with the system's programs and no Rust."""

    def __init__(self, home: Path) -> None:
        self.home, self.project = home, home / "project"
        self.project.mkdir()
        self.env = {"HOME": str(home), "PATH": "/usr/bin:/bin"}

    def attempt(self, *argv: object) -> subprocess.CompletedProcess[str]:
        words = [str(word) for word in argv]
        return subprocess.run(words, cwd=self.project, env=self.env, capture_output=True, text=True, check=False)

    def run(self, *argv: object) -> str:
        done = self.attempt(*argv)
        require(done.returncode == 0, f"{argv} failed: {done.stdout}{done.stderr}")
        return done.stdout


async def main_job(user: User, server: list[str]) -> None:
    script, command = user.project / "app.py", [os.path.realpath(sys.executable), "app.py"]
    script.write_text(SLOW)
    started = StdioServerParameters(command=server[0], args=server[1:], cwd=user.project, env=user.env)
    async with Client(started) as client:

        async def call(tool: str, **arguments: Any) -> dict[str, Any]:
            reply = await client.call_tool(tool, {"wait_s": 600, **arguments})
            result = dict(reply.structured_content or {})
            require(result.get("gate", {}).get("status") == "passed", reply.content)
            print(f"  {tool}: {result['summary']}")
            return result

        estimate = {"seconds": 0.7, "hot_functions": ["common"]}
        profile = await call("cpu_sampler", command=command, count_calls=True, estimate=estimate)
        require(any(frame.get("calls") == 1 for frame in profile["hot_path"]), profile["hot_path"])
        require((profile["lines"][0]["file"], profile["lines"][0]["line"]) == ("app.py", 2), profile["lines"])
        # This loads a library of ours into the program.
        await call("massif", command=command, estimate={"peak_bytes": 1e6})
        baseline = await call("baseline", command=command, runs=2, estimate={"seconds": 0.7})
        script.write_text(SLOW.replace("words[::-1]", "set(words)"))
        proof = await call("compare", baseline=baseline["run"], estimate={"speedup": 30})
        require(proof["verdict"] == "faster", proof["summary"])


def check_wheel(user: User, wheel: Path) -> None:
    uvx = [shutil.which("uvx"), "--offline", "--python", sys.executable, "--from", wheel, "fermiscope"]
    print(f"uvx: {user.run(*uvx, '--version')}", end="")
    refusal = user.attempt(*uvx, "install", "claude-code")
    require(refusal.returncode == 1 and "uv tool install" in refusal.stderr, refusal)

    # With pip as its back end, pipx would first fetch a newer pip.
    with_uv = ["env", f"PATH={Path(sys.executable).parent}:{user.env['PATH']}", "UV_OFFLINE=1"]
    user.run(*with_uv, "pipx", "install", "--backend", "uv", wheel)
    print("pipx, through the Claude Code plugin:")
    asyncio.run(main_job(user, [str(ROOT / "scripts/plugin-server")]))
    user.env["PATH"] += f":{user.home}/.local/bin"
    user.run("fermiscope", "install", "claude-code")
    entry = json.loads((user.project / ".mcp.json").read_text())["mcpServers"]["fermiscope"]
    require(entry["command"] == "fermiscope", entry)
    user.run("fermiscope", "report")


def check_archive(user: User, archive: Path) -> None:
    user.run("tar", "-C", user.home, "-xzf", archive)
    program = next(user.home.glob("fermiscope-*/fermiscope"))
    # The bytes hold the libraries that are loaded into users' programs too.
    needed = re.findall(rb"\0GLIBC_(\d+)\.(\d+)", program.read_bytes())
    newest = max((int(major), int(minor)) for major, minor in needed)
    require(newest <= OLDEST_GLIBC, f"the program needs glibc {newest}")
    user.run("cc", "-O2", "-g", ROOT / "scripts/programs/demo.c", "-o", "demo")
    said = user.run(program, "cpu-sampler", "--json", "--seconds", "0.7", "--hot", "sum_columns", "--", "./demo")
    require(json.loads(said)["targets"][0]["function"] == "sum_columns", said)
    print(f"archive, for glibc {newest[0]}.{newest[1]}: {json.loads(said)['summary']}")


for check, file in zip([check_wheel, check_archive], sys.argv[1:], strict=True):
    with tempfile.TemporaryDirectory() as folder:
        check(User(Path(folder)), Path(file).resolve())
