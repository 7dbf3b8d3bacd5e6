"""Turns the parsed cells of a file into a table of runs, with names and clean columns."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from varilens.inputs.columns import MAX_NUMERIC_LABELS
from varilens.tables import cells
from varilens.tables.layout import Layout

if TYPE_CHECKING:
    import pandas as pd

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|avg|median|min|max|std|stdev)\b.{0,12}", re.I)


def tidied(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    frame = _name_columns(_without_notes(frame, layout), layout)
    if frame.empty:
        raise ValueError("it has no rows below its header")
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame[name] = _settled(frame[name], layout.decimal)
    return frame.reset_index(drop=True)


def _without_notes(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Leave out rules, repeated headers, lone remarks, and totals below the table."""
    texts = frame.select_dtypes(exclude=["number", "bool"])
    if texts.columns.empty or frame.empty:
        return frame
    first = texts.iloc[:, 0].fillna("").astype(str).str.strip()
    header = dict(enumerate(layout.header or ()))
    silent = first.str.match(r"[-=]{3,}$") & (texts.columns[0] == 0)
    if header and len(texts.columns) > len(header) / 2:
        silent |= np.all(
            [texts[k].fillna("").astype(str).str.strip() == header.get(k, "") for k in texts], axis=0
        )
    filled = frame.notna().sum(axis=1)
    lone = first[(filled == 1) & (filled.median() > 2) & ~silent]
    remarks = [row for row, cell in lone.items() if not cells.is_number(cell) and not cells.is_missing(cell)]
    for row, cell in first.drop(remarks)[~silent][::-1].items():
        if not _SUMMARY.fullmatch(cell) or (first == cell).sum() > 1:
            break
        remarks.append(row)
    if remarks:
        warnings.warn(
            f"Left out lines that are not runs ({len(remarks):,}), such as {first[remarks[0]]!r}.",
            stacklevel=5,
        )
    return frame[~silent].drop(remarks)


def _name_columns(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    used = np.flatnonzero(frame.notna().any()).tolist()
    if layout.header is None:
        return frame[used].set_axis(range(len(used)), axis=1)
    names = list(layout.header)
    if used and used[-1] == len(names) and frame[used[-1]].notna().mean() > 0.5 and _is_index(frame[0]):
        names.insert(0, "")  # R gives its row names no header cell
    if extra := [k for k in used if k >= len(names)]:
        run = frame[extra[-1]].notna().to_numpy().argmax() + 1
        raise ValueError(f"the header has {len(names)} columns, but run {run} has {extra[-1] + 1} values")
    kept = {k: name or f"column {k + 1}" for k, name in enumerate(names) if name or frame[k].notna().any()}
    for k in list(kept)[:-1]:
        if not re.fullmatch(r"|Unnamed: [\d.]+", names[k]) or not _is_index(frame[k]):
            break
        del kept[k]
    if repeated := [name for name, count in Counter(kept.values()).items() if count > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    return frame[list(kept)].set_axis(list(kept.values()), axis=1)


def _is_index(column: pd.Series) -> bool:
    """Whether it only tells rows apart: distinct labels or whole numbers, or a count that restarts."""
    values = [cells.number(str(cell).strip()) for cell in column]
    if None in values:
        return column.is_unique
    numbers = np.array(values)
    return bool(
        (numbers == np.round(numbers)).all() and (column.is_unique or np.median(np.diff(numbers)) == 1)
    )


def _settled(column: pd.Series, mark: str) -> pd.Series:
    """A column that pandas could not read as numbers: numbers in other spellings, or else clean labels."""
    import pandas as pd

    rows, distinct = pd.factorize(column)
    texts = [cell.strip() if isinstance(cell, str) else str(cell) for cell in distinct]
    mark = (
        cells.shown_mark(text for text, cell in zip(texts, distinct, strict=True) if isinstance(cell, str))
        or mark
    )
    values = [
        cells.number(text, mark if isinstance(cell, str) else ".")
        for text, cell in zip(texts, distinct, strict=True)
    ]
    words = [i for i, text in enumerate(texts) if values[i] is None and not cells.is_missing(text)]
    numbers = len(values) - values.count(None)
    measured = numbers > len(words) and (numbers > MAX_NUMERIC_LABELS or numbers > len(column) / 2)
    if words and not measured:
        labels = [None if text in cells.MISSING else cells.unescape(text) for text in texts]
        return pd.Series(np.array([*labels, None])[rows], column.index)
    if words:
        count = np.isin(rows, words).sum()
        warnings.warn(
            f"Column {column.name!r} has text such as {texts[words[0]]!r} in {count:,} of its cells, "
            "which count as missing.",
            stacklevel=5,
        )
    return pd.Series(np.array([*values, None], float)[rows], column.index)
