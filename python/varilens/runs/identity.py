"""A fingerprint of a model, which tells whether a store's runs are its own.

It covers the user's code and all the values that the code can reach, but neither comments nor line numbers.
An installed package counts as a whole. The digests of plain data are part of the store's format.
"""

import ctypes
import dis
import hashlib
import importlib.util
import random
import sys
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from varilens.runs.sources import file_digest, is_installed, is_users, release, users_modules

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)  # their state differs every time
_CLASS_TRIVIA = {
    *("__doc__", "__module__", "__firstlineno__", "__slotnames__", "__dataclass_fields__"),
    *("__dict__", "__weakref__"),
}
_PADDING = ("NOP", "EXTENDED_ARG", "PUSH_NULL")


def fingerprint(*parts: Any) -> str:
    try:
        return _Walk(_compiled()).digest(parts).hex()
    except RecursionError:
        raise ValueError("the model's data is nested too deeply for a store to recognise it") from None


def _compiled() -> dict[int, str]:
    """The file of each function or class in the user's compiled modules, by its id."""
    return {
        id(value): file
        for name, file in users_modules().items()
        if not file.endswith(".py")
        for value in vars(sys.modules[name]).values()
        if callable(value)
    }


def _library(file: str) -> Any:
    """Compiled code has only its file to show."""
    return file_digest(Path(file)) if Path(file).is_file() else Path(file).name


class _Walk:
    def __init__(self, compiled: dict[int, str]) -> None:
        self._compiled = compiled
        self._known: dict[int, tuple[bytes, Any]] = {}  # holds each value, so that its id is not used again

    def digest(self, value: Any) -> bytes:
        if value is None or type(value) in (bool, int, float, complex, str):
            return f"{value!r},".encode()
        if id(value) not in self._known:
            self._known[id(value)] = b"cycle", value
            hasher = hashlib.sha256(type(value).__name__.encode())
            if isinstance(value, bytes | bytearray):
                hasher.update(value)
            else:
                for part in self._parts(value):
                    hasher.update(self.digest(part))
            self._known[id(value)] = hasher.digest(), value
        return self._known[id(value)][0]

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return [part for pair in value.items() for part in pair]
        if isinstance(value, set | frozenset):
            return sorted(_Walk(self._compiled).digest(item) for item in value)
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, ModuleType):
            if not is_users(value.__name__):
                return value.__name__, release(value.__name__)
            return [{name: part for name, part in sorted(vars(value).items()) if not name.startswith("__")}]
        if id(value) in self._compiled:
            return _library(self._compiled[id(value)]), getattr(value, "__name__", None)
        if isinstance(value, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            return getattr(value, "__name__", None), value._objects
        if isinstance(value, ctypes.CDLL):
            return [_library(str(value._name))]
        if isinstance(value, CodeType):
            return value.co_varnames, value.co_argcount, *_instructions(value)
        if isinstance(value, FunctionType):
            return _function_parts(value)
        if isinstance(value, type):
            if not is_users(value.__module__):
                return value.__qualname__, release(value.__module__)
            return value.__bases__, {
                key: part for key, part in sorted(vars(value).items()) if key not in _CLASS_TRIVIA
            }
        return _object_parts(value)


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in _PADDING]


def _instructions(code: CodeType) -> Iterator[Any]:
    """Constants go by value and jumps by instruction, because a docstring or a line break shifts both."""
    steps = _steps(code)
    offsets = [step.offset for step in steps]
    for step in steps:
        yield step.opname.replace("LOAD_METHOD", "LOAD_ATTR")  # a script and a notebook differ in this
        if step.opcode in dis.hasconst:
            yield code.co_consts[step.arg or 0]
        else:
            yield bisect_left(offsets, step.argval) if step.opcode in dis.hasjrel else step.argval


def _nested_steps(code: CodeType) -> list[dis.Instruction]:
    inner = [_nested_steps(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return [step for steps in (_steps(code), *inner) for step in steps]


def _function_parts(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    scope, module = function.__globals__, function.__globals__.get("__name__")
    if not is_users(module):
        yield from (str(module).partition(".")[0], function.__qualname__, release(str(module)))
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    steps = _nested_steps(function.__code__)
    for k, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield _narrowed(scope.get(step.argval), steps[k + 1 : k + 9])
            if step.argval in ("globals", "eval", "exec") and module != "__main__":
                yield sys.modules.get(str(module))
    yield from _imports(steps, scope.get("__package__"), set())


def _narrowed(value: Any, following: list[dis.Instruction]) -> Any:
    """Of ``helpers.f``, only f counts. A module that is handed on counts with all that it holds."""
    for step in takewhile(lambda step: step.opname in ("LOAD_ATTR", "LOAD_METHOD"), following):
        if not (isinstance(value, ModuleType) and is_users(value.__name__)):
            break
        value = vars(value).get(step.argval, value)
    return value


def _imports(steps: list[dis.Instruction], package: str | None, seen: set[str]) -> Iterator[Any]:
    """What a function imports for itself may not be loaded here, so the files stand for it."""
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname != "IMPORT_NAME":
            continue
        for member in members.argval or [""]:
            with suppress(ImportError, ValueError, SyntaxError):
                module = importlib.util.resolve_name("." * level.argval + step.argval, package)
                for spec in _specs(f"{module}.{member}"):
                    if spec.name not in seen:
                        seen.add(spec.name)
                        yield from _module_file(spec, seen)


def _specs(path: str) -> Iterator[ModuleSpec]:
    """The modules along a dotted path, found without running any. An installed one ends the path."""
    first, *others = path.split(".")
    spec = importlib.util.find_spec(first)
    while spec:
        yield spec
        if not others or not spec.submodule_search_locations or is_installed(spec.origin or ""):
            return
        name = f"{spec.name}.{others.pop(0)}"
        # Found by its last part alone, because the full name would need its parent to be loaded.
        if spec := PathFinder.find_spec(name.rpartition(".")[2], list(spec.submodule_search_locations)):
            spec.name = name


def _module_file(spec: ModuleSpec, seen: set[str]) -> Iterator[Any]:
    file = str(spec.origin)
    if is_installed(file):
        yield release(spec.name)
    elif file.endswith(".py"):
        code = compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)
        yield code
        yield from _imports(_nested_steps(code), spec.parent, seen)
    elif spec.has_location:
        yield _library(file)


def _object_parts(value: Any) -> Any:
    """What pickling would keep, without caches."""
    kind = type(value)
    if isinstance(value, _GENERATORS):
        return ()
    if kind.__module__.startswith("scipy.sparse") and hasattr(kind, "tocoo"):  # a solve sorts and flags it
        entries = value.tocoo(copy=True)
        entries.sum_duplicates()
        return entries.shape, entries.data, np.array(entries.coords, np.int64)
    if isinstance(value, property | cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if hasattr(value, "__self__") and hasattr(value, "__func__"):
        return value.__self__, value.__func__
    if "__wrapped__" in getattr(value, "__dict__", ()) and not is_users(kind.__module__):
        return [value.__wrapped__]  # compiled or cached, as by Numba or lru_cache
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock, a file, a handle into C
        return [getattr(value, "__name__", None)]
    if isinstance(reduced, str):
        return [reduced]
    parts = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
    if len(parts) > 1 and isinstance(state := parts[1], Mapping):
        cached = {key for key in state if isinstance(getattr(kind, str(key), None), cached_property)}
        parts[1] = {key: part for key, part in state.items() if key not in cached}
    return kind, *parts
