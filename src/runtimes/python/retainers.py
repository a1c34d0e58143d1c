"""Writes the graph of all objects, in the form of V8's heap snapshots. It holds no value, and no key of a dict.

`heap_hook.c` runs this between two of the program's statements.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    OUTPUT = b""

MOST_OBJECTS = 5_000_000
HEADER = (
    '{"snapshot":{"meta":{"node_fields":["type","name","self_size","edge_count"],'
    '"node_types":[["object","closure","synthetic"]],"edge_fields":["type","name_or_index","to_node"],'
    '"edge_types":[["element","context"]]}},\n'
)
OBJECT, FUNCTION, ROOT = range(3)
ITEM, NAMED = range(2)


def write_graph() -> None:
    import gc
    import posix
    import sys

    def cell_maker() -> object:
        return gc

    function, module, cell = type(cell_maker), type(sys), type((cell_maker.__closure__ or ())[0])
    referents, size_of = gc.get_referents, sys.getsizeof
    strings: dict[str, int] = {}
    nodes: list[int] = []
    edges: list[int] = []
    places: list[int] = []
    objects: list[Any] = [None]
    offsets: dict[int, int] = {}

    def number(text: str) -> int:
        return strings.setdefault(text, len(strings))

    def link(names: list[tuple[object, object]], items: list[object]) -> int:
        for name, target in names:
            offset = offsets.get(id(target))
            if offset is None:
                offset = offsets[id(target)] = 4 * len(objects)
                objects.append(target)
            edges.extend(
                (NAMED, number(name), offset) if type(name) is str and name.isidentifier() else (ITEM, 0, offset)
            )
        for target in items:
            offset = offsets.get(id(target))
            if offset is None:
                offset = offsets[id(target)] = 4 * len(objects)
                objects.append(target)
            edges.extend((ITEM, 0, offset))
        return len(names) + len(items)

    def place(index: int, file: object, line: int) -> None:
        if type(file) is str:
            places.extend((4 * index, number(file), line))

    def describe(kind: type) -> tuple[int, Any, list[Any], bool]:
        """Its name, and its own way to its attributes and slots. None of it runs the program's code."""
        members = [it for base in type.mro(kind) for it in type.__dict__["__dict__"].__get__(base).items()]
        native = [(name, it) for name, it in members if type(it).__name__ in ("getset_descriptor", "member_descriptor")]
        attributes = next((it for name, it in native if name == "__dict__"), None)
        is_class = type.__dict__["__flags__"].__get__(kind) & 1 << 9
        slots = [it for name, it in native if is_class and type(it).__name__[0] == "m" and name[:2] != "__"]
        has_own_size = any(name == "__sizeof__" and type(it) is function for name, it in members)
        name = type.__dict__["__qualname__"].__get__(kind).replace("_lru_cache_wrapper", "lru_cache")
        return number(name), attributes, slots, has_own_size

    modules = [it for it in list(sys.modules.values()) if type(it) is module]
    frames = []
    for frame in sys._current_frames().values():
        while frame:
            frames += [frame] if frame.f_globals is not globals() else []
            frame = frame.f_back  # type: ignore[assignment]
    # A function leads to its module's globals, which are better known by that module.
    for each in modules:
        offsets[id(each.__dict__)] = 0
    offsets[id(sys.modules)] = 0
    nodes += (ROOT, number(""), 0, link([], [*modules, *frames]))
    kinds: dict[int, tuple[int, Any, list[Any], bool]] = {}
    plain = {id(it): number(it.__name__) for it in (str, int, float, bytes, list, tuple, set, dict)}
    for index, it in enumerate(objects):
        kind = type(it)
        if id(kind) in plain:
            items = referents(it) + (list(it) if kind is dict else [])
            nodes += (OBJECT, plain[id(kind)], size_of(it), link([], items) if items else 0)
        elif index > MOST_OBJECTS:
            return
        elif kind is function:
            cells = zip(it.__code__.co_freevars, it.__closure__ or ())
            names: list[tuple[object, object]] = [*cells, ("defaults", it.__defaults__), *it.__dict__.items()]
            place(index, it.__code__.co_filename, it.__code__.co_firstlineno)
            nodes += (FUNCTION, number(it.__qualname__), size_of(it), link(names, []))
        elif frames and kind is type(frames[0]) and it in frames:
            place(index, it.f_code.co_filename, it.f_code.co_firstlineno)
            names = list(it.f_locals.items()) if it.f_code.co_flags & 1 else []
            nodes += (FUNCTION, number(it.f_code.co_name), 0, link(names, []))
        elif index:
            name, attributes, slots, has_own_size = kinds.get(id(kind)) or kinds.setdefault(id(kind), describe(kind))
            own: Any = attributes.__get__(it) if attributes else None
            names = list(own.items()) if type(own) in (dict, type(type.__dict__)) else []
            items = [each for each in referents(it) if each is not own and each is not kind]
            for slot in slots:
                try:
                    names.append((slot.__name__, slot.__get__(it)))
                except AttributeError:
                    pass
            if kind is module:
                # The main module has lost its `__file__` by the exit.
                place(index, own.get("__file__") or getattr(own.get("__loader__"), "path", None), 0)
                name = number(f"module {own.get('__name__')}")
            size = object.__sizeof__(it) if has_own_size else size_of(it)
            nodes += (OBJECT, name if kind is not cell else number("system / cell"), size, link(names, items))
    if len(objects) > MOST_OBJECTS:
        return

    def quoted(text: str) -> str:
        return '"' + "".join(c if c >= " " and c not in '"\\' else "?" for c in text[:300]) + '"'

    lists = f'"nodes":{nodes},\n"edges":{edges},\n"places":{places},\n"strings":[{",".join(map(quoted, strings))}]}}'
    rest = memoryview((HEADER + lists).encode(errors="replace"))
    descriptor = posix.open(OUTPUT + b".part", posix.O_WRONLY | posix.O_CREAT, 0o600)
    try:
        while rest:
            rest = rest[posix.write(descriptor, rest) :]
    finally:
        posix.close(descriptor)
    posix.rename(OUTPUT + b".part", OUTPUT)


try:
    write_graph()
except Exception:
    # The result says that no keeper was found.
    pass
