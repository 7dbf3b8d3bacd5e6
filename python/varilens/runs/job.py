"""A model with the way in which it is called, and its journey to another process."""

import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from varilens.runs.design import Design, Rows
from varilens.runs.identity import is_users
from varilens.runs.outcome import Outcome, StudyError, outcomes, reason_for
from varilens.runs.program import Program

# Each row's outcome, or the one reason why a whole batch failed.
Reply = list[Outcome] | str
Form = Literal["array", "frame", "keywords"]


@dataclass
class Job:
    model: Callable[..., Any] | Program
    names: tuple[str, ...]
    whole: tuple[bool, ...]
    vectorized: bool
    form: Form
    knows_axes: bool = False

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
        if not self.vectorized:
            return [self._one(row, x) for row, x in zip(rows.tolist(), X, strict=True)]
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
                result = self.model.run(row, self._by_name(x))
            elif self.form == "keywords":
                result = self.model(**self._by_name(x))
            else:
                result = self.model(x.copy())
            return outcomes(result)[0]
        except (Exception, SystemExit) as error:
            return reason_for(error)

    def _by_name(self, x: NDArray[Any]) -> dict[str, Any]:
        cells = zip(self.names, x.tolist(), self.whole, strict=True)
        return {name: int(value) if whole else value for name, value, whole in cells}

    def _call_on_batch(self, X: NDArray[Any]) -> Any:
        assert not isinstance(self.model, Program)
        if self.form == "array":
            return self.model(X.copy())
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


def pack(job: Job) -> bytes:
    """Pickle a job, with the search path for whatever it imports.

    The model's own script or loose module travels by value where it can. Workers then need no copy of the
    file, and they run what is loaded here, even if the file has since been edited.
    """
    import cloudpickle

    module = sys.modules.get(getattr(getattr(job.model, "func", job.model), "__module__", None) or "")
    file = getattr(module, "__file__", None)
    content = None
    if module and file and is_users(module.__name__) and not Path(file).with_name("__init__.py").exists():
        registered = module.__name__ in cloudpickle.list_registry_pickle_by_value()
        cloudpickle.register_pickle_by_value(module)
        with suppress(Exception):  # it holds something that only importing can make, such as a C library
            content = cloudpickle.dumps(job)
        if not registered:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        content = content or cloudpickle.dumps(job)
    except Exception as error:
        raise ValueError(
            f"the model cannot be sent to another process ({error}): create that object inside the model, "
            "or run it in this process with executor=ThreadPoolExecutor(1)"
        ) from error
    return pickle.dumps(([str(Path(entry).absolute()) for entry in sys.path], content))


def unpack(packed: bytes) -> Job:
    path, content = pickle.loads(packed)
    sys.path += [entry for entry in path if entry not in sys.path]
    try:
        return pickle.loads(content)
    except (Exception, SystemExit) as error:
        raise StudyError(f"a worker cannot load the model: {reason_for(error)}") from None
