"""Maps each input to about [0, 1], where standard normal weights suit it.

Sobol' indices do not change under a one-to-one map of an input, so any such map will do.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from varilens._checks import FloatArray, require_finite
from varilens.inputs import Categorical, Discrete, Inputs, Marginal, Normal, Uniform
from varilens.inputs.marginal import Rule

# At a larger spread the tails of the exponentials, where there are no runs, would dominate the variance.
UNBOUNDED_SPREAD = 1 / 6
MAX_SCORE = 8.0
MAX_COLUMNS = 10_000
# Gauss rules of these sizes integrate the neurons, and their products, to round-off.
BOUNDED_NODES, UNBOUNDED_NODES = 20, 26


@dataclass(frozen=True)
class Scaling:
    """The neurons see (warp(x) - origin) * scale. A categorical input takes a column for each label."""

    warps: list[str]  # for each input "none", "log", "score" or "category"; empty if all are "none"
    owners: FloatArray  # the input behind each column
    origin: FloatArray
    scale: FloatArray
    limits: FloatArray | None = None  # (2, columns): warped values are clipped to these

    def warp(self, X: FloatArray, inputs: Inputs) -> FloatArray:
        if not self.warps and self.limits is None:
            return X
        require_finite(X, "X")  # the kernel would no longer see an infinity
        if self.warps:
            parts = zip(self.warps, X.T, inputs.marginals, inputs.names, strict=True)
            X = np.column_stack([_warp(*part) for part in parts])
        return X if self.limits is None else X.clip(*self.limits)

    def limited(self, runs: FloatArray, inputs: Inputs, margin: float) -> "Scaling":
        """Clip each input with tails at ``margin`` standard deviations beyond the warped runs."""
        limits = np.repeat([[-np.inf], [np.inf]], len(self.owners), axis=1)
        for k, marginal in enumerate(inputs.marginals):
            if not isinstance(marginal, Uniform | Categorical):
                column = np.searchsorted(self.owners, k)
                values = runs[:, column]
                tails = self._warped_law(marginal, k)
                if tails.support[0] < values.min() or values.max() < tails.support[1]:
                    limits[:, column] = values.min() - margin * tails.std, values.max() + margin * tails.std
        return replace(self, limits=limits if np.isfinite(limits).any() else None)

    def _warped_law(self, marginal: Marginal, k: int) -> Marginal:
        warp = self.warps[k] if self.warps else "none"
        if warp == "log":
            values, weights = marginal.fine_rule()
            return Discrete(np.log(values), weights)
        return Normal() if warp == "score" else marginal

    def rules(self, inputs: Inputs) -> list[Rule]:
        """For each input, scaled nodes (a row each) and weights that integrate over it."""
        return [self._rule(self._warped_law(marginal, k), k) for k, marginal in enumerate(inputs.marginals)]

    def _rule(self, law: Marginal, k: int) -> Rule:
        if type(law) is Uniform or (type(law) is Normal and self.limits is None):
            return _standard_rule(bounded=type(law) is Uniform)
        column = np.searchsorted(self.owners, k)
        values, weights = law.fine_rule()
        if isinstance(law, Categorical):
            return np.eye(len(values)) * self.scale[column], weights
        if self.limits is not None:
            values = values.clip(*self.limits[:, column])
        nodes = (values - self.origin[column]) * self.scale[column]
        if len(nodes) > BOUNDED_NODES:
            nodes, weights = Discrete(nodes, weights).quadrature(BOUNDED_NODES)
        return nodes[:, None], weights


@cache
def _standard_rule(bounded: bool) -> Rule:
    law, nodes = (
        (Uniform(0, 1), BOUNDED_NODES) if bounded else (Normal(0.5, UNBOUNDED_SPREAD), UNBOUNDED_NODES)
    )
    points, weights = law.quadrature(nodes)
    return points[:, None], weights


def _warp(warp: str, x: FloatArray, marginal: Marginal, name: str) -> FloatArray:
    if warp == "category":
        return (x[:, None] == np.arange(len(marginal.categories or ()))).astype(float)
    if warp == "score":
        return np.clip(Normal().ppf(marginal.cdf(x)), -MAX_SCORE, MAX_SCORE)
    if warp == "log":
        if (x <= 0).any():
            raise ValueError(
                f"input {name!r} is modelled on a logarithmic scale, so it cannot be {x.min():g}"
            )
        return np.log(x)
    return x


def _spans_decades(marginal: Marginal) -> bool:
    """Whether the values crowd at the low end of their range, and at neither end of its logarithm."""
    low, median, high = marginal.ppf([0, 0.5, 1])
    if not 0 < low < median < high:
        return False
    linear, logarithmic = (median - low) / (high - low), np.log(median / low) / np.log(high / low)
    return bool(linear < 0.25 and logarithmic < 0.65)


def _has_thin_tails(marginal: Marginal) -> bool:
    """Whether nearly all the values lie in under half of the range, so that the bounds say little."""
    low, lower, upper, high = marginal.ppf([0, 1e-4, 1 - 1e-4, 1])
    return bool(upper - lower < (high - low) / 2)


def _columns(marginal: Marginal) -> tuple[str, list[tuple[float, float]]]:
    """An input's warp, and the origin and scale of each column that it takes."""
    if marginal.categories is not None:
        return "category", [(0, np.sqrt(0.5))] * len(marginal.categories)  # two labels lie 1 apart
    if isinstance(marginal, Normal):
        width = marginal.std / UNBOUNDED_SPREAD
        return "none", [(marginal.mean - width / 2, 1 / width)]
    low, high = marginal.support
    if np.isinf(high - low) or (not isinstance(marginal, Discrete) and _has_thin_tails(marginal)):
        return "score", [(-0.5 / UNBOUNDED_SPREAD, UNBOUNDED_SPREAD)]
    if _spans_decades(marginal):
        return "log", [(np.log(low), 1 / np.log(high / low))]
    return "none", [(low, 1 / (high - low) if high > low else 0)]


def choose_scaling(inputs: Inputs) -> Scaling:
    warps, columns = zip(*map(_columns, inputs.marginals), strict=True)
    counts = list(map(len, columns))
    if sum(counts) > MAX_COLUMNS:
        raise ValueError(f"an ELM takes at most {MAX_COLUMNS:,} inputs and labels, not {sum(counts):,}")
    origin, scale = np.concatenate(columns, dtype=float).T.copy()
    owners = np.repeat(np.arange(len(inputs), dtype=float), counts)
    return Scaling(list(warps) if set(warps) != {"none"} else [], owners, origin, scale)
