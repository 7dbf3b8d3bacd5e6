"""Cheap test functions whose Sobol' indices are known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from varilens._checks import FloatArray, real_array, real_number, whole_number
from varilens.inputs import Inputs

LARGEST = 1e50  # of a coefficient, so that variances cannot overflow


@dataclass(frozen=True, eq=False)
class KnownModel:
    """A model with its inputs and its true indices. Call it on rows of X, or on one row."""

    function: Callable[[FloatArray], FloatArray] = field(repr=False)
    inputs: Inputs
    first_order: FloatArray
    total_order: FloatArray

    def __call__(self, X: Any) -> Any:
        is_named_row = hasattr(X, "items") and {np.ndim(value) for _, value in X.items()} == {0}
        if is_named_row:
            return float(self({name: [value] for name, value in X.items()})[0])
        if np.ndim(X) == 1:
            return float(self([list(X)])[0])
        return self.function(self.inputs.encode(X, copy=False))


def _by_columns(formula: Callable[[FloatArray], FloatArray], X: FloatArray) -> FloatArray:
    """NumPy is several times quicker along contiguous columns that fit the cache than across short rows."""
    values = np.empty(len(X))
    for first in range(0, len(X), 2048):
        values[first : first + 2048] = formula(X[first : first + 2048].T.copy())
    return values


def _ishigami(X: FloatArray, a: float, b: float) -> FloatArray:
    return np.sin(X[:, 0]) * (1 + b * (X[:, 2] ** 2) ** 2) + a * np.sin(X[:, 1]) ** 2


def ishigami(a: float = 7.0, b: float = 0.1) -> KnownModel:
    """sin x1 + a sin² x2 + b x3⁴ sin x1 on [-π, π]³, where x3 acts only together with x1."""
    a, b = real_number(a, "a", -LARGEST, LARGEST), real_number(b, "b", -LARGEST, LARGEST)
    main = np.array([(1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 0])
    joint = 8 * b**2 * np.pi**8 / 225
    variance = main.sum() + joint
    total = main + joint * np.array([1, 0, 1])
    inputs = Inputs([(-np.pi, np.pi)] * 3)
    return KnownModel(partial(_ishigami, a=a, b=b), inputs, main / variance, total / variance)


def _g_function(X: FloatArray, a: FloatArray) -> FloatArray:
    def product(x: FloatArray) -> FloatArray:
        x -= 0.5
        np.abs(x, out=x)
        x += a[:, None] / 4
        x *= 4 / (1 + a[:, None])
        return x.prod(axis=0)

    return _by_columns(product, X)


def g_function(a: Sequence[float] = (1, 2, 5, 10, 20, 50, 100, 500)) -> KnownModel:
    """Sobol's product of (|4 x_k - 2| + a_k) / (1 + a_k) on the unit cube: kinked, and led by small a_k."""
    weights = real_array(a, "a").copy()
    if weights.ndim != 1 or weights.size == 0 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"a must be a list of numbers of at least 0, not {a!r}")
    main = 1 / (3 * (1 + weights) ** 2)
    variance = np.expm1(np.log1p(main).sum())
    total = main * (1 + variance) / (1 + main)
    inputs = Inputs([(0, 1)] * len(weights))
    return KnownModel(partial(_g_function, a=weights), inputs, main / variance, total / variance)


def _f_delta(X: FloatArray, delta: float) -> FloatArray:
    return _by_columns(lambda x: x.sum(axis=0) + delta * np.add(x, 1, out=x).prod(axis=0), X)


def f_delta(delta: float = 1e-3, dimension: int = 15) -> KnownModel:
    """Darges's sum of x_k plus delta times the product of (1 + x_k), on the unit cube."""
    d = whole_number(dimension, "dimension", 1, 400)
    delta = real_number(delta, "delta", -LARGEST, LARGEST)
    # Each factor 1 + x has mean 3/2 and variance 1/12, which is 1/27 of its squared mean.
    slope = delta * 1.5 ** (d - 1)
    main = (1 + slope) ** 2 / 12
    variance = d * main + (1.5 * slope) ** 2 * ((28 / 27) ** d - 1 - d / 27)
    total = main + slope**2 / 12 * ((28 / 27) ** (d - 1) - 1)
    inputs = Inputs([(0, 1)] * d)
    return KnownModel(
        partial(_f_delta, delta=delta), inputs, np.full(d, main / variance), np.full(d, total / variance)
    )


def _borehole(X: FloatArray) -> FloatArray:
    rw, r, Tu, Hu, Tl, Hl, L, Kw = X.T
    log_ratio = np.log(r / rw)
    return 2 * np.pi * Tu * (Hu - Hl) / (log_ratio * (1 + Tu / Tl) + 2 * L * Tu / (rw**2 * Kw))


def borehole() -> KnownModel:
    """Water flow through a borehole between two aquifers, in m³ a year. Its indices come from quadrature."""
    table = {  # lower and upper bound, first-order and total index
        "rw": (0.05, 0.15, 0.8289214189, 0.8668340111),
        "r": (100, 50000, 1.104169142e-06, 2.321956109e-06),
        "Tu": (63070, 115600, 5.274608715e-12, 1.068223288e-11),
        "Hu": (990, 1110, 0.04138503715, 0.05410961415),
        "Tl": (63.1, 116, 5.298052025e-06, 1.072718136e-05),
        "Hl": (700, 820, 0.04138503715, 0.05410961415),
        "L": (1120, 1680, 0.03934199274, 0.0520773092),
        "Kw": (9855, 12045, 0.009521600479, 0.01273078369),
    }
    first_order, total_order = np.array([row[2:] for row in table.values()]).T
    return KnownModel(
        _borehole, Inputs({name: row[:2] for name, row in table.items()}), first_order, total_order
    )
