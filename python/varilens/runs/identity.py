"""A fingerprint of a model, which tells whether a store's runs are its own.

It covers the user's code and all the values that the code can reach, but neither comments nor line numbers.
An installed package counts by name and version.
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
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

_STABLE = {"varilens", "numpy", "scipy", "pandas", *sys.stdlib_module_names}  # a new release is no new model
_INSTALLED = (f"{Path(dis.__file__).parent}/", f"{Path(__file__).parents[1]}/")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)  # their state differs every time
_CLASS_TRIVIA = {"__doc__", "__module__", "__firstlineno__", "__slotnames__", "__dataclass_fields__"}


def fingerprint(*parts: Any) -> str:
    try:
        return _Walk().digest(parts).hex()
    except RecursionError:
        raise ValueError("the model's data is nested too deeply for a store to recognise it") from None


def file_digest(path: Path) -> Any:
    """Of a file's content, or of every file in a folder."""
    if path.is_dir():
        return {each.name: file_digest(each) for each in sorted(path.iterdir()) if each.name != "__pycache__"}
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_users(module: str | None) -> bool:
    """Whether a module is the user's own, and not installed."""
    loaded = sys.modules.get(module or "")
    file = getattr(loaded, "__file__", None)
    if module == "__main__" or loaded is None:
        return True
    if file is None:  # built in, or a folder of modules
        return str(module).partition(".")[0] not in _STABLE
    return not _is_installed(file)


def _is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED) or "site-packages" in file or "dist-packages" in file


def _release(module: str) -> Any:
    package = module.partition(".")[0]
    return None if package in _STABLE else str(getattr(sys.modules.get(package), "__version__", ""))


def _library(file: str) -> Any:
    """Compiled code has only its file to show."""
    return file_digest(Path(file)) if not file.endswith(".py") and Path(file).is_file() else None


class _Walk:
    def __init__(self) -> None:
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
            return sorted(_Walk().digest(item) for item in value)
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, ModuleType):
            if not is_users(value.__name__):
                return value.__name__, _release(value.__name__)
            return [_library(str(getattr(value, "__file__", "")))]
        if isinstance(value, ctypes.CDLL):
            return [_library(str(value._name))]
        if isinstance(value, CodeType):
            return value.co_varnames, value.co_argcount, *_instructions(value)
        if isinstance(value, FunctionType):
            return _function_parts(value)
        if isinstance(value, type):
            if not is_users(value.__module__):
                return value.__qualname__, _release(value.__module__)
            return value.__bases__, {
                key: part for key, part in vars(value).items() if key not in _CLASS_TRIVIA
            }
        return _object_parts(value)


def _instructions(code: CodeType) -> Iterator[Any]:
    """Constants go by value and jumps by instruction, because a docstring or a line break shifts both."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    for step in steps:
        yield step.opname
        if step.opcode in dis.hasconst:
            yield code.co_consts[step.arg or 0]
        else:
            yield bisect_left(offsets, step.argval) if step.opcode in dis.hasjrel else step.argval


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    reached = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            reached.append(cell.cell_contents)
    module = function.__globals__.get("__name__")
    if not is_users(module):
        yield from (str(module).partition(".")[0], function.__qualname__, _release(str(module)), reached)
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    steps = list(_steps(function.__code__))
    names = list(dict.fromkeys(step.argval for step in steps if step.opcode in dis.hasname))
    used = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    reached += [function.__globals__.get(name) for name in dict.fromkeys(used)]
    opened = set()
    for value in reached:  # grows by the attributes that the code may read from the user's modules
        yield value
        if isinstance(value, ModuleType) and is_users(value.__name__) and value not in opened:
            opened.add(value)
            reached += [vars(value).get(name) for name in names]
    yield [_imported_source(step.argval) for step in steps if step.opname == "IMPORT_NAME"]


def _imported_source(module: str) -> Any:
    """A module that a function imports for itself may not be loaded here, so its file stands for it."""
    try:
        origin = getattr(importlib.util.find_spec(module), "origin", None)
    except (ImportError, ValueError):
        return None
    return (
        file_digest(Path(origin)) if origin and not _is_installed(origin) and Path(origin).is_file() else None
    )


def _object_parts(value: Any) -> Any:
    """What pickling would keep, without caches."""
    kind = type(value)
    if isinstance(value, _GENERATORS):
        return ()
    if isinstance(value, property | cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if hasattr(value, "__self__") and hasattr(value, "__func__"):
        return value.__self__, value.__func__
    if "__wrapped__" in getattr(value, "__dict__", ()):  # compiled or cached, as by Numba or lru_cache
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
