"""Runs the named benchmarks, or all. Start it through scripts/bench."""

import asyncio
import sys

from accuracy import accuracy, shares
from counting import counting
from every_tool import every_tool
from fixes import fixes, large_fixes, script_fixes
from harness import OUT_OF_BOUNDS, project
from keepers import heap_snapshot, python_heap
from languages import languages, python_stalls
from memory import allocations, checkers, memory
from pausing import pausing
from reading import reading
from recording import long_run, recording, servers
from server import overhead, startup
from timing import false_alarms, flood, small_gain, stopwatch
from tracy import tracy
from verdicts import clear_gain, other_gains
from versions import bisect, criterion, guards, identical_packages, identical_trees, large_baseline
from waits import forecasts, operations

from analysis import analysis

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in [
        startup,
        overhead,
        every_tool,
        pausing,
        recording,
        long_run,
        servers,
        accuracy,
        shares,
        fixes,
        script_fixes,
        large_fixes,
        languages,
        python_stalls,
        python_heap,
        heap_snapshot,
        counting,
        forecasts,
        operations,
        analysis,
        reading,
        memory,
        allocations,
        checkers,
        stopwatch,
        flood,
        false_alarms,
        clear_gain,
        small_gain,
        other_gains,
        identical_trees,
        identical_packages,
        bisect,
        criterion,
        large_baseline,
        guards,
        tracy,
    ]
}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}.")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"== {name}", flush=True)
    with project() as folder:
        asyncio.run(BENCHMARKS[name](folder))
if OUT_OF_BOUNDS:
    sys.exit(f"Out of bounds: {'; '.join(OUT_OF_BOUNDS)}.")
