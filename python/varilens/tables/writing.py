"""The one writer of tables."""

from __future__ import annotations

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
        _as_text(frame).to_csv(target, index=False, lineterminator="\n")
        return
    path = Path(target)
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        raise ValueError(f"{path}: tables are written as .csv, .tsv or .parquet, not as workbooks")
    if suffix in PARQUET:
        content = frame.rename(columns=str).to_parquet(index=False)
    else:
        content = _as_text(frame).to_csv(sep="\t" if suffix == ".tsv" else ",", index=False).encode()
    write_whole(path, content)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    def guarded(cell: object) -> object:
        return escape(cell) if isinstance(cell, str) else cell

    frame = frame.rename(columns=guarded)
    for k, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "fiub":
            frame.isetitem(k, frame.iloc[:, k].map(guarded))
    return frame
