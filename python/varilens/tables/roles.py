"""Decides which columns of a table are inputs and which are outputs."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from varilens.inputs import Inputs, column_names, find_name
from varilens.tables.tidying import settled

if TYPE_CHECKING:
    import pandas as pd

MAX_UNLABELLED = 0.1  # the share of empty cells in a text column that still count as missing


def split_runs(
    table: pd.DataFrame,
    outputs: pd.DataFrame | None,
    targets: Sequence[str],
    ignored: Sequence[str],
    inputs: Inputs | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """X and Y, from one table or from separate ones. Columns without a header become x1... and y1..."""
    headed = _is_headed(table)
    joined = headed and outputs is not None and _is_headed(outputs)  # so equal names mean equal columns
    table = _named(table, "x")
    source = table if outputs is None else _named(outputs, "y")
    if len(source) != len(table):
        raise ValueError(f"the inputs have {len(table):,} rows, but the outputs have {len(source):,}")
    if outputs is None and not targets:
        raise ValueError(f"name the output with --target; the columns are {', '.join(table.columns)}")
    left_out = _matching(ignored, list(dict.fromkeys([*table.columns, *source.columns])))
    # A second file may repeat columns of the first, such as the number of the run.
    shared = [name for name in source.columns if joined and name in table.columns]
    _require_same_order(table[shared], source[shared])
    wanted = _matching(targets, list(source.columns)) or [n for n in source.columns if n not in shared]
    if not wanted:
        raise ValueError("the second file has no column that the first lacks; name the output with --target")
    chosen = [name for name in wanted if name not in left_out]
    if not chosen:
        raise ValueError("no output is left to analyse after --ignore")

    X = table.drop(columns=left_out + (chosen if joined or outputs is None else []), errors="ignore")
    if inputs is None:
        X = _without_remarks(X)
    elif headed:
        used = [X.columns[find_name(name, list(X.columns), "input column")] for name in inputs.names]
        if spare := [name for name in X.columns if name not in used]:
            warnings.warn(
                f"Left out {', '.join(map(repr, spare))}: not among the declared inputs.", stacklevel=2
            )
    else:
        X = X.set_axis(range(X.shape[1]), axis=1)
    if X.shape[1] == 0:
        raise ValueError("no column is left to be an input")
    Y = source[chosen]
    return X, Y.assign(
        **{n: settled(Y[n], is_output=True) for n in Y.select_dtypes(exclude=["number", "bool"])}
    )


def _is_headed(table: pd.DataFrame) -> bool:
    """Whether the columns have names, other than the 0, 1, 2... that pandas writes for none."""
    return column_names(table) not in (None, [str(k) for k in range(table.shape[1])])


def _named(table: pd.DataFrame, letter: str) -> pd.DataFrame:
    count = table.shape[1]
    numbered = ["y"] if (letter, count) == ("y", 1) else [f"{letter}{k + 1}" for k in range(count)]
    return table.set_axis(column_names(table) or numbered, axis=1)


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


def _require_same_order(table: pd.DataFrame, outputs: pd.DataFrame) -> None:
    for name in table.columns:
        differs = (table[name] != outputs[name]) & table[name].notna()
        if differs.any():
            raise ValueError(
                f"both files have a column {name!r}, but it differs in run {differs.argmax() + 1}; "
                "they must list the same runs in the same order"
            )


def _without_remarks(X: pd.DataFrame) -> pd.DataFrame:
    """Leave out dates and mostly empty columns, and keep the rows where a text column is often empty."""
    reasons = {name: "is mostly empty" for name in X.columns if X[name].isna().mean() > 0.5}
    reasons |= {name: "holds dates or times" for name in X.columns if X[name].dtype.kind in "mM"}
    for name, reason in reasons.items():
        warnings.warn(f"Column {name!r} {reason}, so it is not taken as an input.", stacklevel=3)
    X = X.drop(columns=list(reasons))
    for name in X.select_dtypes(exclude=["number", "bool"]):
        if X[name].isna().mean() > MAX_UNLABELLED:
            warnings.warn(f"Column {name!r} is often empty, which counts as one more category.", stacklevel=3)
            X[name] = X[name].astype(object).fillna("(empty)")
    return X
