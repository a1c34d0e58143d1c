"""Writes what the program waits for into a mapped file, which outlasts a kill. `runtimes/journal` reads it."""

from __future__ import annotations

import os
import sys
from _thread import allocate_lock, get_native_id
from itertools import count

# The program's tests may replace these in `os`.
from os import close, ftruncate, getpid, symlink, urandom
from os import open as open_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from mmap import mmap
    from types import CodeType, FrameType

FOLDER = os.path.dirname(__file__)
FIRST_FOLDER = os.readlink("/proc/self/cwd") if sys.platform == "linux" else os.getcwd()
# Only the part in use takes any room.
CAPACITY = 256 << 20
LONGEST_TEXT, MOST_REMEMBERED = 4000, 20_000
LIBRARIES = ("site-packages/", "dist-packages/", "/lib/python3", "/bin/", "<")
# How WSGI, ASGI, and the servers of the standard library and aiohttp enter a request.
REQUEST_ARGUMENTS = [{"environ", "start_response"}, {"scope", "receive", "send"}]
REQUEST_FUNCTIONS = ["handle_one_request", "_handle_request"]
COROUTINE = 0x80

new_id = count(1).__next__
log: mmap | None = None
opening = allocate_lock()
texts: dict[tuple[str, str], int] = {}
# By the places on a stack: its id, the depth of its unit of work, and its code, which must keep its addresses.
stacks: dict[tuple[int, ...], tuple[int, int, list[CodeType]]] = {}
units: dict[int, int] = {}


def note_fault(what: str) -> None:
    """Leaves this process's first fault for hooks.rs, as agent.h does."""
    try:
        symlink(what[:200], f"{FOLDER}/python.fault-{getpid()}")
    except OSError:
        pass


def forget() -> None:
    """A forked child has a journal of its own."""
    global log, opening
    log, opening = None, allocate_lock()
    texts.clear()
    stacks.clear()


def open_log() -> mmap:
    global log
    from mmap import mmap

    with opening:
        if log is None:
            path = f"{FOLDER}/journal-python-{getpid()}-{urandom(4).hex()}"
            descriptor = open_file(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            try:
                ftruncate(descriptor, CAPACITY)
                log = mmap(descriptor, CAPACITY)
            finally:
                close(descriptor)
        return log


def write(line: str) -> None:
    try:
        (log or open_log()).write(line.encode(errors="replace"))
    except (OSError, ValueError, ImportError) as error:
        note_fault(f"its list of operations is incomplete ({error})")


def define_stack(frames: Iterable[tuple[CodeType, int]]) -> int:
    """The innermost comes first."""

    def describe(code: CodeType, line: int) -> str:
        file = code.co_filename if code.co_filename.startswith(("<", "/")) else f"{FIRST_FOLDER}/{code.co_filename}"
        return f"{line or 0}\t0\t0\t0\t{getattr(code, 'co_qualname', code.co_name)}\t{file}".replace("\n", " ")

    stack = new_id()
    write("\t".join([f"S\t{stack}", *(describe(*frame) for frame in frames)]) + "\n")
    return stack


def define_text(kind: str, text: str) -> int:
    key = kind, text[:LONGEST_TEXT]
    known = texts.get(key)
    if known is None:
        known = new_id()
        write(f"T\t{known}\t{kind}\t" + key[1].replace("\n", "\x1f").replace("\0", " ") + "\n")
        if len(texts) < MOST_REMEMBERED:
            texts[key] = known
    return known


def depth_of_unit(codes: list[CodeType]) -> int:
    """The frame that lasts as long as one piece of work: a request, or else the user's outermost in a task or thread."""
    in_task = [depth for depth, code in enumerate(codes) if code.co_flags & COROUTINE]
    outwards = list(enumerate(codes[: in_task[-1] + 1] if in_task else codes))
    for depth, code in reversed(outwards):
        arguments = set(code.co_varnames[: code.co_argcount])
        if code.co_name in REQUEST_FUNCTIONS or any(names <= arguments for names in REQUEST_ARGUMENTS):
            return depth
    own = [depth for depth, code in outwards if not any(part in code.co_filename for part in LIBRARIES)]
    return own[-1] if own else len(outwards) - 1


def place_of(frame: FrameType | None) -> tuple[int, int]:
    """The ids of a stack, and of the piece of work that it is part of."""
    frames: list[FrameType] = []
    places: list[int] = []
    while frame is not None:
        frames.append(frame)
        places += id(frame.f_code), frame.f_lasti
        frame = frame.f_back
    key = tuple(places)
    known = stacks.get(key)
    if known is None:
        codes = [frame.f_code for frame in frames]
        known = define_stack((frame.f_code, frame.f_lineno) for frame in frames), depth_of_unit(codes), codes
        if len(stacks) < MOST_REMEMBERED:
            stacks[key] = known
    # A later call may get the same address, and to hold the frame would keep its variables alive. This flag tells the
    # two apart, and means nothing unless the program is being traced.
    unit = frames[known[1]]
    if unit.f_trace_lines:
        units[id(unit)] = new_id()
        unit.f_trace_lines = sys.gettrace() is not None
    return known[0], units.get(id(unit), 0)


def prepare(kind: str, describe: Callable[..., str], values: tuple[object, ...], named: dict[str, object]) -> str:
    """For a wrapper that is about to call: all that `record` needs but the times."""
    try:
        text = describe(*values, **named)
    except Exception:
        # The call is about to refuse these arguments.
        text = ""
    stack, unit = place_of(sys._getframe(1))
    return f"{define_text(kind, text)}\t{stack}\t{get_native_id()}\t{unit}"


def record(what: str, start: int, end: int) -> int:
    """An end of 0 is yet to come."""
    span = new_id()
    write(f"E\t{span}\t{what}\t{start}\t{end}\n")
    return span


def end_at(span: int, end: int) -> None:
    write(f"=\t{span}\t{end}\n")


def lengthen(span: int, nanoseconds: int) -> None:
    write(f"+\t{span}\t{nanoseconds}\n")


os.register_at_fork(after_in_child=forget)
