"""`compare` on whole projects: false alarms, bisecting, a real harness, and what a baseline costs."""

import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from harness import ROOT, output, require, session, spread
from timing import competing_load, steps_for

GIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
CRITERION = """[package]
name = "app"
edition = "2021"
[dev-dependencies]
criterion = { version = "0.5", default-features = false }
[[bench]]
name = "it"
harness = false
"""
BENCHES = """use criterion::*;
fn all(c: &mut Criterion) {
    c.bench_function("edited", |b| b.iter(|| app::spin(black_box(app::STEPS))));
    c.bench_function("a benchmark that stays the same", |b| b.iter(|| app::spin(black_box(1000))));
}
criterion_group!(benches, all);
criterion_main!(benches);
"""
SPIN = "pub fn spin(steps: u64) -> u64 { (0..steps).fold(1, |x, i| (x ^ i).wrapping_mul(0x5851f42d) ^ (x >> 7)) }\n"


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def own_project(folder: Path) -> list[str]:
    """A prefix for `session` that makes `folder/own` the project, without the other workloads."""
    (folder / "own").mkdir()
    return ["env", f"CLAUDE_PROJECT_DIR={folder / 'own'}"]


async def identical_trees(folder: Path) -> None:
    prefix, source = own_project(folder), (ROOT / "scripts/programs/steps.c").read_text()
    project = write(folder / "own", {"steps.c": f"#define STEPS {int(steps_for(folder, 1))}\n{source}"})
    output(["cc", "-O2", "-g", "steps.c", "-o", "app"], project)
    await compare_with_itself(folder, prefix, ["./app"])


async def identical_packages(folder: Path) -> None:
    prefix = own_project(folder)
    package = {"pkg/__init__.py": "", "pkg/work.py": "def work():\n    return sum(i * i for i in range(25_000_000))\n"}
    write(folder / "own", {"main.py": "from pkg.work import work\nprint(work())\n", **package})
    await compare_with_itself(folder, prefix, [sys.executable, "-S", "main.py"])


async def compare_with_itself(folder: Path, prefix: list[str], command: list[str]) -> None:
    verdicts: Counter[str] = Counter()
    pairs, speedups = [], []
    async with session(folder, prefix) as client:
        await client.call("baseline", command=command, estimate={"seconds": 1}, runs=3, name="it")
        with competing_load():
            for _ in range(100):
                took, result = await client.timed("compare", baseline="it", estimate={"speedup": 1}, wait_s=600)
                print(f"{result['verdict']}, {result['pairs']} pairs {result['schedule']}, {took:.0f} s", flush=True)
                verdicts[result["verdict"]] += 1
                pairs.append(result["pairs"])
                speedups += [result["speedup"]] if "speedup" in result else []
    print(f"{dict(verdicts)}; median {statistics.median(pairs):.0f} pairs")
    print(f"speed-up: {statistics.fmean(speedups):.4f} on average, +-{statistics.stdev(speedups) / 10:.4f}")
    require(verdicts["faster"] + verdicts["slower"] <= 1, "equal trees differ in at most 1 of 100 trials")
    require(verdicts["no_difference"] >= 90, "equal trees are found equal in 90 of 100 trials")
    require(abs(statistics.fmean(speedups) - 1) <= 0.01, "a copy favours neither side by 1%")


def make_history(project: Path, steps: float) -> str:
    """Thirty commits. One takes 10% longer from then on, and another does not build. Returns the first of the two."""
    shutil.rmtree(project / ".git", ignore_errors=True)
    output(["git", "init", "-q"], project)
    slow, culprit = random.randrange(1, 30), ""
    # Just before the culprit or on it, a broken commit would leave two that nothing can tell apart.
    broken = random.choice([at for at in range(1, 29) if at not in (slow - 1, slow)])
    source = (ROOT / "scripts/programs/steps.c").read_text()
    for at in range(30):
        text = f"#define STEPS {int(steps * (1.1 if at >= slow else 1))}\n{source}// {at}\n"
        write(project, {"steps.c": text + ("broken" if at == broken else ""), ".gitignore": "app\ntool-outputs\n"})
        output(["git", "add", "-A"], project)
        output([*GIT, "commit", "-qm", f"Commit {at}"], project)
        culprit = output(["git", "rev-parse", "HEAD"], project).strip() if at == slow else culprit
    return culprit


