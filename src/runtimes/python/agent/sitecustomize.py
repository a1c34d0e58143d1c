"""Python imports this before the program. It starts the probes whose files lie beside it, and then steps aside."""

from __future__ import annotations

import os
import sys

from fermiscope_journal import FOLDER, note_fault

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

# Generators, coroutines and their mixture.
RESUMABLE = 0x20 | 0x80 | 0x200


def record_operations() -> None:
    if sys.hexversion < 0x03090000:
        return
    import fermiscope_operations as operations

    if os.path.exists(f"{FOLDER}/fermiscope_awaits.py"):
        from fermiscope_awaits import follow_loops

        operations.preparations["asyncio.events"] = follow_loops
    operations.start()
    # An empty journal says that there was nothing to record.
    os.close(os.open(f"{FOLDER}/journal-python-{os.getpid()}", os.O_CREAT, 0o600))


def count_calls() -> None:
    if sys.implementation.name != "cpython" or sys.version_info < (3, 9) or "t" in sys.abiflags:
        return note_fault("only CPython 3.9 or later, with the GIL, can be counted")
    import atexit
    import threading
    from opcode import opmap

    import fermiscope_hook as hook
    from fermiscope_state import bases, has_effects
    from fermiscope_watch import Watch

    with open(f"{FOLDER}/python-watched", "rb") as lines:
        watched = {tuple(os.fsdecode(line).rstrip("\n").split("\t", 1)) for line in lines}
    paths: dict[str, str] = {}

    def describe(frame: FrameType) -> object:
        code = frame.f_code
        file = paths.get(code.co_filename)
        if file is None:
            is_file = not code.co_filename.startswith("<")
            file = paths[code.co_filename] = os.path.abspath(code.co_filename) if is_file else code.co_filename
        name = getattr(code, "co_qualname", code.co_name)
        is_generator = bool(code.co_flags & RESUMABLE)
        start = 2 * code.co_code[::2].index(opmap["RESUME"]) if is_generator and "RESUME" in opmap else -1
        is_watched = not is_generator and (code.co_name, file) in watched
        description = f"{code.co_firstlineno}\t{name}\t{file}".encode(errors="replace")
        return description, is_generator, start, (lambda record: Watch(code, record).enter) if is_watched else None

    def begin(frame: FrameType, event: str, _: object) -> None:
        hook.start(begin, frame if event == "call" else None)

    def end() -> None:
        if sys.getprofile() is not begin:
            note_fault("the program has set a profiler of its own")
        # Python is about to clear our globals, and may still close a generator after that.
        sys.setprofile(None)
        # What we still held would never be finalised, and so an open file would never be flushed.
        for watch in Watch.all:
            watch.end()
        bases.clear()

    if not hook.set_up(f"{FOLDER}/python-records", describe, has_effects):
        return note_fault("it could not map the file of counts")
    atexit.register(end)
    threading.setprofile(begin)
    hook.start(begin, None)


try:
    record_operations()
    if os.path.exists(f"{FOLDER}/python-watched"):
        count_calls()
except Exception as error:
    note_fault(repr(error))
sys.path[:] = [path for path in sys.path if path != FOLDER]
# The user's own, if there is one. Python takes its absence for ours.
ours = sys.modules.pop(__name__)
__import__(__name__)
