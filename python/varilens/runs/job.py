"""A model, with the way in which it is called."""

import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from varilens.inputs.columns import find_name
from varilens.runs.design import Design, Rows
from varilens.runs.noise import Generators
from varilens.runs.outcome import Outcome, Reply, outcome, outcomes, reason_for
from varilens.runs.program import Program

BATCH_SECONDS = 0.1
Form = Literal["array", "frame", "keywords"]


class _Named(np.ndarray):
    """A row, or rows, in which ``x["load"]`` works as well as ``x[0]``. What is computed from it is plain."""

    names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return np.asarray(self).T[find_name(key, self.names, "input")]
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


@dataclass
class Job:
    model: Callable[..., Any] | Program
    names: tuple[str, ...]
    whole: tuple[bool, ...]
    vectorized: bool
    form: Form
    knows_axes: bool = False
    generators: Generators | None = None  # in a worker, if the model may draw random numbers

    @classmethod
    def of(cls, model: Any, design: Design, vectorized: bool, plain: Form = "array") -> Self:
        """Named inputs go by keyword if the model's signature takes them, and otherwise as ``plain``."""
        if not callable(model) and not isinstance(model, Program):
            raise ValueError(f"the model must be a function or another callable, not {model!r}")
        if isinstance(model, Program):
            if vectorized:
                raise ValueError("a program takes one row at a time, so it cannot be vectorised")
            model.require_inputs(design.names)
        elif design.names and _takes(model, **dict.fromkeys(design.names)):
            plain = "keywords"
        elif _takes(model, None) is False:
            named = f", or else the inputs by name ({', '.join(design.names)})" if design.names else ""
            raise ValueError(
                f"the model must take a row as its one argument{named}, but it takes "
                f"{inspect.signature(model)}"
            )
        return cls(model, design.names, design.whole, vectorized, plain)

    def evaluate(self, rows: Rows, X: NDArray[Any]) -> Reply:
        reply = self._all(X) if self.vectorized else self._each(rows, X)
        return self.generators.marked(reply) if self.generators else reply

    def _each(self, rows: Rows, X: NDArray[Any]) -> Reply:
        reply: list[Outcome] = []
        end = time.monotonic() + BATCH_SECONDS  # the rest may be done sooner by others
        for row, x in zip(rows.tolist(), X, strict=True):
            reply.append(self._one(row, x))
            if time.monotonic() > end:
                break
        return reply

    def _all(self, X: NDArray[Any]) -> Reply:
        try:
            result = self._call_on_batch(X)
            if not self.knows_axes and np.shape(result)[:2] == (len(X), len(X)) and len(X) > 1:
                # A square result would hide that rows and outputs are swapped.
                other = np.arange(2 + (len(X) == 2)) % len(X)
                outcomes(self._call_on_batch(X[other]), len(other))
            self.knows_axes |= len(X) > 1
            return outcomes(result, len(X))
        except (Exception, SystemExit) as error:
            return reason_for(error)

    def _one(self, row: int, x: NDArray[Any]) -> Outcome:
        try:
            if isinstance(self.model, Program):
                return outcome(self.model.run(row, self._by_name(x)))
            if self.form == "keywords":
                return outcome(self.model(**self._by_name(x)))
            return outcome(self.model(self._copy(x)))
        except (Exception, SystemExit) as error:
            return reason_for(error)

    def _copy(self, values: NDArray[Any]) -> NDArray[Any]:
        if not self.names:
            return values.copy()
        named = values.copy().view(_Named)
        named.names = self.names
        return named

    def _by_name(self, x: NDArray[Any]) -> dict[str, Any]:
        cells = zip(self.names, x.tolist(), self.whole, strict=True)
        return {name: int(value) if whole else value for name, value, whole in cells}

    def _call_on_batch(self, X: NDArray[Any]) -> Any:
        assert not isinstance(self.model, Program)
        if self.form == "array":
            return self.model(self._copy(X))
        columns = {
            name: np.array(column.tolist(), int if whole else None)
            for name, column, whole in zip(self.names, X.T, self.whole, strict=True)
        }
        if self.form == "keywords":
            return self.model(**columns)
        import pandas as pd

        return self.model(pd.DataFrame(columns))


def _takes(model: Any, /, *arguments: Any, **keywords: Any) -> bool | None:
    """Whether such a call fits the signature, or None if that does not tell."""
    try:
        signature = inspect.signature(model)
    except (TypeError, ValueError):
        return None
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    if kinds == {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}:  # a wrapper
        return None
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        return False
    return True
