"""The one writer of tables."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from varilens._files import FilePath, as_path, write_whole
from varilens.tables.cells import escape
from varilens.tables.columns import PARQUET, WORKBOOKS, Column, Columns, as_column, is_empty

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 2 * 10**9


def write_table(frame: pd.DataFrame | Columns, target: FilePath | TextIO) -> None:
    """Write CSV, or by the file's ending TSV or Parquet, with every digit and without the index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` removes.
    An existing file is replaced only once the new one is complete.
    """
    columns = list(frame.items()) if hasattr(frame, "items") else None
    if columns is None or not all(getattr(column, "ndim", 0) == 1 for _, column in columns):
        raise ValueError(f"the table must be a data frame, not a {type(frame).__name__}")
    if sum(len(column) for _, column in columns) > MAX_CELLS:
        raise ValueError(f"the table has more than the limit of {MAX_CELLS:,} cells")
    if hasattr(target, "write"):
        target.write(_as_text(columns, ",").decode())
        return
    suffix = as_path(target, "the target").suffix.lower()
    if suffix in WORKBOOKS:
        raise ValueError(f"{target}: tables are written as .csv, .tsv or .parquet, not as workbooks")
    if suffix in PARQUET:
        import pandas as pd

        write_whole(target, pd.DataFrame(frame).rename(columns=str).to_parquet(index=False))
    else:
        write_whole(target, _as_text(columns, "\t" if suffix == ".tsv" else ","))


def _as_text(columns: list[tuple[Any, Any]], separator: str) -> bytes:
    """Arrow formats numbers many times faster than pandas, but it quotes either all text or none."""
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    names = [_guarded(name) for name, _ in columns]
    arrays, quoted = [], False
    for _, column in columns:
        if column.dtype.kind in "fiu":
            arrays.append(_numbers(column) if isinstance(column.dtype, np.dtype) else pa.array(column))
        else:
            cells = as_column(column.astype(object))
            texts = [b"" if cell is None else _guarded(cell).encode() for cell in cells]
            joined = b"".join(texts)
            quoted |= any(mark in joined for mark in f'"\r\n{separator}'.encode())
            ends = np.cumsum([0, *map(len, texts)], dtype=np.int64)
            arrays.append(_array(pa.large_string(), np.array(list(map(bool, texts)), bool), ends, joined))
    if len(arrays) == 1 and arrays[0].null_count:  # an empty line would be no row at all
        arrays[0] = arrays[0].cast(pa.string()).fill_null("nan")
    header, text = io.StringIO(), io.BytesIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
    text.write(header.getvalue().encode())
    options = WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    write_csv(pa.Table.from_arrays(arrays, names), text, options)
    return text.getvalue()


def _numbers(column: Column) -> Any:
    import pyarrow as pa

    values = np.ascontiguousarray(column, column.dtype.newbyteorder("="))
    return _array(pa.from_numpy_dtype(values.dtype), ~is_empty(values), values)


def _array(kind: Any, present: Column, *buffers: Any) -> Any:
    """``pyarrow.array`` would import pandas."""
    import pyarrow as pa

    bits = np.packbits(present, bitorder="little")
    return pa.Array.from_buffers(kind, len(present), [pa.py_buffer(each) for each in (bits, *buffers)])


def _guarded(cell: object) -> str:
    return escape(cell) if isinstance(cell, str) else str(cell)
