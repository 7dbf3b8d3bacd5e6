"""A fingerprint of a model, which tells whether a store's runs are its own.

It covers the user's code and all the values that the code can reach, but neither comments nor line numbers.
An installed package counts as a whole. The digests of plain data are part of the store's format.
"""

import ctypes
import hashlib
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from varilens.runs.bytecode import globals_used, imports_used, instructions
from varilens.runs.sources import is_users, is_wrapper, library, release, users_modules

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_CLASS_TRIVIA = {
    *("__doc__", "__module__", "__firstlineno__", "__slotnames__", "__dataclass_fields__"),
    *("__dict__", "__weakref__"),
}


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


class _Walk:
    """A value's digest is the hash of its type's name and of the digests of its parts."""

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
            return library(self._compiled[id(value)]), getattr(value, "__name__", None)
        if isinstance(value, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            return getattr(value, "__name__", None), value._objects
        if isinstance(value, ctypes.CDLL):
            return [library(str(value._name))]
        if isinstance(value, CodeType):
            return value.co_varnames, value.co_argcount, *instructions(value)
        if isinstance(value, FunctionType):
            return _function_parts(value)
        if isinstance(value, type):
            if not is_users(value.__module__):
                return value.__qualname__, release(value.__module__)
            return value.__bases__, {
                key: part for key, part in sorted(vars(value).items()) if key not in _CLASS_TRIVIA
            }
        return _object_parts(value)


class _Search(_Walk):
    def generators(self, model: Any) -> list[Any]:
        with suppress(Exception):  # a model needs no fingerprint to be run
            self.digest(model)
        return [value for _, value in self._known.values() if isinstance(value, _GENERATORS)]

    def _parts(self, value: Any) -> Any:
        return () if type(value) is np.ndarray else super()._parts(value)


def held_generators(model: Any) -> list[Any]:
    """The random generators among the values that a fingerprint covers."""
    return _Search({}).generators(model)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    module = function.__globals__.get("__name__")
    if is_users(module):
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
        yield from globals_used(function)
        yield from imports_used(function)
    else:
        yield from (str(module).partition(".")[0], function.__qualname__, release(str(module)))


def _object_parts(value: Any) -> Any:
    """What pickling would keep, without caches."""
    kind = type(value)
    if isinstance(value, _GENERATORS):  # their state differs every time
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
    if is_wrapper(value):
        return [value.__wrapped__]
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
