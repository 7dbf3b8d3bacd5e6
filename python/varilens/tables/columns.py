"""A table as NumPy columns by name. pandas takes longer to import than a small command takes to run."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]  # a missing number is NaN; text is an array of objects, in which it is None
Columns = dict[Any, Column]  # without a header, the names are 0, 1, 2...

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def is_text(column: Column) -> bool:
    return column.dtype.kind == "O"


def is_empty(column: Column) -> NDArray[np.bool_]:
    return where(column, lambda cell: cell is None) if is_text(column) else column != column


def where(column: Column, test: Callable[[Any], object]) -> NDArray[np.bool_]:
    """The rows whose text passes a test, which sees each distinct cell once."""
    passed = set(filter(test, set(column)))
    return np.fromiter(map(passed.__contains__, column), bool) if passed else np.zeros(len(column), bool)


def as_column(values: Any) -> Column:
    """A pandas series as a column. An array is one already."""
    if isinstance(values, np.ndarray):
        return values
    if values.dtype.kind in "mM":
        return values.to_numpy(values.dtype.base)  # without its time zone
    column = np.asarray(values)
    return values.astype(object).to_numpy(na_value=None) if is_text(column) else column
