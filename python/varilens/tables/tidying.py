"""Turns the parsed cells of a file into a table of runs, with names and clean columns."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from varilens.inputs.columns import MAX_NUMERIC_LABELS
from varilens.tables import cells
from varilens.tables.layout import Layout

if TYPE_CHECKING:
    import pandas as pd

MAX_SUMMARIES = 10  # rows of statistics below a table
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|avg|median|min|max|std|stdev)\b.{0,12}", re.I)


def tidied(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    frame, notes = _without_notes(frame, layout)
    frame = _name_columns(frame, layout)
    if frame.empty:
        raise ValueError("it has no rows below its header")
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        _refuse_swallowed_runs(frame[name], layout)
        frame[name] = settled(frame[name], layout.decimal)
    if _ends_in_sums(frame):
        frame, notes = frame[:-1], [*notes, "the last, which holds the sums of the others"]
    if notes:
        warnings.warn(f"Left out lines that are not runs ({len(notes):,}), such as {notes[0]}.", stacklevel=4)
    return frame.reset_index(drop=True)


def _without_notes(frame: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    """Leave out rules, repeated headers, lone remarks, and totals below the table. Name the last two."""
    texts = frame.select_dtypes(exclude=["number", "bool"])
    if texts.columns.empty or frame.empty:
        return frame, []
    first = texts.iloc[:, 0].fillna("").astype(str).str.strip()
    silent = first.str.match(r"[-=]{3,}$") & (texts.columns[0] == 0)
    if layout.header and len(texts.columns) > len(layout.header) / 2:
        silent |= _repeats_header(texts[first.isin(layout.header)], layout.header).reindex(
            first.index, fill_value=False
        )
    filled = frame.notna().sum(axis=1)
    lone = first[(filled == 1) & (filled.median() > 2) & ~silent]
    notes = [row for row, cell in lone.items() if cells.is_word(cell)]
    heads_numbers = texts.columns[0] == 0 and frame.drop(columns=texts.columns)[-1:].notna().any(axis=None)
    notes += _summaries(first[~silent].drop(notes), bool(heads_numbers))
    return frame[~silent].drop(notes), [repr(first[row]) for row in notes]


def _repeats_header(rows: pd.DataFrame, header: list[str]) -> pd.Series:
    """Which rows are the header again, as in files that were joined. Their columns must agree."""
    names = [header[k] if k < len(header) else "" for k in rows.columns]
    rows = rows.fillna("").astype(str).map(str.strip)
    same = (rows == names).all(axis=1)
    if (rows.isin(names).all(axis=1) & (rows.nunique(axis=1) == len(set(names))) & ~same).any():
        raise ValueError("a second header lists the columns in another order")
    return same


def _summaries(column: pd.Series, heads_numbers: bool) -> list[int]:
    """The last rows, if each has a word such as Total; or any word, where the runs start with a number."""
    others = column[:-MAX_SUMMARIES]
    any_word = heads_numbers and len(others) > 0 and all(map(cells.is_number, others[-100:]))
    rows = []
    for row, cell in column[-MAX_SUMMARIES:][::-1].items():
        is_label = _SUMMARY.fullmatch(cell) or (any_word and cells.is_word(cell))
        if not is_label or (column == cell).sum() > 1:
            break
        rows.append(row)
    return rows


def _ends_in_sums(frame: pd.DataFrame) -> bool:
    """Whether the last row, which no word marks, adds up two or more of the columns."""
    last = frame[-1:].select_dtypes("number").dropna(axis=1).astype(float).iloc[0]
    with np.errstate(all="ignore"):
        sums = frame[last.index][:-1].sum()
        agree = np.isclose(last, sums, rtol=1e-4, atol=0) & (last != 0) & np.isfinite(last)
    return len(frame) > MAX_SUMMARIES and agree.sum() > max(1, len(last) / 2)


def _refuse_swallowed_runs(column: pd.Series, layout: Layout) -> None:
    """A stray quotation mark makes one cell of all the lines up to the next one."""
    for cell in column[column.astype(str).str.contains("\n", regex=False, na=False)]:
        parts = re.split(rf"[\n{layout.separator}]", cell)
        if sum(cells.is_number(part.strip()) for part in parts) >= max(2, layout.width / 2):
            raise ValueError(
                f"a stray quotation mark in column {column.name!r} joins several runs, before {cell[:20]!r}"
            )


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


def settled(column: pd.Series, mark: str = ".", is_output: bool = False) -> pd.Series:
    """A column that pandas could not read as numbers: numbers in other spellings, or else clean labels.

    An output has no labels, so any number in it makes its words failed runs.
    """
    import pandas as pd

    rows, distinct = pd.factorize(column)
    texts = [str(cell).strip() for cell in distinct]
    if len(texts) > MAX_NUMERIC_LABELS:
        texts = cells.without_unit(texts)
    unread = [isinstance(cell, str) for cell in distinct]  # pandas has read the others, in other chunks
    mark = cells.shown_mark(compress(texts, unread)) or mark
    values = [cells.number(text, mark if raw else ".") for text, raw in zip(texts, unread, strict=True)]
    words = [i for i, text in enumerate(texts) if values[i] is None and not cells.is_missing(text)]
    numbers = len(values) - values.count(None)
    measured = numbers > len(words) and (numbers > MAX_NUMERIC_LABELS or numbers > len(column) / 2)
    if words and not (measured or (is_output and numbers)):
        labels = [None if text in cells.MISSING else cells.unescape(text) for text in texts]
        return pd.Series(np.array([*labels, None])[rows], column.index, name=column.name)
    if words:
        count = np.isin(rows, words).sum()
        warnings.warn(
            f"Column {column.name!r} has text such as {texts[words[0]]!r} in {count:,} of its cells, "
            "which count as missing.",
            stacklevel=5,
        )
    return pd.Series(np.array([*values, None], float)[rows], column.index, name=column.name)
