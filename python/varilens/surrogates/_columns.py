"""Turns arrays and data frames into finite float matrices.

Some messages carry the phrases that scikit-learn's estimator checks look for.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from varilens._checks import FloatArray, real_array, require_finite

if TYPE_CHECKING:
    from varilens.inputs import Inputs

_FLOAT = np.dtype(np.float64)
_FEW_VALUES = 128


class NotNumericError(ValueError, TypeError):
    """A table holds something other than numbers. scikit-learn expects that to be a TypeError."""


def column_names(table: Any) -> list[str] | None:
    """The names of a data frame's columns, or of a series. Numbered columns have none."""
    labels = list(table.columns) if hasattr(table, "columns") else [getattr(table, "name", None)]
    return [str(label) for label in labels] if any(isinstance(label, str) for label in labels) else None


def has_categories(inputs: "Inputs | None") -> bool:
    return inputs is not None and any(marginal.categories is not None for marginal in inputs.marginals)


def is_ready(X: Any, columns: int) -> bool:
    """Whether X is already a finite float matrix, and so small that the full checks would dominate."""
    return (
        type(X) is np.ndarray
        and X.dtype is _FLOAT
        and X.ndim == 2
        and X.shape[1] == columns
        and X.size <= _FEW_VALUES
        and math.isfinite(sum(X.ravel().tolist()))
    )


def select(frame: Any, names: Sequence[str], label: str) -> Any:
    """The columns of a data frame that have these names, in their order."""
    present = [str(column) for column in frame.columns]
    counts = Counter(present)
    if missing := [name for name in names if not counts[name]]:
        raise ValueError(f"{label} has no column {missing[0]!r}; its columns are {', '.join(present)}")
    if repeated := [name for name in names if counts[name] > 1]:
        raise ValueError(f"{label} has {counts[repeated[0]]} columns named {repeated[0]!r}")
    if present == list(names):
        return frame
    labels = dict(zip(present, frame.columns, strict=True))
    return frame[[labels[name] for name in names]]


def _numbers(table: Any, label: str) -> FloatArray:
    if hasattr(table, "tocsr"):
        raise ValueError(f"{label} is a sparse matrix; convert it with toarray()")
    try:
        return real_array(table, label)
    except ValueError as error:
        hint = ". Complex data not supported" if "complex" in str(error) else ""
        raise NotNumericError(f"{error}{hint}") from None


def input_matrix(X: Any, names: Sequence[str] | None, inputs: "Inputs | None") -> FloatArray:
    """X with the columns of a data frame matched to ``names``, and categories as their codes."""
    if names is not None and hasattr(X, "columns") and column_names(X):
        X = select(X, names, "X")
    if inputs is not None and has_categories(inputs):
        X = inputs.encode(X)
    matrix = _numbers(X, "X")
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have a row for each sample and a column for each input, but its shape is {matrix.shape}."
            " Reshape your data with X.reshape(1, -1) for one sample, or X.reshape(-1, 1) for one input"
        )
    if matrix.shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    require_finite(matrix, "X")
    return matrix


def output_array(Y: Any, rows: int) -> FloatArray:
    """Y as a vector or a matrix, with as many rows as X."""
    if Y is None:
        raise ValueError("a surrogate requires y to be passed, but the target y is None")
    array = _numbers(Y, "Y")
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"Y must have shape (samples,) or (samples, outputs), not {array.shape}")
    if len(array) != rows:
        raise ValueError(f"X has {rows:,} rows, but Y has {len(array):,}")
    require_finite(array, "Y")
    return array
