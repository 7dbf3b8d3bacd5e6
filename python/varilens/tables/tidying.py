"""Turns the parsed cells of a file into a table of runs, with names and clean columns."""

import re
import warnings
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from varilens.inputs.columns import MAX_NUMERIC_LABELS
from varilens.tables import cells
from varilens.tables.columns import Column, Columns, is_empty, is_text, where
from varilens.tables.layout import Layout

MAX_SUMMARIES = 10  # rows of statistics below a table
_SUMMARY = r"(?i)(grand |sub)?(totals?|sum|mean|average|avg|median|min|max|std|stdev)\b.{0,12}"


def tidied(columns: list[Column], layout: Layout) -> Columns:
    names = dict(enumerate(layout.header or ()))
    for k, column in enumerate(columns):
        _refuse_swallowed_runs(names.get(k, k), column, layout)
    columns, notes = _without_notes(columns, layout)
    table = _named(columns, layout.header)
    if not table or not len(columns[0]):
        raise ValueError("it has no rows below its header")
    for name, column in table.items():
        table[name] = settled(name, column, layout.decimal)
    if _ends_in_sums(table):
        table = {name: column[:-1] for name, column in table.items()}
        notes.append("the last, which holds the sums of the others")
    if notes:
        warnings.warn(f"Left out lines that are not runs ({len(notes):,}), such as {notes[0]}.", stacklevel=5)
    return table


def _without_notes(columns: list[Column], layout: Layout) -> tuple[list[Column], list[str]]:
    """Leave out rules, repeated headers, lone remarks, and totals below the table. Name the last two."""
    texts = {k: column for k, column in enumerate(columns) if is_text(column)}
    if not texts:
        return columns, []
    first = texts[min(texts)]
    kept = ~where(first, lambda cell: 0 in texts and cell and len(cell) > 2 and not cell.strip("-="))
    if layout.header and len(texts) > len(layout.header) / 2:
        kept[_repeated_headers(texts, layout.header)] = False
    filled = np.sum([~is_empty(column) for column in columns], axis=0)
    lone = np.flatnonzero(kept & (filled == 1) & ((filled > 2).mean() >= 0.5)).tolist()
    notes = [row for row in lone if cells.is_word(first[row] or "")]
    kept[notes] = False
    heads_numbers = 0 in texts and any(not is_text(each) and np.isfinite(each[-1]) for each in columns)
    notes += _summaries(first, np.flatnonzero(kept), heads_numbers)
    kept[notes] = False
    return columns if kept.all() else [column[kept] for column in columns], [repr(first[n]) for n in notes]


def _repeated_headers(texts: Columns, header: list[str]) -> list[int]:
    """The rows that are the header again, as in files that were joined. Their columns must agree."""
    names = [header[k] if k < len(header) else "" for k in texts]
    repeats = []
    for row in np.flatnonzero(where(texts[min(texts)], lambda cell: (cell or "") in header)).tolist():
        found = [column[row] or "" for column in texts.values()]
        if found == names:
            repeats.append(row)
        elif set(found) == set(names):
            raise ValueError("a second header lists the columns in another order")
    return repeats


def _summaries(column: Column, rows: NDArray[np.intp], heads_numbers: bool) -> list[int]:
    """The last rows, if each has a word such as Total; or any word, where the runs start with a number."""
    above = column[rows[:-MAX_SUMMARIES][-100:]]
    any_word = heads_numbers and len(above) > 0 and all(cells.is_number(cell or "") for cell in above)
    found = []
    for row in rows[-MAX_SUMMARIES:][::-1]:
        cell = column[row] or ""
        is_label = re.fullmatch(_SUMMARY, cell) or (any_word and cells.is_word(cell))
        if not is_label or (column[rows] == cell).sum() > 1:
            break
        found.append(row)
    return found


def _ends_in_sums(table: Columns) -> bool:
    """Whether the last row, which no word marks, adds up two or more of the columns."""
    numbers = [each for each in table.values() if each.dtype.kind in "fiu" and not np.isnan(each[-1])]
    if not numbers or len(numbers[0]) <= MAX_SUMMARIES:
        return False
    last = np.array([column[-1] for column in numbers], float)
    with np.errstate(all="ignore"):
        sums = [column[:-1].sum(dtype=float, where=~is_empty(column[:-1])) for column in numbers]
        agree = np.isclose(last, sums, rtol=1e-4, atol=0) & (last != 0) & np.isfinite(last)
    return bool(agree.sum() > max(1, len(last) / 2))


