"""Designs of experiments. The same seed must always give the same one, since run stores resume on it."""

from collections.abc import Sequence

import numpy as np

from varilens._checks import FloatArray, RandomState, generator
from varilens.inputs.marginal import Marginal, Uniform
from varilens.inputs.sobol import sobol_points

METHODS = ("lhs", "sobol", "random")


def design(rows: int, marginals: Sequence[Marginal], method: str, random_state: RandomState) -> FloatArray:
    """The quantiles at points strictly inside the unit cube, so that unbounded inputs get finite values."""
    from varilens._core import designs as kernels

    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}")
    rng = generator(random_state)
    shape = rows, len(marginals)
    X = sobol_points(*shape, rng) if method == "sobol" else rng.random(shape)
    if method == "lhs":
        with rng.bit_generator.lock:
            kernels.stratify(X, rng.bit_generator.capsule)
    low, high = np.array(
        [each.support if isinstance(each, Uniform) else (0, 1) for each in marginals], float
    ).T
    kernels.stretch(X, low, high)
    for column, marginal in zip(X.T, marginals, strict=True):
        if not isinstance(marginal, Uniform):
            column[:] = marginal.ppf(column)
    return X