async def bisect(folder: Path) -> None:
    prefix, steps = own_project(folder), steps_for(folder, 0.05)
    right, seconds = 0, []
    busy = subprocess.Popen([sys.executable, "-c", "while True: bytes(1 << 20)"])
    try:
        async with session(folder, prefix) as client:
            for _ in range(10):
                culprit = make_history(folder / "own", steps)
                took, result = await client.timed(
                    "compare",
                    revision="HEAD~29",
                    bisect=True,
                    command=["./app"],
                    build=["cc", "-O2", "-g", "steps.c", "-o", "app"],
                    estimate={"speedup": 0.9},
                    wait_s=3000,
                )
                if result.get("first_bad", {}).get("commit") == culprit:
                    right += 1
                else:
                    print(f"missed {culprit[:10]}: {result}")
                seconds.append(took)
    finally:
        busy.kill()
        busy.wait()
    print(f"the right commit in {right} of 10, in {spread(seconds)}")
    require(right == 10, "bisect names the right commit in 10 of 10 tries")


async def criterion(folder: Path) -> None:
    prefix, project = own_project(folder), folder / "own"
    write(project, {"Cargo.toml": CRITERION, "benches/it.rs": BENCHES})
    command = "cargo bench --bench it -- --warm-up-time=0.1 --measurement-time=0.2 --nresamples=1000".split()
    async with session(folder, prefix) as client:
        write(project, {"src/lib.rs": f"pub const STEPS: u64 = 13_000;\n{SPIN}"})
        await client.call("baseline", command=command, estimate={"seconds": 1}, runs=1, name="it", wait_s=900)
        write(project, {"src/lib.rs": f"pub const STEPS: u64 = 1_000;\n{SPIN}"})
        took, result = await client.timed("compare", baseline="it", estimate={"speedup": 13}, wait_s=900)
    print(f"{result['summary']} ({took:.0f} s)")


async def large_baseline(folder: Path) -> None:
    prefix, project = own_project(folder), folder / "own"
    call = {"command": ["sh", "-c", "true"], "estimate": {"seconds": 0.001}, "runs": 1}

    def disk() -> int:
        return int(output(["du", "-sk", "tool-outputs"], project).split()[0])

    async with session(folder, prefix) as client:
        await client.call("baseline", **call)
        empty = (await client.timed("baseline", **call))[0]
        sizes = (int(random.expovariate(1 / 5000)) for _ in range(10_000))
        write(project, {f"src/{at % 500}/{at}.py": random.randbytes(size).hex() for at, size in enumerate(sizes)})
        for label in ["first", "after one edit", "unchanged"]:
            before = disk()
            took = (await client.timed("baseline", **call))[0]
            print(f"{label}: {took - empty:.2f} s and {disk() - before} KiB more than for an empty project")
            if label == "first":
                write(project, {"src/0/0.py": str(time.time())})


async def guards(folder: Path) -> None:
    """What the copies and each guard add to a comparison, and to a program that opens many files."""
    prefix, project = own_project(folder), folder / "own"
    output(["cc", str(ROOT / "tests/programs/deny.c"), "-o", "deny"], folder)
    sources = {f"src/{at % 500}/{at}.py": "x = 1\n" * 500 for at in range(10_000)}
    packages = {f"node_modules/{at % 1500}/{at}.js": "x = 1\n" * 500 for at in range(30_000)}
    for label, files in [("one file", {"a.txt": ""}), ("10,000 sources", sources), ("and 30,000 installed", packages)]:
        write(project, files)
        for guard, denied in [("namespace", "nothing"), ("Landlock", "namespaces")]:
            async with session(folder, [*prefix, str(folder / "deny"), denied]) as client:
                await client.call("baseline", command=["sh", "-c", "echo"], estimate={"seconds": 0.001}, name="it")
                calls = [
                    await client.timed("compare", baseline="it", estimate={"speedup": 1}, runs=8) for _ in range(3)
                ]
                print(f"{label}, {guard}: 8 pairs of an empty program take {spread([took for took, _ in calls])}")
    command = ["grep", "-rc", "y", "src"]
    for guard, denied in [("namespace", "nothing"), ("Landlock", "namespaces")]:
        ratios = []
        async with session(folder, [*prefix, str(folder / "deny"), denied]) as client:
            for _ in range(3):
                plain = await client.call(
                    "baseline", command=command, expect_exit=1, estimate={"seconds": 0.08}, runs=8, name="it"
                )
                guarded = await client.call("compare", baseline="it", estimate={"speedup": 1}, runs=8)
                ratios.append(guarded["inputs"][0]["new_s"] / plain["wall_s"]["median"])
        print(f"grep over 10,000 files, {guard}: {spread(ratios, 'times its time in the project')}")