def _refuse_swallowed_runs(name: object, column: Column, layout: Layout) -> None:
    """A stray quotation mark makes one cell of all the lines up to the next one."""
    for cell in column[where(column, lambda cell: cell and "\n" in cell)] if is_text(column) else ():
        parts = re.split(rf"[\n{layout.separator}]", cell)
        if sum(cells.is_number(part.strip()) for part in parts) >= max(2, layout.width / 2):
            raise ValueError(
                f"a stray quotation mark in column {name!r} joins several runs, before {cell[:20]!r}"
            )


def _named(columns: list[Column], header: list[str] | None) -> Columns:
    """The columns by name, without those that have no name and are empty or only an index."""
    filled = [~is_empty(column) for column in columns]
    used = [k for k in range(len(columns)) if filled[k].any()]
    if header is None:
        return dict(enumerate(columns[k] for k in used))
    names = list(header)
    if used and used[-1] == len(names) and filled[used[-1]].mean() > 0.5 and _is_index(columns[0]):
        names.insert(0, "")  # R gives its row names no header cell
    if used and used[-1] >= len(names):
        run = filled[used[-1]].argmax() + 1
        raise ValueError(f"the header has {len(names)} columns, but run {run} has {used[-1] + 1} values")
    kept = {k: name or f"column {k + 1}" for k, name in enumerate(names) if name or filled[k].any()}
    for k in list(kept)[:-1]:
        if not re.fullmatch(r"|Unnamed: [\d.]+", names[k]) or not _is_index(columns[k]):
            break
        del kept[k]
    if repeated := [name for name, count in Counter(kept.values()).items() if count > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    return {name: columns[k] for k, name in kept.items()}


def _is_index(column: Column) -> bool:
    """Whether it only tells rows apart: distinct labels or whole numbers, or a count that restarts."""
    distinct = len(set(column.tolist())) == len(column)
    numbers = np.array([cells.number(cell or "") for cell in column], float) if is_text(column) else column
    if not np.isfinite(numbers).all():
        return distinct and is_text(column)
    return bool((numbers == np.round(numbers)).all() and (distinct or np.median(np.diff(numbers)) == 1))


def settled(name: object, column: Column, mark: str = ".", is_output: bool = False) -> Column:
    """A column of text as numbers, if it has them in any spelling, or else as clean labels.

    An output has no labels, so any number in it makes its words failed runs.
    """
    if not is_text(column):
        return column
    distinct = [cell for cell in dict.fromkeys(column) if cell is not None]
    texts = [str(cell).strip() for cell in distinct]

    def spread(values: list, dtype: type) -> Column:
        return np.array(list(map(dict(zip(distinct, values, strict=True)).get, column)), dtype)

    if texts and all(text.lower() in ("true", "false") for text in texts):
        texts = list(map(str.title, texts))
        if not is_empty(column).any():
            return spread([text == "True" for text in texts], bool)
    if len(texts) > MAX_NUMERIC_LABELS:
        texts = cells.without_unit(texts)
    mark = cells.shown_mark(texts) or mark
    values = [cells.number(text, mark) for text in texts]
    words = [i for i, text in enumerate(texts) if values[i] is None and not cells.is_missing(text)]
    numbers = len(values) - values.count(None)
    measured = numbers > len(words) and (numbers > MAX_NUMERIC_LABELS or numbers > len(column) / 2)
    if words and not (measured or (is_output and numbers)):
        labels = [None if text in cells.MISSING else cells.unescape(text) for text in texts]
        return column if labels == distinct else spread(labels, object)
    if words:
        count = where(column, {distinct[i] for i in words}.__contains__).sum()
        warnings.warn(
            f"Column {name!r} has text such as {texts[words[0]]!r} in {count:,} of its cells, "
            "which count as missing.",
            stacklevel=6,
        )
    return spread(values, float)
