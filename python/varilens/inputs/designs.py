"""Designs of experiments in the open unit cube."""

import numpy as np

from varilens._checks import FloatArray, RandomState, generator
from varilens.inputs.sobol import sobol_points

METHODS = ("lhs", "sobol", "random")


def unit_design(rows: int, columns: int, method: str, random_state: RandomState) -> FloatArray:
    """Points strictly inside the cube, so that unbounded inputs get finite values."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}")
    rng = generator(random_state)
    if method == "sobol":
        return sobol_points(rows, columns, rng)
    points = rng.random((rows, columns))
    if method == "lhs":
        for column in points.T:
            column += rng.permutation(rows)
        points /= rows
    return np.clip(points, 2.0**-53, 1 - 2.0**-53, out=points)
