"""The scrambled Sobol' sequence of ``scipy.stats.qmc``, bit for bit, without its slow import."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray

BITS = 30
MAX_COLUMNS = 21_201
_PLACES = 2 ** np.arange(BITS - 1, -1, -1, dtype=np.uint32)  # of a fraction's binary digits


def sobol_points(rows: int, columns: int, rng: "np.random.Generator") -> FloatArray:
    """Each point lies in the middle of its cell of width ``2**-BITS``, so none touches the cube's faces."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"a Sobol' design can have {MAX_COLUMNS:,} columns, not {columns:,}")
    if rng.bit_generator.seed_seq is None:  # a legacy RandomState, which cannot spawn
        rng = np.random.default_rng(rng.integers(2**63))
    try:
        directions = _directions(columns)[: (rows - 1).bit_length()]
    except (OSError, KeyError):  # SciPy does not promise to keep its table in that file
        from scipy.stats import qmc

        engine = qmc.Sobol(columns, bits=BITS, rng=rng)
        # The first point is drawn alone because SciPy warns unless a first draw is a power of two.
        return np.vstack([engine.random(1), engine.random(rows - 1)]) + 0.5 ** (BITS + 1)

    # A digital shift, and for each column a random unit lower triangular matrix over the integers modulo 2.
    (rng,) = rng.spawn(1)
    shift = rng.integers(2, size=(columns, BITS), dtype=np.uint32) @ _PLACES[::-1]
    matrices = (rng.integers(2, size=(columns, BITS, BITS), dtype=np.uint32) @ _PLACES) & ~(_PLACES - 1)
    directions = (np.bitwise_count(directions[..., None] & (matrices | _PLACES)) & 1) @ _PLACES

    # In Gray code order, the next 2**k points are the first 2**k in reverse, plus direction k.
    cells = np.empty((rows, columns), np.int32)
    cells[0] = 2 * shift + 1
    for k, direction in enumerate(2 * directions.astype(np.int32)):
        following = cells[2**k : 2 ** (k + 1)]
        np.bitwise_xor(cells[2**k - 1 :: -1][: len(following)], direction, out=following)
    return np.multiply(cells, 0.5 ** (BITS + 1), dtype=np.float64)


@cache
def _table() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Joe and Kuo's primitive polynomials and initial direction numbers, from SciPy's copy."""
    scipy = find_spec("scipy")
    with np.load(Path(str(scipy and scipy.origin)).parent / "stats/_sobol_direction_numbers.npz") as table:
        return table["poly"], table["vinit"]


@cache
def _directions(columns: int) -> NDArray[np.uint32]:
    """The (BITS, columns) direction numbers, by the recurrence of Bratley and Fox."""
    numbers = np.ones((BITS, columns), np.uint32)
    for column, polynomial, initial in zip(range(1, columns), *(each[1:] for each in _table()), strict=False):
        degree = int(polynomial).bit_length() - 1
        lags = [lag for lag in range(1, degree + 1) if polynomial >> (degree - lag) & 1]
        m = initial[:degree].tolist()
        while len(m) < BITS:
            m.append(m[-degree])
            for lag in lags:
                m[-1] ^= m[-1 - lag] << lag
        numbers[:, column] = m
    return numbers * _PLACES[:, None]
