"""The one reader of tables."""

from __future__ import annotations

import codecs
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from varilens._files import FilePath, as_path
from varilens.inputs.columns import find_name
from varilens.tables import cells
from varilens.tables.columns import PARQUET, WORKBOOKS, Columns
from varilens.tables.layout import find_layout
from varilens.tables.parsing import parse
from varilens.tables.tidying import tidied

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2 * 1024**3


def read_table(path: FilePath, *, sheet: str | None = None, decimal: str | None = None) -> pd.DataFrame:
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

    return pd.DataFrame(_read(as_path(path, "path"), sheet, decimal), copy=False)


def read_columns(path: Path, sheet: str | None, decimal: str | None) -> Columns:
    """The same table, for a command. The columns of a Parquet file are series, which keep their types."""
    return dict(_read(path, sheet, decimal).items())


def _read(path: Path, sheet: str | None, decimal: str | None) -> Columns | pd.DataFrame:
    if decimal is not None and str(decimal) not in (".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB")
        if path.suffix.lower() in WORKBOOKS:
            return _from_text(_sheet_as_text(path, sheet).encode(), ",", decimal)
        if sheet is not None:
            raise ValueError("it is not a workbook, so it has no sheets")
        if path.suffix.lower() in PARQUET:
            import pandas as pd

            frame = pd.read_parquet(path).rename(columns=str)
            return frame.reset_index(drop=not all(frame.index.names))
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if b"\0" in content:
            raise UnicodeError
        if not content.isascii():
            content.decode()  # Arrow would take such cells as bytes
        return _from_text(content, None, decimal)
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
        names = [list(sheets)[find_name(str(sheet), list(sheets), "sheet")]]
    else:
        names = [name for name, grid in sheets.items() if _holds_runs(grid)] or list(sheets)[:1]
    if len(names) > 1:
        raise ValueError(f"the sheets {', '.join(map(repr, names))} all hold tables; pick one with --sheet")
    return sheets[names[0]].to_csv(header=False, index=False, lineterminator="\n")


def _holds_runs(grid: pd.DataFrame) -> bool:
    return sum(sum(cells.is_number(str(cell)) for cell in row) > 1 for row in grid.head(100).to_numpy()) > 2


def _from_text(content: bytes, separator: str | None, decimal: str | None) -> Columns:
    layout = find_layout(content, separator, decimal)
    return tidied(parse(content, layout), layout)
