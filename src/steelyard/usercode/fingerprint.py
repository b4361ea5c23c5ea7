"""Identify a live function by all that it can reach: its code, closure, globals, classes and instance state."""

import asyncio
import dataclasses
import dis
import functools
import gc
import hashlib
import importlib.util
import inspect
import io
import re
import sys
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import PurePath
from typing import Any, ForwardRef, NamedTuple

from msgspec import Struct

from steelyard.core.identity import digest
from steelyard.usercode import struct_classes
from steelyard.usercode.project import is_project_file, is_project_module
from steelyard.usercode.versions import Versioned

_MOST_VALUES = 2_000_000
_ATOMS = (str, int, float, bool, complex, type(None), type(...), range)
_STATELESS = (type(threading.Lock()), type(threading.RLock()), threading.local, ThreadPoolExecutor)
"""Objects that say nothing about what a function will reply."""
_DESCRIPTORS = (types.MemberDescriptorType, types.GetSetDescriptorType)
_CACHE = type(functools.cache(len))
_LOCATIONS = frozenset({"__name__", "__qualname__", "__module__", "__package__", "__file__", "__cached__"})
_FIELD_TABLES = frozenset({"__dataclass_fields__", "__pydantic_fields__", "__attrs_attrs__"})
"""Where libraries keep the defaults and descriptions of a class's fields."""


class Fingerprint(NamedTuple):
    """The hash of a function, and what it could not take in."""

    hash: str
    unidentified: str | None = None
    """Such as "holds a socket". Trials of such a function are never reused."""
    needs_thread: bool = False
    """Whether it holds a thread or an event loop that is running, which a forked worker would not have."""
    modules: frozenset[str] = frozenset()
    """The modules of what it reaches."""


class _PlainStruct(Struct):
    """A Struct with the default options."""


class _TooLargeError(Exception):
    """A function reaches more values than are hashed."""


class _Known(NamedTuple):
    """A value that has been hashed. It is held, so that its id is not given to another."""

    value: object
    hash: str
    modules: frozenset[str]


class _Visit(NamedTuple):
    """A value that the current function's walk has reached, and how many came before it."""

    value: object
    number: int


