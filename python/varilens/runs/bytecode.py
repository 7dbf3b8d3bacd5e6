"""What a function's code does, and the globals and the files that it refers to."""

import dis
import importlib.util
import sys
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from varilens.runs.sources import is_installed, is_users, library, release

_PADDING = ("NOP", "EXTENDED_ARG", "PUSH_NULL")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_LONGEST_PATH = 8  # of attributes after a module


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in _PADDING]


def instructions(code: CodeType) -> Iterator[Any]:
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


def globals_used(function: FunctionType) -> Iterator[Any]:
    """The values of its globals. Of ``helpers.f`` only f counts; a module that is handed on counts whole."""
    scope, steps = function.__globals__, _nested_steps(function.__code__)
    for k, step in enumerate(steps):
        if step.opname not in ("LOAD_GLOBAL", "LOAD_NAME"):
            continue
        value = scope.get(step.argval)
        for attribute in takewhile(
            lambda each: each.opname in _ATTRIBUTES, steps[k + 1 : k + 1 + _LONGEST_PATH]
        ):
            if isinstance(value, ModuleType) and is_users(value.__name__):
                value = vars(value).get(attribute.argval, value)
        yield value
        if step.argval in ("globals", "eval", "exec") and scope.get("__name__") != "__main__":
            yield sys.modules.get(str(scope.get("__name__")))


def imports_used(function: FunctionType) -> Iterator[Any]:
    """What a function imports for itself may not be loaded here, so the files stand for it."""
    return _imports(_nested_steps(function.__code__), function.__globals__.get("__package__"), set())


def _imports(steps: list[dis.Instruction], package: str | None, seen: set[str]) -> Iterator[Any]:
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
        yield library(file)
