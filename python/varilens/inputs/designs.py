"""Designs of experiments in the open unit cube."""

import numpy as np

from varilens._checks import FloatArray, RandomState, generator

METHODS = ("lhs", "sobol", "random")
_SOBOL_BITS = 30


def unit_design(rows: int, columns: int, method: str, random_state: RandomState) -> FloatArray:
    """Points strictly inside the cube, so that unbounded inputs get finite values."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}")
    rng = generator(random_state)
    if method == "sobol":
        from scipy.stats import qmc

        engine = qmc.Sobol(columns, bits=_SOBOL_BITS, rng=rng)
        # The first point is drawn alone because SciPy warns unless a first draw is a power of two.
        return np.vstack([engine.random(1), engine.random(rows - 1)]) + 0.5 ** (_SOBOL_BITS + 1)
    points = rng.random((rows, columns))
    if method == "lhs":
        for column in points.T:
            column += rng.permutation(rows)
        points /= rows
    return np.clip(points, 2.0**-53, 1 - 2.0**-53, out=points)
