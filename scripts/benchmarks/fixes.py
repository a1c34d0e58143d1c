"""Is the first answer on a real bug the place and the cause that its maintainers fixed?"""

import json
import shutil
import sys
import sysconfig
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from harness import ROOT, Fields, Session, output, session

PROGRAMS = ROOT / "scripts/programs/fixes"
HARDWARE = ["memory_bound", "branch_mispredict", "vectorize", "misaligned"]
# Other advice that leads a reader to the same change.
AS_GOOD = {
    "superlinear": ["searching", "copying"],
    "allocation": ["copying"],
    "compute": ["vectorize", "interpreter_bound"],
    "regex": ["superlinear"],
}


def build_crate(name: str, case: Fields, folder: Path) -> None:
    """The crate is copied into the project, as only there does it count as the user's own code."""
    defaults = json.dumps(case.get("default_features", True))
    head = f"""[workspace]
exclude = ["package"]
[package]
name = "driver"
edition = "2021"
[[bin]]
name = "driver"
path = "{name}.rs"
[profile.release]
debug = true
[dependencies.{name}]
default-features = {defaults}
"""
    (folder / "Cargo.toml").write_text(f'{head}version = "={case["slow"]}"\n')
    packages = json.loads(output(["cargo", "metadata", "--format-version=1"], folder))["packages"]
    manifest = next(Path(package["manifest_path"]) for package in packages if package["name"] == name)
    shutil.copytree(manifest.parent, folder / "package")
    (folder / "Cargo.toml").write_text(f'{head}path = "package"\n')
    lenient = 'build.rustflags=["--cap-lints=allow"]'
    output(["cargo", "build", "--release", "--target-dir=target", "--config", lenient], folder)
    shutil.copy(folder / "target/release/driver", folder)


def build_sdist(name: str, case: Fields, folder: Path) -> None:
    output(
        [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name, f"{name}=={case['slow']}"], folder
    )
    (folder / "package").mkdir()
    output(["tar", "-xzf", f"{name}-{case['slow']}.tar.gz", "-C", "package", "--strip-components=1"], folder)
    output([word.format(python=sysconfig.get_path("include")) for word in case["build"].split()], folder)


def install_package(name: str, case: Fields, folder: Path) -> None:
    """The package goes in `pkg`, as the user's own code, and what it needs where a package manager would put it."""
    if case["script"].endswith(".py"):
        pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target"]
        output([*pip, "pkg", f"{case['package']}=={case['slow']}"], folder)
        for needed in case.get("needs", []):
            output([*pip, "site-packages", needed], folder)
    else:
        (folder / "package.json").write_text(json.dumps({"name": name}))
        output(["npm", "install", "--ignore-scripts", f"{case['package']}@{case['slow']}"], folder)
        shutil.move(folder / "node_modules" / case["package"], folder / "pkg")


def built(name: str, case: Fields) -> Path:
    folder = ROOT / ".cache/fixes" / name
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for driver in PROGRAMS.glob(f"{name}*"):
            shutil.copy(driver, folder)
        (install_package if "package" in case else build_sdist if "build" in case else build_crate)(name, case, folder)
        (folder / "done").touch()
    return folder


def cases_in(listing: str) -> dict[str, Fields]:
    return tomllib.loads((PROGRAMS / listing).read_text())


def command_of(case: Fields) -> list[str]:
    """Without its size."""
    interpreter = "node" if case.get("script", "").endswith(".js") else sys.executable
    return [interpreter, case["script"]] if "script" in case else ["./driver"]


async def profile(client: Session, **arguments: Any) -> Fields:
    estimate = {"seconds": 2, "hot_functions": []}
    result = await client.call("cpu_sampler", estimate=estimate, count_calls=True, wait_s=300, **arguments)
    return await client.call("resolve_gate", run=result["run"], explanation="This machine has another speed.")


def is_fixed_place(row: Fields, case: Fields) -> bool:
    return any(
        row.get("file", "").endswith(file) and first <= row["line"] <= last for file, first, last in case["places"]
    )


def judge(case: Fields, single: Fields, sized: Fields) -> dict[str, bool]:
    causes, advice = [case["cause"], *case.get("also", [])], sized["recommendations"]
    every = [(row["kind"], row["confidence"]) for row in advice + single["recommendations"]]
    is_confirmed = ("superlinear", "confirmed") in every
    return {
        "first": any(is_fixed_place(row, case) for row in single["targets"][:1]),
        "in three": any(is_fixed_place(row, case) for row in single["targets"]),
        "first by self time": is_fixed_place(single["hotspots"][0], case),
        "cause": any(row["kind"] in [cause, *AS_GOOD.get(cause, [])] for row in advice[:1] for cause in causes),
        "growth confirmed": is_confirmed,
        "ceiling holds": any(row["max_speedup"] >= case["gain"] for row in advice[:1]),
        "misled": (is_confirmed and not {"superlinear", "regex"} & set(causes))
        or ("compute" not in causes and any(kind in HARDWARE for kind, _ in every)),
    }


async def fixes(folder: Path) -> None:
    await score(folder, "cases.toml")


async def script_fixes(folder: Path) -> None:
    await score(folder, "scripts.toml")


async def large_fixes(folder: Path) -> None:
    await score(folder, "large.toml")


async def score(folder: Path, listing: str) -> None:
    cases = cases_in(listing)
    totals: Counter[str] = Counter()
    async with session(folder) as client:
        for name, case in cases.items():
            cwd, size, command = str(built(name, case)), case["size"], command_of(case)
            single = await profile(client, command=[*command, str(size)], cwd=cwd)
            sized = single
            if case.get("scales", True):
                sized = await profile(client, command=[*command, "{}"], values=[size // 2, size], cwd=cwd)
            marks = judge(case, single, sized)
            totals.update({mark: int(holds) for mark, holds in marks.items()})
            print(f"{name} ({case['cause']}): {', '.join(mark for mark, holds in marks.items() if holds)}", flush=True)
    print(f"of {len(cases)}: {', '.join(f'{mark} {count}' for mark, count in totals.items())}")
