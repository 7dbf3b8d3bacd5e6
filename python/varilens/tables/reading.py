"""The one reader of tables."""

from __future__ import annotations

import io
import os
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from varilens.inputs.columns import find_name
from varilens.tables import cells
from varilens.tables.layout import Layout, find_layout
from varilens.tables.tidying import tidied

if TYPE_CHECKING:
    import pandas as pd

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
MAX_BYTES = 2 * 1024**3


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
        decimal: "." or ",", for the rare file in which every mark could also stand for thousands.
    """
    import pandas as pd

    path = Path(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB")
        if path.suffix.lower() in WORKBOOKS:
            return _parse(_sheet_as_text(path, sheet).encode(), ",", decimal)
        if sheet is not None:
            raise ValueError("it is not a workbook, so it has no sheets")
        if path.suffix.lower() in PARQUET:
            frame = pd.read_parquet(path).rename(columns=str)
            return frame.reset_index(drop=not all(frame.index.names))
        content = path.read_bytes()
        if b"\0" in content:
            raise UnicodeError
        return _parse(content, None, decimal)
    except UnicodeError:
        raise ValueError(f"{path}: it is not UTF-8 text; save it as 'CSV UTF-8' or as a workbook") from None
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).strip()}") from None


def _sheet_as_text(path: Path, sheet: str | None) -> str:
    """A sheet as CSV, so that workbooks and text share one way of finding the table."""
    import pandas as pd
    from python_calamine import CalamineError

    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pandas's use of it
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


def _parse(content: bytes, separator: str | None, decimal: str | None) -> pd.DataFrame:
    import pandas as pd

    # Before version 3.1, pandas by default drops the last digits.
    exact = (
        {} if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1) else {"float_precision": "round_trip"}
    )
    layout = find_layout(content, separator, decimal)
    runs = _lines_of_runs(content, layout)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                runs,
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
    if layout.separator == " " and frame[layout.width - 1].isna().any():
        _refuse_short_rows(_lines_of_runs(content, layout), layout)
    return tidied(frame, layout)


def _lines_of_runs(content: bytes, layout: Layout) -> io.BytesIO:
    """What follows the header, with comments and rows of bare separators emptied.

    pandas's own comment sign would also cut cells such as #N/A. A row of NaNs stays: it is a failed run.
    """
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"#" in content:
        content = re.sub(rb"(?m)^#[ #].*", b"", content)
    if layout.width > 1:
        content = re.sub(rb'\n(?:[,;|"\t ]|\xc2\xa0)+(?=\n|$)', b"\n", content)
    lines = io.BytesIO(content)
    for _ in range(layout.skipped_lines):
        lines.readline()
    return lines


def _refuse_short_rows(lines: io.BytesIO, layout: Layout) -> None:
    """Between blanks, an empty cell leaves no trace, and moves the rest of its row to the wrong columns."""
    width = len(layout.header or ()) or layout.width
    for number, line in enumerate(lines, layout.skipped_lines + 1):
        row = line.decode().split()
        if 0 < len(row) < width and cells.is_number(row[0] if len(row) < 3 else row[1]):
            raise ValueError(
                f"line {number} has {len(row)} of {width} values, and blanks do not show which is missing; "
                "write nan in its place"
            )
