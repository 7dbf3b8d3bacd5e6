"""The one writer of tables."""

from __future__ import annotations

import csv
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from varilens._files import write_whole
from varilens.tables.cells import escape
from varilens.tables.reading import PARQUET, WORKBOOKS

if TYPE_CHECKING:
    import pandas as pd


def write_table(frame: pd.DataFrame, target: str | os.PathLike[str] | TextIO) -> None:
    """Write CSV, or by the file's ending TSV or Parquet, with every digit and without the index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` removes.
    An existing file is replaced only once the new one is complete.
    """
    if not isinstance(target, str | os.PathLike):
        target.write(_as_text(frame, ",").decode())
        return
    path = Path(target)
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        raise ValueError(f"{path}: tables are written as .csv, .tsv or .parquet, not as workbooks")
    if suffix in PARQUET:
        content = frame.rename(columns=str).to_parquet(index=False)
    else:
        content = _as_text(frame, "\t" if suffix == ".tsv" else ",")
    write_whole(path, content)


def _as_text(frame: pd.DataFrame, separator: str) -> bytes:
    """Arrow formats numbers many times faster than pandas, but it quotes either all text or none."""
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(map(_guarded, frame.columns))
    columns, quoted = [], False
    for _, column in frame.items():
        if column.dtype.kind not in "fiu":
            column = column.astype(object).map(_guarded, na_action="ignore").astype("string")
            quoted |= bool(column.str.contains(f'["\r\n{separator}]').any())
        columns.append(pa.array(column))
    if len(columns) == 1:  # an empty line would be no row at all
        columns[0] = columns[0].cast(pa.string()).fill_null("nan")
    text = io.BytesIO()
    text.write(header.getvalue().encode())
    options = WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    write_csv(pa.table(columns, names=list(map(str, frame.columns))), text, options)
    return text.getvalue()


def _guarded(cell: object) -> str:
    return escape(cell) if isinstance(cell, str) else str(cell)