class Fingerprinter:
    """Hashes functions. What several of them share is hashed once."""

    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}
        self._visited: dict[int, _Visit] = {}
        self._revisits = 0
        self._budget = 0
        self._opaque: list[str] = []
        self._threads = 0
        self._modules: set[str] = set()

    def fingerprint(self, function: Callable[..., Any]) -> Fingerprint:
        """The fingerprint of one function or other callable."""
        self._visited.clear()
        self._opaque.clear()
        self._threads = 0
        self._modules = set()
        self._budget = _MOST_VALUES
        try:
            found = self._hash(function)
        except (_TooLargeError, RecursionError):
            return Fingerprint(digest(_name(function)), "holds too much to hash")
        return Fingerprint(found, next(iter(self._opaque), None), self._threads > 0, frozenset(self._modules))

    def _hash(self, value: Any) -> str:
        self._budget -= 1
        if self._budget < 0:
            raise _TooLargeError
        if type(value) in _ATOMS:
            return repr(value)
        if known := self._known.get(id(value)):
            self._modules |= known.modules
            return known.hash
        if visited := self._visited.get(id(value)):
            self._revisits += 1
            return f"<value {visited.number}>"
        self._visited[id(value)] = _Visit(value, len(self._visited))
        before = self._progress()
        outer_modules = self._modules
        self._modules = _modules_of(value)
        found = digest([type(value).__qualname__, *map(self._hash, self._parts(value))])
        if before == self._progress():  # else it must be walked again for each function
            del self._visited[id(value)]
            self._known[id(value)] = _Known(value, found, frozenset(self._modules))
        outer_modules |= self._modules
        self._modules = outer_modules
        return found

    def _progress(self) -> tuple[int, int, int]:
        """Counts of what makes a hash depend on the walk that led to it."""
        return self._revisits, len(self._opaque), self._threads

    def _parts(self, value: Any) -> Iterable[Any]:
        """The values that make up a value."""
        if type(value) in (list, tuple):
            return value  # type: ignore[no-any-return]
        if type(value) in (dict, types.MappingProxyType):
            return [part for item in list(value.items()) for part in item]
        if type(value) in (set, frozenset):
            return sorted(map(self._hash, value))
        if isinstance(value, bytes | bytearray):
            return [hashlib.sha256(value).hexdigest()]
        if isinstance(value, Versioned):
            return [value.version, _name(value.function), _own_code(value.function)]
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, types.FunctionType):
            if search := _search_by_name(value.__code__):
                self._opaque.append(search)
            return _function_parts(value)
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, types.ModuleType):
            return _attributes(value) if is_project_module(value.__name__) else [value.__name__]
        if isinstance(value, type):
            return _class_parts(value)
        if isinstance(value, types.UnionType):
            return value.__args__
        if isinstance(value, ForwardRef):
            return [value.__forward_arg__]
        return self._object_parts(value)

    def _object_parts(self, value: Any) -> Iterable[Any]:
        if isinstance(value, (*_STATELESS, *_DESCRIPTORS)):
            return []
        if isinstance(value, threading.Thread | asyncio.AbstractEventLoop):
            self._threads += _is_running_elsewhere(value)
            return []
        if isinstance(value, PurePath | re.Pattern):
            return [repr(value)]
        if isinstance(value, io.IOBase) and value.writable():
            return []
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, _CACHE):
            return [value.__wrapped__, *_cached_values(value)]
        if type(value).__module__ == "functools" and hasattr(value, "__wrapped__"):
            return [value.__wrapped__, getattr(value, "args", None), getattr(value, "keywords", None)]
        try:
            reduced = value.__reduce_ex__(4)  # what pickle would store of it
        except Exception:
            self._opaque.append(f"holds a {type(value).__qualname__}")
            return [type(value), getattr(value, "__dict__", None)]
        if isinstance(reduced, str):
            return [reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _modules_of(value: object) -> set[str]:
    """The module that a value is or comes from, and those that a user's function imports in its body."""
    names: list[object] = [type(value).__module__]
    if isinstance(value, types.ModuleType):
        names.append(vars(value).get("__name__"))
    elif isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
        names.append(getattr(value, "__module__", None))
    if isinstance(value, types.FunctionType) and is_project_file(value.__code__.co_filename):
        names += _import_names(value.__code__)
    return {name for name in names if isinstance(name, str) and name != "builtins"}


def _search_by_name(code: types.CodeType) -> str | None:
    """How a user's code reaches values that its text does not name, if it does."""
    if not is_project_file(code.co_filename):
        return None
    if {"sys", "modules"}.issubset(code.co_names):
        return "looks modules up in sys.modules"
    if "globals" in _global_names(code):
        return "looks names up in globals()"
    return None


def _is_running_elsewhere(value: threading.Thread | asyncio.AbstractEventLoop) -> bool:
    if isinstance(value, threading.Thread):
        return value.is_alive() and value is not threading.current_thread()
    return value.is_running()


def _cached_values(cache: Any) -> list[Any]:
    """The arguments and results in a user's `functools.cache`. A worker gets them without reading their sources."""
    if not cache.cache_info().currsize or not is_project_module(getattr(cache, "__module__", None)):
        return []
    # Only the garbage collector can look inside. A bounded cache shows it each entry, and also a table of links.
    return [held for held in gc.get_referents(cache) if held is not vars(cache) and not _is_link_table(held)]


def _is_link_table(value: object) -> bool:
    return type(value) is dict and type(next(iter(value.values()), None)).__name__ == "_lru_list_elem"


def _name(function: object) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)


def _own_code(function: object) -> types.CodeType | None:
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


