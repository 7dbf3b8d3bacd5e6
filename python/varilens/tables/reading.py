"""The one reader of tables."""

from __future__ import annotations

import io
import os
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from varilens.inputs.columns import MAX_NUMERIC_LABELS, find_name
from varilens.tables import cells
from varilens.tables.layout import Layout, find_layout

if TYPE_CHECKING:
    import pandas as pd

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
MAX_BYTES = 2 * 1024**3
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|avg|median|min|max|std|stdev)\b.{0,12}", re.I)


def read_table(
    path: str | os.PathLike[str], *, sheet: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """Read a table of runs from delimited UTF-8 text, a workbook or a Parquet file of up to 2 GiB.

    The separator, the decimal mark and the header are found from the content. Titles, comments, blank
    rows and an unnamed index column are left out. Text among numbers becomes NaN, with a warning.
    Without a header, the columns are numbered from 0.

    Args:
        path: The file. Its ending tells workbooks (.xlsx, .xls, .ods) and .parquet from text.
        sheet: The sheet to read, if several hold tables.
        decimal: "." or ",", for the rare file in which every comma could also mark thousands.
    """
    import pandas as pd

    path = Path(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB")
        if path.suffix.lower() in WORKBOOKS:
            return _parse(_sheet_as_text(path, sheet), ",", decimal)
        if sheet is not None:
            raise ValueError("it is not a workbook, so it has no sheets")
        if path.suffix.lower() in PARQUET:
            frame = pd.read_parquet(path)
            return frame.reset_index(drop=not all(frame.index.names))
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        return _parse(text, None, decimal)
    except UnicodeError:
        raise ValueError(f"{path}: it is not UTF-8 text; save it as 'CSV UTF-8' or as a workbook") from None
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).strip()}") from None


def _sheet_as_text(path: Path, sheet: str | None) -> str:
    """A sheet as CSV, so that workbooks and text share one way of finding the table."""
    import pandas as pd
    from python_calamine import CalamineError

    try:
        with warnings.catch_warnings(
            action="ignore", category=DeprecationWarning
        ):  # between pandas and calamine
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook: {error}") from None
    if sheet is not None:
        names = [list(sheets)[find_name(sheet, list(sheets), "sheet")]]
    else:
        names = [name for name, grid in sheets.items() if _holds_runs(grid)] or list(sheets)[:1]
    if len(names) > 1:
        raise ValueError(f"the sheets {', '.join(map(repr, names))} all hold tables; pick one with --sheet")
    return sheets[names[0]].to_csv(header=False, index=False, lineterminator="\n")


def _holds_runs(grid: pd.DataFrame) -> bool:
    return sum(sum(cells.is_number(str(cell)) for cell in row) > 1 for row in grid.head(100).to_numpy()) > 2


def _parse(text: str, separator: str | None, decimal: str | None) -> pd.DataFrame:
    import pandas as pd

    # Before version 3.1, pandas by default drops the last digits.
    exact = (
        {} if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1) else {"float_precision": "round_trip"}
    )
    layout = find_layout(text, separator, decimal)
    body = "".join(text.split("\n", layout.skipped_lines)[layout.skipped_lines :])
    if "#" in body:  # pandas's own comment sign would also cut cells such as #N/A
        body = re.sub(r"(?m)^#[ #].*", "", body)
    if layout.width > 1:  # a row of bare separators goes, but one of NaNs stays: it is a failed run
        body = re.sub(r'\n[,;|"\t \xa0]+(?=\n|$)', "\n", "\n" + body)[1:]
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(body.encode()),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                names=range(layout.width),
                decimal=layout.decimal,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=cells.MISSING,
                **exact,
            )
    except pd.errors.ParserError as error:
        cause = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + layout.skipped_lines), str(error))
        raise ValueError(cause.rpartition("error: ")[2]) from None
    frame = _name_columns(_without_notes(frame, layout), layout)
    if frame.empty:
        raise ValueError("it has no rows below its header")
    return pd.DataFrame(
        {name: _settled(column, layout.decimal) for name, column in frame.items()}
    ).reset_index(drop=True)


def _without_notes(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Leave out rules, repeated headers, lone remarks, and totals below the table."""
    texts = frame.select_dtypes(exclude=["number", "bool"])
    if texts.columns.empty or frame.empty:
        return frame
    first = texts.iloc[:, 0].fillna("").astype(str).str.strip()
    header = dict(enumerate(layout.header or ()))
    silent = first.str.match(r"[-=]{3,}$") & (texts.columns[0] == 0)
    if header:
        silent |= np.all(
            [texts[k].astype(str).str.strip() == header.get(k) for k in texts if header.get(k)] or False,
            axis=0,
        ) & (len(texts.columns) > len(header) / 2)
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
            stacklevel=4,
        )
    return frame[~silent].drop(remarks)


def _name_columns(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    used = [k for k in frame if frame[k].notna().any()]
    if layout.header is None:
        return frame[used].set_axis(range(len(used)), axis=1)
    names = list(layout.header)
    if used and used[-1] == len(names) and frame[used[-1]].notna().mean() > 0.5 and _is_index(frame[0]):
        names.insert(0, "")  # R gives its row names no header cell
    if extra := [k for k in used if k >= len(names)]:
        run = frame[extra[-1]].notna().to_numpy().argmax() + 1
        raise ValueError(f"the header has {len(names)} columns, but run {run} has {extra[-1] + 1} values")
    kept = {k: name or f"column {k + 1}" for k, name in enumerate(names) if name or k in used}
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

    if column.dtype.kind in "fiub":
        return column
    rows, distinct = pd.factorize(column)
    texts = [cell.strip() if isinstance(cell, str) else str(cell) for cell in distinct]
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
