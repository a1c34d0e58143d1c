"""What does the counted run of `count_calls` cost, on real packages?"""

import json
import statistics
from pathlib import Path

from fixes import built, cases_in, command_of, profile
from harness import output, require, session, spread

TURNS = 3
LARGEST_RESULT = 8192
NODE_AT_MOST = 2.5


async def counting(folder: Path) -> None:
    log = folder / "seconds.txt"
    timed = ["/usr/bin/time", "--append", "--format=%e", f"--output={log}"]
    ratios: dict[str, list[float]] = {"Python": [], "cProfile": [], "Node": []}

    def last_seconds() -> float:
        return float(log.read_text().split()[-1])

    async with session(folder) as client:
        for name, case in cases_in("scripts.toml").items():
            cwd, command = built(name, case), [*command_of(case), str(case["size"])]
            language = "Node" if command[0] == "node" else "Python"
            turns: dict[str, list[float]] = {}
            for _ in range(TURNS):
                output([*timed, *command], cwd)
                plain = last_seconds()
                result = await profile(client, command=[*timed, *command], cwd=str(cwd))
                require(any("calls" in row for row in result["hot_path"]), f"{name} is counted")
                require(len(json.dumps(result, separators=(",", ":"))) <= LARGEST_RESULT, f"{name} fits in 8 KiB")
                turns.setdefault(language, []).append(last_seconds() / plain)
                if language == "Python":
                    output([*timed, command[0], "-m", "cProfile", "-o", "/dev/null", *command[1:]], cwd)
                    turns.setdefault("cProfile", []).append(last_seconds() / plain)
            medians = {way: statistics.median(values) for way, values in turns.items()}
            print(f"{name}: {', '.join(f'{way} {ratio:.2f}' for way, ratio in medians.items())}", flush=True)
            for way, ratio in medians.items():
                ratios[way].append(ratio)
    for way, values in ratios.items():
        print(f"{way}: {spread(values, 'times the plain run')}")
    beside = [ours / theirs for ours, theirs in zip(ratios["Python"], ratios["cProfile"], strict=True)]
    print(f"Python: {spread(beside, 'times cProfile')}")
    require(statistics.median(beside) <= 1, "counting Python takes no longer than cProfile")
    require(statistics.median(ratios["Node"]) <= NODE_AT_MOST, f"counting Node takes at most {NODE_AT_MOST} times")
