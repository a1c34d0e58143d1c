"""What objects hold, whether two are alike, and whether a call has changed any. None of it runs the user's code."""

from __future__ import annotations

from gc import get_referents
from operator import is_
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType
    from typing import Any

ATOMS = frozenset({int, float, complex, bool, str, bytes, range, type(None), type(...)})

# How much of a native type can be seen. One that is not listed may hide state.
VALUE, PARTS, BYTES, CONSTANT, HIDDEN = range(5)
NATIVE_TYPES = {
    name: sight
    for sight, names in [
        (VALUE, "int float complex str bytes Decimal date time datetime timedelta timezone ZoneInfo Pattern Struct"),
        (PARTS, "object list tuple dict set frozenset deque OrderedDict defaultdict mappingproxy slice cell method"),
        (PARTS, "function staticmethod classmethod property partial SimpleNamespace _local itemgetter attrgetter"),
        (BYTES, "bytearray array ndarray"),
        (CONSTANT, "type module code builtin_function_or_method method_descriptor wrapper_descriptor method-wrapper"),
        (CONSTANT, "getset_descriptor member_descriptor classmethod_descriptor _tuplegetter _abc_data GenericAlias"),
        (CONSTANT, "_lru_cache_wrapper lock RLock ReferenceType weakref NotImplementedType ufunc Match ContextVar"),
    ]
    for name in names.split()
}
# Their native functions touch nothing but their arguments, with the exceptions that follow.
PURE_MODULES = frozenset(
    "builtins math cmath re _sre _json _struct unicodedata binascii zlib _hashlib _md5 _sha1 _sha2 _sha256 _sha512 "
    "_blake2 _operator _functools functools itertools collections _collections _bisect _heapq _codecs datetime "
    "decimal _abc _string _thread _weakref _contextvars _pickle _ast array numpy _multiarray_umath".split()
)
IMPURE_NAMES = frozenset(
    "print input breakpoint now today utcnow tofile start_new_thread start_joinable_thread".split()
)
PURE_NAMES = frozenset(
    "fspath _path_normpath _path_splitroot_ex intern _getframe exc_info getfilesystemencoding".split()
)

HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8
bases: dict[int, tuple[Any, int, type]] = {}


def members(kind: type) -> Any:
    return type.__dict__["__dict__"].__get__(kind)


def is_native(kind: type) -> bool:
    return kind.__flags__ & (HEAP_TYPE | IMMUTABLE_TYPE) != HEAP_TYPE or (
        type(members(kind).get("__new__")) is BuiltinFunctionType and members(kind)["__new__"].__self__ is kind
    )


def native_base(kind: type) -> tuple[Any, int, type]:
    """The type that says how its objects are stored, and how much of that can be seen."""
    if id(kind) not in bases:
        base = next(filter(is_native, kind.__mro__))
        sight = PARTS if issubclass(base, BaseException) else NATIVE_TYPES.get(base.__name__, HIDDEN)
        bases[id(kind)] = base, sight, kind
    return bases[id(kind)]


def has_effects(function: BuiltinFunctionType) -> bool:
    owner, name = function.__self__, function.__name__
    if isinstance(owner, ModuleType):
        module = owner.__name__
    else:
        base = native_base(owner if isinstance(owner, type) else type(owner))[0]
        module = "builtins" if base.__name__ in ("StringIO", "BytesIO") else base.__module__
    return name not in PURE_NAMES and (name in IMPURE_NAMES or module.rpartition(".")[2] not in PURE_MODULES)


def attributes(value: object) -> Any:
    kind = type(value)
    if kind is FunctionType or not kind.__dictoffset__:
        return None
    for owner in kind.__mro__:
        getter = members(owner).get("__dict__")
        if type(getter).__name__ in ("getset_descriptor", "member_descriptor"):
            return getter.__get__(value)
    return None