def _function_parts(function: types.FunctionType) -> Iterator[Any]:
    """An installed function counts by its name, and by what it closes over, which may be the user's."""
    code = function.__code__
    yield function.__qualname__
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not assigned yet
            yield None
    if not is_project_file(code.co_filename):
        yield function.__module__
        return
    yield from (code, function.__defaults__, function.__kwdefaults__, function.__dict__)
    yield from (function.__doc__, _annotations(function))
    for name in _global_names(code):
        if name in function.__globals__ and not _is_bookkeeping(name, function.__globals__[name]):
            yield from (name, function.__globals__[name])
    yield from _imported_modules(function)


def _imported_modules(function: types.FunctionType) -> Iterator[types.ModuleType]:
    """The user's modules that a function imports in its body. One not imported yet is seen when a call opens it."""
    for written in _import_names(function.__code__) + _names_for_importlib(function.__code__):
        try:
            name = importlib.util.resolve_name(written, function.__globals__.get("__package__"))
        except ImportError:
            continue
        if name in sys.modules and is_project_module(name):
            yield sys.modules[name]


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of some code, and of the code inside it."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


@functools.lru_cache(maxsize=4096)
def _global_names(code: types.CodeType) -> list[str]:
    names = [step.argval for step in _instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    return list(dict.fromkeys(names))


@functools.lru_cache(maxsize=4096)
def _import_names(code: types.CodeType) -> list[str]:
    """The modules that some code's import statements give it, with the leading dots of relative ones."""
    names = []
    steps = list(_instructions(code))
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            names.append("." * level.argval + step.argval)
            if members.argval is None:  # `import a.b` gives `a`
                names.append(step.argval.partition(".")[0])
    return list(dict.fromkeys(names))


def _names_for_importlib(code: types.CodeType) -> list[str]:
    """The literals that may name a module, in code that imports by name."""
    if {"import_module", "__import__"}.isdisjoint(code.co_names):
        return []
    return [constant for constant in code.co_consts if isinstance(constant, str) and constant != "__main__"]


def _class_parts(kind: type) -> list[Any]:
    if not is_project_module(kind.__module__):
        return [kind.__module__, kind.__qualname__]
    parts = [kind.__name__, kind.__bases__, _annotations(kind), *_attributes(kind)]
    if struct_classes.is_struct_class(kind):
        parts += [field for field in struct_classes.fields(kind).items() if field[1]]
        usual = struct_classes.options(_PlainStruct)
        parts += [(name, value) for name, value in struct_classes.options(kind).items() if value != usual[name]]
    return parts


def _annotations(holder: Callable[..., Any]) -> dict[str, Any]:
    """Types count, since the schema that a model is given is often made from them."""
    with suppress(NameError, ValueError):
        return inspect.get_annotations(holder)
    return {}


def _attributes(holder: object) -> list[Any]:
    """The names and values in a class or module, without Python's own bookkeeping."""
    attributes = dict(vars(holder))
    if _has_generated_docstring(holder):
        attributes.pop("__doc__", None)
    parts: list[Any] = []
    for name, value in sorted(attributes.items()):
        if not _is_bookkeeping(name, value):
            parts += [name, value]
    return parts


def _has_generated_docstring(holder: object) -> bool:
    """A dataclass without a docstring gets its signature as one, which may hold memory addresses."""
    if not (isinstance(holder, type) and dataclasses.is_dataclass(holder)):
        return False
    return str(holder.__doc__).startswith(f"{holder.__name__}(")


def _is_bookkeeping(name: str, value: object) -> bool:
    """Of the special names, only methods, texts such as `__doc__`, and tables of fields say what the user wrote."""
    if name in _LOCATIONS or name.startswith(("_abc_", "@")):
        return True
    is_special = name.startswith("__") and name.endswith("__")
    return is_special and name not in _FIELD_TABLES and not isinstance(value, types.FunctionType | str)
