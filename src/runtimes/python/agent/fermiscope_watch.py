"""Sees whether a function is asked the same thing again, gives the same answer, and changes nothing."""

from __future__ import annotations

from operator import is_
from time import perf_counter_ns
from weakref import ref

from fermiscope_hook import listen
from fermiscope_state import ATOMS, Snapshot, are_alike, members, parts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import ClassVar

# The fields of hook.c's record.
CALLS, DUE, WATCHED, DISTINCT, SHARE, VERDICT = range(6)
FUNCTION, PROCEDURE, OF_NEW_ARGUMENTS = 1, 2, 3
NEVER = 1 << 63

# Work is measured in steps, each about one object looked at, so that a busy machine changes nothing.
STEPS_A_CALL, STEPS_A_BURST = 8, 4000
# An argument with more parts than this is known by its identity.
LARGEST_ARGUMENT, LARGEST_RESULT = 100, 20_000
# To hold an object delays its end, so few are held.
MOST_HELD_RESULTS, MOST_HELD_ARGUMENTS = 24, 1000
BURSTS_WITHOUT_REPEATS = 4
# An audit looks at all that a call can reach, before it and after. Each is this many times as late as the last.
AUDIT_SPACING, FEWEST_COMPARISONS = 8, 2


class Watch:
    """Calls are watched in bursts, each twice as late as the last, so that all of the run has its say."""

    # The time that all watches have taken, which is none of the program's.
    overhead = 0
    all: ClassVar[list[Watch]] = []

    def __init__(self, code: CodeType, record: memoryview) -> None:
        count = code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & 0b1100).count("1")
        # What a constructor makes of `self` is its result.
        self.made = code.co_varnames[0] if code.co_name == "__init__" and code.co_argcount else None
        self.inputs = [name for name in code.co_varnames[:count] + code.co_freevars if name != self.made]
        self.record = record.cast("Q")
        self.results: dict[object, list[object]] = {}
        self.identities: dict[int, tuple[Callable[[], object], object]] = {}
        self.snapshots: dict[object, Snapshot] = {}
        # By key: the arguments that a dict would know only by their identity, or not take at all.
        self.unhashed: dict[object, list[object]] = {}
        # The repeats that had other objects for those, less the repeats that had the same.
        self.renewals = 0
        self.held_results = self.held_arguments = self.steps = self.bursts = 0
        self.watched = self.repeats = self.comparisons = self.audited_at = 0
        self.gives_something = False
        # The time and the number of the calls that lie within the watched calls that have ended.
        self.ended = (0, 0)
        # In calls and in time: all, and the repeats among them. A watched call stands for `weight` calls.
        self.sums, self.weight, self.burst_start = [0.0] * 4, 1.0, 0
        Watch.all.append(self)

    def rule_out(self) -> None:
        self.record[VERDICT] = NEVER
        self.end()

    def end(self) -> None:
        self.record[DUE] = NEVER
        self.results.clear()
        self.identities.clear()
        self.snapshots.clear()
        self.unhashed.clear()

    def digest(self, value: object, large: list[object]) -> object:
        """Equal for arguments that are alike. One that is too large to tell goes into `large`."""
        if type(value) in ATOMS:
            return fingerprint(value)
        known = self.identities.get(id(value))
        if known is None or known[0]() is not value:
            flat: list[object] = []
            pending = [value]
            while pending and len(flat) + len(pending) <= LARGEST_ARGUMENT:
                part = pending.pop()
                held = None if type(part) in ATOMS else parts(part)
                pending += (held or ())[: LARGEST_ARGUMENT + 1]
                if held is not None:
                    flat.append((id(type(part)), len(held)))
                else:
                    flat.append(fingerprint(part) if type(part) in ATOMS else self.identify(part))
            self.steps += len(flat)
            if not pending:
                return hash(tuple(flat))
        large.append(value)
        return self.identify(value)

    def identify(self, value: object) -> object:
        """Unlike an address, this is never that of another object."""
        known = self.identities.get(id(value))
        if known is None or known[0]() is not value:
            try:
                known = ref(value), (self.watched, id(value))
            except TypeError:
                self.held_arguments += 1
                is_held = self.held_arguments <= MOST_HELD_ARGUMENTS
                known = (lambda: value) if is_held else (lambda: None), (self.watched, id(value))
            self.identities[id(value)] = known
        return known[1]

    def enter(self, frame: FrameType) -> Callable[[object, int, int], None] | None:
        entered, variables = perf_counter_ns(), frame.f_locals
        arguments, made = [variables.get(name) for name in self.inputs], self.made and variables[self.made]
        large: list[object] = []
        key = tuple([self.digest(argument, large) for argument in arguments])
        # An object that is known by its identity is the same argument only while it holds the same.
        if key in self.snapshots and not self.snapshots.pop(key).is_unchanged():
            self.rule_out()
            return None
        self.watched += 1
        self.steps += STEPS_A_CALL
        (ended_ns, ended_calls), calls_before = self.ended, self.record[CALLS] - 1
        is_repeat, audit = key in self.results, None
        self.repeats += is_repeat
        if is_repeat and not large:
            # A method can look its result up by the attributes that it reads.
            others = arguments[self.inputs[:1] == ["self"] :]
            self.note_renewal(key, [it for it in others if not hashes_by_value(type(it))])
        if is_repeat and self.repeats > AUDIT_SPACING * self.audited_at:
            audit = Snapshot()
            audit.enter(frame)
            audit.add(arguments)
            audit = None if listen(audit.enter) else audit
        self.plan_next_call()

        def leave(result: object, has_raised: int, had_effects: int) -> None:
            left = perf_counter_ns()
            elapsed = left - started - (Watch.overhead - overhead)
            inner, self.ended = self.ended, (ended_ns + elapsed, ended_calls + self.record[CALLS] - calls_before)
            # Its watched calls of itself have their own time, and the others share in what is left.
            own_ns = (self.ended[0] - inner[0]) // max(self.ended[1] - inner[1], 1)
            if audit is not None:
                listen(None)
                self.audited_at = self.repeats
            if has_raised and not self.results.get(key):
                # No cache would keep that.
                self.results.pop(key, None)
            elif (
                has_raised
                or (is_repeat and had_effects)
                or (audit is not None and not audit.is_unchanged())
                or not self.is_as_before(key, made if self.made else result)
            ):
                self.rule_out()
            elif audit is None:
                self.note(is_repeat, own_ns)
            elif large:
                self.snapshots[key] = Snapshot()
                self.snapshots[key].names = audit.names
                self.snapshots[key].add(large)
            Watch.overhead += perf_counter_ns() - left

        started = perf_counter_ns()
        overhead = Watch.overhead = Watch.overhead + started - entered
        return leave

    def note_renewal(self, key: object, unhashed: list[object]) -> None:
        if key in self.unhashed:
            self.renewals += -1 if all(map(is_, self.unhashed[key], unhashed)) else 1
        elif len(self.unhashed) < MOST_HELD_RESULTS:
            self.unhashed[key] = unhashed

    def is_as_before(self, key: object, result: object) -> bool:
        """The earlier result is held as a cache would hold it, so that it differs if a caller has changed it."""
        self.gives_something |= result is not None
        is_new, kept = key not in self.results, self.results.setdefault(key, [])
        is_atom = type(result) in ATOMS
        result = fingerprint(result) if is_atom else result
        if kept:
            is_alike, steps = are_alike(kept[0], result, LARGEST_RESULT)
            self.steps += steps
            self.comparisons += 1
            return is_alike
        if is_atom or (self.held_results < MOST_HELD_RESULTS and (not is_new or not self.held_results)):
            self.held_results += not is_atom
            kept.append(result)
        return True

    def plan_next_call(self) -> None:
        if self.steps < STEPS_A_BURST or self.record[DUE] == NEVER:
            return
        calls, self.steps = self.record[CALLS], 0
        self.bursts += 1
        is_hopeless = not self.repeats and self.bursts >= BURSTS_WITHOUT_REPEATS
        self.record[DUE] = NEVER if is_hopeless else 2 * calls
        self.weight, self.burst_start = 1 + calls / (self.watched - self.burst_start), self.watched

    def note(self, is_repeat: bool, nanoseconds: int) -> None:
        for index, amount in enumerate([1, is_repeat, max(nanoseconds, 1), max(nanoseconds, 1) * is_repeat]):
            self.sums[index] += self.weight * amount
        if self.audited_at and self.comparisons >= FEWEST_COMPARISONS and self.record[VERDICT] != NEVER:
            calls, repeats, time, repeated_time = self.sums
            # A function with a cache of its own has many repeats, and they cost nothing.
            share = min(repeats / calls, repeated_time / time)
            self.record[WATCHED], self.record[DISTINCT] = self.watched, self.watched - self.repeats
            self.record[SHARE] = int(1e6 * share)
            verdict = OF_NEW_ARGUMENTS if self.renewals > 0 else FUNCTION
            self.record[VERDICT] = verdict if self.gives_something else PROCEDURE


def hashes_by_value(kind: type) -> bool:
    own = next(members(it)["__hash__"] for it in kind.__mro__ if "__hash__" in members(it))
    return kind in ATOMS or not (own is None or own is object.__hash__)


def fingerprint(atom: object) -> object:
    """Tells 1 from True and 1.0, and does not keep a long text alive."""
    if isinstance(atom, (str, bytes)):
        return id(type(atom)), len(atom), hash(atom)
    return id(type(atom)), atom, atom == -1