def parts(value: Any) -> list[Any] | None:
    """All that it holds, or None for an object that is only ever like itself."""
    kind = type(value)
    if kind is list or kind is tuple:
        return list(value)
    if kind is dict:
        return [*value, *value.values()]
    base, sight, _ = native_base(kind)
    if sight >= CONSTANT:
        return None
    if kind is FunctionType:
        return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, value.__dict__]
    named = attributes(value)
    if sight == VALUE:
        held = [base.__repr__(value) if base.__name__ != "Pattern" else (value.pattern, value.flags)]
    elif sight == BYTES:
        try:
            view = memoryview(value)
        except (TypeError, ValueError):
            return None
        held = [view.shape, view.format, hash(view.tobytes())]
    elif issubclass(base, dict):
        held = [*dict.keys(value), *dict.values(value)]
    elif named is not None and base is object and not any("__slots__" in members(it) for it in kind.__mro__):
        held = []
    else:
        held = [part for part in get_referents(value) if part is not kind and part is not named]
    return held if named is None else [*held, *named, *named.values()]


def are_alike(first: object, second: object, budget: int) -> tuple[bool, int]:
    """Also gives the steps that it took. Objects too large for the budget are not alike."""
    pending, seen, steps = [(first, second)], {}, 0
    while pending:
        one, other = pair = pending.pop()
        steps += 1
        if type(one) is not type(other) or steps > budget:
            return False, steps
        if type(one) in ATOMS:
            if one != other:
                return False, steps
        elif one is not other and (id(one), id(other)) not in seen:
            seen[id(one), id(other)] = pair
            these, those = parts(one), parts(other)
            if these is None or those is None or len(these) != len(those):
                return False, steps
            if not all(map(is_, these, those)):
                pending += zip(these, those)
    return True, steps


class Snapshot:
    """What some code can reach from some objects, through the names that it mentions."""

    MOST_OBJECTS = 30_000

    def __init__(self) -> None:
        self.is_whole = True
        self.held: dict[int, tuple[object, list[Any] | None]] = {}
        self.names: set[str] = set()
        self.namespaces: list[Any] = []
        self.codes: set[int] = set()

    def enter(self, frame: FrameType) -> None:
        """Before the frame's code runs."""
        code = frame.f_code
        if id(code) not in self.codes:
            self.codes.add(id(code))
            names = {*code.co_names, *(it for it in code.co_consts if type(it) is str)} - self.names
            self.names |= names
            self.add([space[name] for space in self.namespaces for name in names if name in space])
            self.add(self.open(frame.f_globals))

    def open(self, namespace: Any) -> list[object]:
        if id(namespace) in self.held:
            return []
        self.held[id(namespace)] = namespace, contents(namespace)
        self.namespaces.append(namespace)
        return [namespace[name] for name in self.names.intersection(namespace)]

    def add(self, roots: Iterable[object]) -> None:
        pending = list(roots)
        while pending and self.is_whole:
            value = pending.pop()
            kind = type(value)
            if kind in ATOMS or kind is CodeType or id(value) in self.held:
                continue
            self.is_whole = native_base(kind)[1] != HIDDEN and len(self.held) < self.MOST_OBJECTS
            named, held = attributes(value), parts(value)
            self.held[id(value)] = value, held
            if issubclass(kind, type):
                owner: Any = value
                pending += [] if is_native(owner) else [*self.open(named), *owner.__bases__]
            elif named is None:
                pending += [*(held or ()), kind]
            else:
                pending += [*(held or ())[: len(held or ()) - 2 * len(named)], *self.open(named), kind]

    def is_unchanged(self) -> bool:
        for value, before in self.held.values():
            now = contents(value)
            if before is None or now is None or (len(now) == len(before) and all(map(is_, now, before))):
                continue
            if not are_alike(now, before, self.MOST_OBJECTS)[0]:
                return False
        return self.is_whole


def contents(value: Any) -> list[Any] | None:
    return [*value, *value.values()] if type(value) is type(type.__dict__) else parts(value)
