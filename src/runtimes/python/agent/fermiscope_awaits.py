"""A thread that notes where each asyncio task waits, and when one holds its loop. It lives only while a loop runs."""

from __future__ import annotations

import os
import sys
from _signal import SIG_BLOCK, SIG_SETMASK, pthread_sigmask, valid_signals  # type: ignore[import-not-found]
from _thread import allocate_lock, get_native_id, start_new_thread
from _weakref import ref
from time import monotonic_ns, sleep

from fermiscope_journal import MOST_REMEMBERED, define_stack, define_text, end_at, new_id, note_fault, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    Frames = tuple[tuple[CodeType, int], ...]

PERIOD_S = 0.002
# With many tasks the rate drops, so that looking takes at most one part in this many of the time.
REST_FACTOR = 20
SHORTEST_HOLD_NS = 20_000_000


class Wait:
    """Of one task, for one future. It keeps neither alive."""

    def __init__(self, task: Any, earlier: Wait | None) -> None:
        self.task, self.future = ref(task), ref(task._fut_waiter)
        self.unit: int = earlier.unit if earlier and earlier.task() is task else new_id()
        self.span = 0
        frames, awaited = [], [task._fut_waiter]
        coroutine = task.get_coro()
        while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
            frames.append((frame.f_code, frame.f_lineno))
            if frame.f_globals.get("__package__") == "asyncio":
                # Where `wait`, `wait_for` and a TaskGroup keep their tasks.
                variables = frame.f_locals
                awaited += [variables.get("fut"), *(variables.get("fs") or ())]
                awaited += getattr(variables.get("self"), "_tasks", ())
            coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)
        for future in awaited:
            awaited += getattr(future, "_children", ())
        self.frames: Frames = tuple(reversed(frames))
        self.children = [id(future) for future in awaited if hasattr(future, "get_coro") and not future.done()]


class Watch:
    def __init__(self, loop: Any) -> None:
        self.loop, self.thread, self.looked = loop, get_native_id(), monotonic_ns()
        self.waits: dict[int, Wait] = {}
        self.stacks: dict[Frames, int] = {}
        # The task that has had the loop to itself, and since when.
        self.holder = self.held_since = 0
        self.has_turned = True

    def look(self) -> None:
        tasks, earlier, now = sys.modules["asyncio.tasks"], self.looked, monotonic_ns()
        self.looked, between = now, (earlier + now) // 2
        is_running = watches.get(self.thread) is self
        self.note_waits(tasks.all_tasks(self.loop) if is_running else set(), earlier, now)
        self.note_holder(tasks.current_task(self.loop) if is_running else None, between)

    def note_waits(self, tasks: set[Any], earlier: int, now: int) -> None:
        """A task that is seen at work has only just stopped waiting, and will soon wait again."""
        before, begun = self.waits, {}
        self.waits = {}
        for task in tasks:
            wait, future = before.get(id(task)), getattr(task, "_fut_waiter", None)
            if future is not None and (wait is None or wait.future() is not future):
                try:
                    self.waits[id(task)] = begun[id(task)] = Wait(task, wait)
                except (TypeError, RuntimeError):
                    # It has gone on meanwhile.
                    continue
            elif wait is not None:
                self.waits[id(task)] = wait
        had_waited = {key for key, wait in before.items() if wait.span}
        for key, wait in before.items():
            task = wait.task()
            if wait.span and (self.waits.get(key) is not wait or task is None or task._fut_waiter is None):
                end_at(wait.span, (earlier + now) // 2 if key in begun else now)
                wait.span = 0
        parents = {child: key for key, wait in self.waits.items() for child in wait.children} if begun else {}
        for key, wait in begun.items():
            # A task that waits for others is part of their stacks.
            if not wait.children:
                chain = [key]
                while chain[-1] in parents and parents[chain[-1]] not in chain:
                    chain.append(parents[chain[-1]])
                frames = tuple(frame for link in chain for frame in self.waits[link].frames)
                start = (earlier + now) // 2 if key in had_waited else earlier
                wait.span = self.record("await", frames, self.waits[chain[-1]].unit, start, 0)

    def note_holder(self, task: object, time: int) -> None:
        if self.holder and (self.has_turned or id(task) != self.holder):
            if time - self.held_since >= SHORTEST_HOLD_NS:
                self.record("hold", (), 0, self.held_since, time)
            self.holder = 0
        if task is not None and not self.holder:
            self.holder, self.held_since = id(task), time
            if self.has_turned:
                self.has_turned = False
                try:
                    self.loop.call_soon_threadsafe(setattr, self, "has_turned", True)
                except RuntimeError:
                    # The loop has just been closed.
                    return

    def record(self, kind: str, frames: Frames, unit: int, start: int, end: int) -> int:
        stack = self.stacks.get(frames) or define_stack(frames)
        if len(self.stacks) < MOST_REMEMBERED:
            self.stacks[frames] = stack
        return record(f"{define_text(kind, '')}\t{stack}\t{self.thread}\t{unit}", start, end)


# By thread.
watches: dict[int, Watch] = {}
is_watching = allocate_lock()


def watch_all() -> None:
    try:
        seen: set[Watch] = set()
        rest = PERIOD_S
        # The first look would be slow otherwise, and slow the next ones.
        define_text("await", "")
        while seen or watches:
            sleep(rest)
            began, running = monotonic_ns(), set(watches.values())
            for watch in seen | running:
                watch.look()
            seen, rest = running, max(PERIOD_S, (3 * rest + REST_FACTOR * (monotonic_ns() - began) / 1e9) / 4)
    except Exception as error:
        return note_fault(f"the tasks of asyncio could not be read ({error!r})")
    is_watching.release()
    wake()


def wake() -> None:
    if watches and is_watching.acquire(blocking=False):
        # A signal that the program blocks must not find a thread of ours to go to.
        blocked = pthread_sigmask(SIG_BLOCK, valid_signals())
        try:
            start_new_thread(watch_all, ())
        except RuntimeError:
            # Python is ending.
            is_watching.release()
        finally:
            pthread_sigmask(SIG_SETMASK, blocked)


def forget() -> None:
    global is_watching
    watches.clear()
    is_watching = allocate_lock()


def follow_loops(events: Any) -> None:
    """Every kind of loop, uvloop's too, tells `asyncio.events` when it starts and stops."""
    set_running_loop = events._set_running_loop

    def set_and_watch(loop: object) -> None:
        set_running_loop(loop)
        if loop is None:
            watches.pop(get_native_id(), None)
        else:
            watches[get_native_id()] = Watch(loop)
            wake()

    events._set_running_loop = set_and_watch
    os.register_at_fork(after_in_child=forget)
