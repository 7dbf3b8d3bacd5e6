"""Reads Matrix Market files.

SciPy's reader stops at the first character of a number that it does not know, so that it takes 2.5D+09 and
2,5 for 2.5 and 2, and it fills a short array with zeros.
"""

import bz2
import gzip
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from varilens._checks import FloatArray
from varilens._core import fem as kernels

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_COLUMNS = {"coordinate": 3, "array": 1}
_HEADER = re.compile(rb"\s*(?P<banner>.*)(?:\s*%.*)*+\s*(?P<sizes>.*)")
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")


def read_matrix_market(path: Path) -> coo_array:
    with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        try:
            return _parse(file.read().encode())
        except (ValueError, OverflowError, EOFError, OSError, zlib.error) as error:
            raise ValueError(f"cannot read {path} as a Matrix Market file: {error}") from None


def _parse(text: bytes) -> coo_array:
    header: Any = _HEADER.match(text)
    layout, symmetric = _banner(header["banner"].decode().lower())
    sizes = header["sizes"].decode().split()
    if len(sizes) != (3 if layout == "coordinate" else 2) or not all(map(str.isdecimal, sizes)):
        raise ValueError(f"after the comments it needs a line of sizes, not {' '.join(sizes)[:60]!r}")
    height, width, *declared = map(int, sizes)
    if symmetric and height != width:
        raise ValueError(f"it is called symmetric, but its shape is {height} x {width}")
    count = declared[0] if declared else height * (height + 1) // 2 if symmetric else height * width
    *places, values = _entries(text[header.end() :], _COLUMNS[layout], count).T

    if places:
        if any((place != place.round()).any() for place in places):
            raise ValueError("a row or column number is not whole")
        rows, columns = (place.clip(0, 2**53).astype(np.int64) - 1 for place in places)
    else:
        columns, rows = np.triu_indices(height) if symmetric else np.divmod(np.arange(count), height)
    if len(outside := np.flatnonzero((rows < 0) | (rows >= height) | (columns < 0) | (columns >= width))):
        place = f"{rows[outside[0]] + 1} {columns[outside[0]] + 1}"
        raise ValueError(f"the entry at {place} lies outside the matrix, whose rows and columns count from 1")
    if symmetric:
        # Some programs store both triangles, so only entries whose mirror image is absent get one.
        alone = rows != columns
        if (rows < columns).any() and (rows > columns).any():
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


def _entries(text: bytes, columns: int, count: int) -> FloatArray:
    text = re.sub(rb"%.*", b"", text).translate(_FORTRAN_EXPONENTS)
    numbers, counts = kernels.parse_reals(np.frombuffer(text, np.uint8))
    if len(odd := np.flatnonzero(counts != columns)):
        hint = "; decimals need a point, not a comma" if b"," in text else ""
        raise ValueError(f"entry {odd[0] + 1:,} has {counts[odd[0]]} numbers, not {columns}{hint}")
    if len(counts) != count:
        raise ValueError(f"its sizes call for {count:,} entries, but it has {len(counts):,}")
    return numbers.reshape(count, columns)
