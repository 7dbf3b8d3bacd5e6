"""Decides which columns of a table are inputs and which are outputs."""

import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from varilens._names import numbered_inputs, numbered_outputs
from varilens.inputs import Inputs, column_names, find_name
from varilens.tables.columns import Column, Columns, as_column, is_empty, is_text
from varilens.tables.tidying import settled

MAX_UNLABELLED = 0.1  # the share of empty cells in a text column that still count as missing


def split_runs(
    table: Columns,
    outputs: Columns | None,
    targets: Sequence[str],
    ignored: Sequence[str],
    inputs: Inputs | None,
) -> tuple[Columns, Columns]:
    """X and Y, from one table or from separate ones. Columns without a header become x1... and y1..."""
    headed = _is_headed(table)
    joined = headed and outputs is not None and _is_headed(outputs)  # so equal names mean equal columns
    source = table = _named(table, numbered_inputs(len(table)))
    if outputs is not None:
        source = _named(outputs, numbered_outputs([len(outputs)] if len(outputs) > 1 else []))
    elif not targets:
        raise ValueError(f"name the output with --target; the columns are {', '.join(table)}")
    if _rows(source) != _rows(table):
        raise ValueError(f"the inputs have {_rows(table):,} rows, but the outputs have {_rows(source):,}")
    left_out = _matching(ignored, list(table | source))
    # A second file may repeat columns of the first, such as the number of the run.
    shared = [name for name in source if joined and name in table]
    for name in shared:
        _require_same_order(name, table[name], source[name])
    wanted = _matching(targets, list(source)) or [name for name in source if name not in shared]
    if not wanted:
        raise ValueError("the second file has no column that the first lacks; name the output with --target")
    Y = {name: settled(name, source[name], is_output=True) for name in wanted if name not in left_out}
    if not Y:
        raise ValueError("no output is left to analyse after --ignore")

    left_out += Y if joined or outputs is None else []
    X = {name: column for name, column in table.items() if name not in left_out}
    if inputs is None:
        X = _without_remarks(X)
    elif headed:
        used = {find_name(name, list(X), "input column") for name in inputs.names}
        if spare := [repr(name) for k, name in enumerate(X) if k not in used]:
            warnings.warn(f"Left out {', '.join(spare)}: not among the declared inputs.", stacklevel=2)
    else:
        X = dict(enumerate(X.values()))
    if not X:
        raise ValueError("no column is left to be an input")
    return X, Y


def _rows(table: Columns) -> int:
    return len(next(iter(table.values()), ()))


def _is_headed(table: Columns) -> bool:
    """Whether the columns have names, other than the 0, 1, 2... that pandas writes for none."""
    return column_names(table) not in (None, [str(k) for k in range(len(table))])


def _named(table: Columns, default: list[str]) -> Columns:
    return dict(zip(column_names(table) or default, map(as_column, table.values()), strict=False))


def _matching(wanted: Sequence[str], names: list[str]) -> list[str]:
    """Columns by name, by number from 1, or by a pattern with * in it."""
    found: list[str] = []
    for name in wanted:
        if name not in names and name.isdecimal() and 1 <= int(name) <= len(names):
            found.append(names[int(name) - 1])
        elif (
            name not in names
            and "*" in name
            and (matches := [n for n in names if fnmatchcase(n, name.replace("[", "[[]"))])
        ):
            found += matches
        else:
            found.append(names[find_name(name, names)])
    return list(dict.fromkeys(found))


def _require_same_order(name: str, first: Column, second: Column) -> None:
    differs = (first != second) & ~is_empty(first)
    if differs.any():
        raise ValueError(
            f"both files have a column {name!r}, but it differs in run {differs.argmax() + 1}; "
            "they must list the same runs in the same order"
        )


def _without_remarks(X: Columns) -> Columns:
    """Leave out dates and mostly empty columns, and keep the rows where a text column is often empty."""
    kept = {}
    for name, column in X.items():
        empty, dated = is_empty(column), column.dtype.kind in "mM"
        if dated or 2 * empty.sum() > len(column):
            reason = "holds dates or times" if dated else "is mostly empty"
            warnings.warn(f"Column {name!r} {reason}, so it is not taken as an input.", stacklevel=3)
        elif is_text(column) and empty.sum() > MAX_UNLABELLED * len(column):
            warnings.warn(f"Column {name!r} is often empty, which counts as one more category.", stacklevel=3)
            kept[name] = np.where(empty, "(empty)", column)
        else:
            kept[name] = column
    return kept
