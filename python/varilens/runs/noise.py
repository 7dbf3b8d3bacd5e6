"""Gives each run its own random numbers, because every copy of a model's generator would draw the same."""

import gc
import hashlib
import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.random import BitGenerator, Generator, RandomState

from varilens.runs.bytecode import globals_used
from varilens.runs.outcome import StudyError
from varilens.runs.sources import is_users, is_wrapper

GENERATORS = (Generator, RandomState, random.Random)
_CACHES = (cached_property, type(cache(abs)))  # what they draw is drawn once, and must be alike everywhere


def draw_seed(model: Any) -> bytes | None:
    """A draw from the model's generators, if it has any: their seeds decide the runs, and calls differ."""
    draws = [
        each.random_raw() if isinstance(each, BitGenerator) else each.random() for each in _survey(model)[0]
    ]
    return repr(draws).encode() if draws else None


def unseed_globals() -> None:
    """For draws that no walk can see, in a process that was forked or has imported a seed."""
    np.random.seed()  # noqa: NPY002
    random.seed()


class Streams:
    """A worker's copies of the generators."""

    def __init__(self, model: Any, seed: bytes) -> None:
        self._model, self._seed = model, seed
        self._generators, self._size = _survey(model)
        self._first_runs: list[tuple[bool, bool]] = []  # whether each drew, and whether the model grew

    @contextmanager
    def of_run(self, row: int, x: Any) -> Iterator[None]:
        """Seed them by the run alone, whichever worker makes it."""
        for k, generator in enumerate(self._generators):
            _reseed(generator, hashlib.sha256(self._seed + repr((k, row, x.tolist())).encode()).digest())
        if len(self._first_runs) >= 2:
            yield
            return
        states, size = self._states(), self._size
        yield
        self._size = _survey(self._model)[1]
        self._first_runs.append((self._states() != states, self._size > size))
        if self._first_runs == [(True, True), (False, False)]:
            raise StudyError(
                "the model draws random numbers in its first run and keeps them, so each worker would have "
                "another model. Draw them before the runs, or from a generator that is created for them"
            )

    def _states(self) -> bytes:
        return pickle.dumps(self._generators)


def _reseed(generator: Any, seed: bytes) -> None:
    words = np.frombuffer(seed, "<u4")
    if hasattr(generator, "seed"):
        generator.seed(words if isinstance(generator, RandomState) else seed)
    else:
        generator.__setstate__(type(generator)(words).__getstate__())  # with the seed of what it spawns


def _survey(model: Any) -> tuple[list[Any], int]:
    """The generators that a model can reach, and how many values it holds."""
    generators, size, seen = [], 0, {}
    waiting = [model.__wrapped__ if isinstance(model, _CACHES[1]) else model]
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if _is_source(value):
            generators.append(value)
        else:
            held = [part for part in _held(value) if part is not None]
            size += len(held)
            waiting += filter(gc.is_tracked, held)
    return generators, size


def _is_source(value: Any) -> bool:
    """A Generator only wraps its source, and so does a RandomState other than the classic one."""
    kind = type(value)  # isinstance would wake proxies
    if issubclass(kind, RandomState):
        return value.get_state(legacy=False)["bit_generator"] == "MT19937"
    return issubclass(kind, BitGenerator | random.Random) and kind is not random.SystemRandom


def _held(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, _CACHES):
        return []
    if not issubclass(kind, FunctionType | type | ModuleType):
        return [value.__wrapped__] if is_wrapper(value) else [kind, *gc.get_referents(value)]
    home = value.__name__ if isinstance(value, ModuleType) else value.__module__
    parts: list[Any] = [value.__closure__, value.__defaults__] if isinstance(value, FunctionType) else []
    if not is_users(home):  # too large to walk
        scope = getattr(sys.modules[home], "__dict__", {})
        return parts + [part for part in list(scope.values()) if type(part) in GENERATORS]
    parts += [part for name, part in vars(value).items() if name not in ("__builtins__", "__loader__")]
    if isinstance(value, FunctionType):
        parts += [value.__kwdefaults__, *globals_used(value, within=lambda module: True)]
    return [*parts, *value.__bases__] if isinstance(value, type) else parts
