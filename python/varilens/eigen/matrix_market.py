"""Reads Matrix Market files.

SciPy's reader stops at the first character of a number that it does not know, so that it takes 2.5D+09 and
2,5 for 2.5 and 2, and it fills a short array with zeros. NumPy's parser refuses what it cannot read.
"""

import bz2
import gzip
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_COLUMNS = {"coordinate": "i8,i8,f8", "array": "f8,"}


def read_matrix_market(path: Path) -> coo_array:
    opener = _OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        try:
            return _parse(line for line in map(str.lower, file) if not line.isspace())
        except (ValueError, OverflowError, EOFError, OSError, zlib.error) as error:
            cause = str(error).partition("; use `usecols`")[0]
            raise ValueError(f"cannot read {path} as a Matrix Market file: {cause}") from None


def _parse(lines: Iterator[str]) -> coo_array:
    layout, symmetric = _banner(next(lines, ""))
    # Fortran writes a D before a double's exponent.
    lines = (line.replace("d", "e") for line in lines if not line.lstrip().startswith("%"))
    sizes = next(lines, "").split()
    if len(sizes) != (3 if layout == "coordinate" else 2) or not all(map(str.isdecimal, sizes)):
        raise ValueError(f"after the comments it needs a line of sizes, not {' '.join(sizes)[:60]!r}")
    height, width, *declared = map(int, sizes)
    if symmetric and height != width:
        raise ValueError(f"it is called symmetric, but its shape is {height} x {width}")
    count = declared[0] if declared else height * (height + 1) // 2 if symmetric else height * width
    *places, values = _entries(lines, _COLUMNS[layout], count)

    if places:
        rows, columns = places[0] - 1, places[1] - 1
    else:
        columns, rows = np.triu_indices(height) if symmetric else np.divmod(np.arange(count), height)
    if len(outside := np.flatnonzero((rows < 0) | (rows >= height) | (columns < 0) | (columns >= width))):
        place = f"{rows[outside[0]] + 1} {columns[outside[0]] + 1}"
        raise ValueError(f"the entry at {place} lies outside the matrix, whose rows and columns count from 1")
    if symmetric:
        # Some programs store both triangles, so only entries whose mirror image is absent get one.
        alone = ~np.isin(columns * width + rows, rows * width + columns)
        rows, columns = np.append(rows, columns[alone]), np.append(columns, rows[alone])
        values = np.append(values, values[alone])
    return coo_array((values, (rows, columns)), shape=(height, width))


def _banner(line: str) -> tuple[str, bool]:
    """The layout, and whether the file is called symmetric."""
    words = line.lstrip("% ").split()
    if len(words) != 5 or words[:2] != ["matrixmarket", "matrix"] or words[2] not in _COLUMNS:
        raise ValueError("it must begin with a line like '%%MatrixMarket matrix coordinate real symmetric'")
    layout, field, symmetry = words[2:]
    if field == "pattern":
        raise ValueError("it holds only a pattern, without values")
    if field not in ("real", "double", "integer") or symmetry not in ("general", "symmetric"):
        raise ValueError(f"its matrix is {field} {symmetry}, but must be real, and general or symmetric")
    return layout, symmetry == "symmetric"


def _entries(lines: Iterator[str], columns: str, count: int) -> list[NDArray[Any]]:
    first = next(lines, None)  # NumPy warns if there is none
    table = (
        np.empty(0, columns) if first is None else np.loadtxt(chain([first], lines), columns, "%", ndmin=1)
    )
    if len(table) != count:
        raise ValueError(f"its sizes call for {count:,} entries, but it has {len(table):,}")
    return [table[name] for name in table.dtype.names or ()]
