"""Times two snippets in turn. Usage: microbench.py SNIPPETS FIRST_CALLS BATCHES, as in microbench/scripted.rs."""

from __future__ import annotations

import ast
import copy
import json
import linecache
import math
import os
import pickle
import resource
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

SHORTEST_BATCH_NS, USUAL_NS, LONGEST_NS = 300_000, 1_000_000_000, 4_000_000_000
FEWEST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS = 6, 12, 400
# Of a batch's time. A long batch is always switched away from, but seldom for this long.
DISTURBANCE = 0.02
COMPARED_VALUES = 3
# A loop inside the function, so that no call is timed with the snippet.
TEMPLATE = "def once(i): pass\ndef batch(_count):\n for i in range(_count): pass"


def parse(name: str, text: str) -> ast.Module:
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    return ast.parse(text, name)


def functions(name: str, text: str, space: dict[str, Any]) -> dict[str, Any]:
    """`once` gives the snippet's last value, and `batch` repeats it."""
    statements = parse(name, text).body or [ast.Pass()]
    names = {it.id for it in ast.walk(ast.Module(statements, [])) if isinstance(it, ast.Name)}
    shared: list[ast.stmt] = [ast.Global([it]) for it in sorted(names & space.keys() - {"i"})]
    module, last = ast.parse(TEMPLATE), statements[-1]
    once: Any = module.body[0]
    batch: Any = module.body[1]
    once.body = [*shared, *statements[:-1], ast.Return(last.value) if isinstance(last, ast.Expr) else last]
    batch.body[0].body = statements
    batch.body[:0] = shared
    made: dict[str, Any] = {}
    exec(compile(ast.fix_missing_locations(module), name, "exec"), space, made)
    return made


def kept(value: object) -> object:
    """As it is now, in case the next call changes it."""
    try:
        return copy.deepcopy(value)
    except Exception:
        return value


def are_equal(one: Any, other: Any) -> bool | None:
    """None if that cannot be told."""
    if (one is None and other is None) or isinstance(one, Iterator) or isinstance(other, Iterator):
        return None
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other) or (one != one and other != other)
    try:
        equal = one == other
        while getattr(equal, "ndim", 0) > 0:
            equal = equal.all()
        return bool(equal) or pickle.dumps(one) == pickle.dumps(other)
    except Exception:
        return None


def first_calls(snippets: list[Callable[[int], object]]) -> dict[str, object]:
    times, verdicts = [], []
    for i in range(COMPARED_VALUES if len(snippets) > 1 else 1):
        values = []
        for once in snippets:
            started = time.perf_counter_ns()
            value = once(i)
            times.append(time.perf_counter_ns() - started)
            values.append(kept(value))
        verdicts.append(are_equal(*values) if len(values) > 1 else None)
    equal = False if False in verdicts else (True in verdicts or None)
    return {"nanoseconds": times[: len(snippets)], "are_equal": equal}


def time_batch(batch: Callable[[int], None], count: int) -> tuple[int, bool]:
    switches = resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw
    on_cpu, started = time.thread_time_ns(), time.perf_counter_ns()
    batch(count)
    elapsed, on_cpu = time.perf_counter_ns() - started, time.thread_time_ns() - on_cpu
    was_preempted = resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw > switches
    return elapsed, was_preempted and elapsed - on_cpu > DISTURBANCE * elapsed


def main(snippets_path: str, first_path: str, batches_path: str) -> None:
    with open(snippets_path, encoding="utf-8") as file:
        given = json.load(file)
    sys.path[0], sys.argv[1:] = os.getcwd(), []
    space: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(parse("<setup>", given["setup"]), "<setup>", "exec"), space)
    texts = {"<empty>": "i", "<code>": given["code"], "<variant>": given["variant"] or "i"}
    _, code, variant = made = [functions(name, text, space) for name, text in texts.items()]
    found = first_calls([it["once"] for it in ([code, variant] if given["variant"] else [code])])
    with open(first_path, "w") as file:
        json.dump(found, file)
    counts = [1, 1, 1]
    for index, it in enumerate(made):
        while time_batch(it["batch"], counts[index])[0] < SHORTEST_BATCH_NS:
            counts[index] *= 2
    started = time.perf_counter_ns()
    with open(batches_path, "w") as file:
        for rounds in range(MOST_ROUNDS):
            limit = LONGEST_NS if rounds < USUAL_ROUNDS else USUAL_NS
            if rounds >= FEWEST_ROUNDS and time.perf_counter_ns() - started > limit:
                break
            for index in (0, 1, 2) if rounds % 2 else (2, 1, 0):
                elapsed, is_disturbed = time_batch(made[index]["batch"], counts[index])
                print(index, counts[index], elapsed, 0, int(is_disturbed), file=file)


try:
    main(*sys.argv[1:])
except Exception as error:
    frames = [it for it in traceback.extract_tb(error.__traceback__) if it.filename not in (__file__, ast.__file__)]
    sys.exit("".join(traceback.format_list(frames) + traceback.format_exception_only(type(error), error)))
