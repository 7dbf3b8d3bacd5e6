"""The nested nodes of one input, and the orthonormal polynomials of its distribution."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from varilens._checks import FloatArray
from varilens.inputs import Discrete, Marginal, Uniform

RULES = ("auto", "leja")
MAX_LEVEL = 100
MAX_UNIFORM_KNOTS = 4097
MAX_OTHER_KNOTS = 65  # what a marginal's fine rule resolves
FAR_TAIL = 1e-19
SPREAD_OUT = 0.1  # below this std / range, most Clenshaw-Curtis nodes would lie where the input never is


@dataclass(frozen=True)
class Rule:
    """How an input's nodes grow with the level, and where they lie."""

    marginal: Marginal
    step: int  # the nodes that each level adds, or 0 for Clenshaw-Curtis nodes, which double
    values: float = math.inf  # how many values the input can take

    def size(self, level: int) -> int:
        """The number of nodes up to this level."""
        if self.step:
            return int(min(1 + self.step * level, self.values))
        return 2**level + 1 if level else 1

    def added(self, top: int) -> list[int]:
        """The number of new nodes at each level from 0 to ``top``."""
        return [1] + [self.size(level + 1) - self.size(level) for level in range(top)]

    def next_size(self, level: int) -> int:
        """The new nodes of the level above this one: 0 once its values, its moments or its limit run out."""
        try:
            self.table(level + 1)
        except ValueError:
            if level > 0:  # an input must not stay unvaried in silence: its grid will be refused
                return 0
        return self.size(level + 1) - self.size(level) if level < MAX_LEVEL else 0

    def table(self, level: int) -> FloatArray:
        """Rows of knots, scales, centres and levels, with a column for each degree, in the input's units.

        With the orthonormal polynomials p, ``x p[j] = p[j+1] / scale[j+1] + centre[j] p[j] + p[j-1] /
        scale[j]``.
        """
        uniform = isinstance(self.marginal, Uniform)
        limit = MAX_UNIFORM_KNOTS if uniform else MAX_OTHER_KNOTS
        if self.size(level) > limit:
            raise ValueError(f"level {level} has {self.size(level):,} nodes, above its limit of {limit:,}")
        return _table(self, level)


def choose_rule(marginal: Marginal, name: str) -> Rule:
    """Clenshaw-Curtis nodes where an input fills a bounded range, and otherwise weighted Leja nodes."""
    step = 1 if name == "leja" else 2
    if isinstance(marginal, Discrete):
        values = int(np.count_nonzero(marginal.fine_rule()[1]))
        # Nothing lies between labels, so the first level has them all.
        return Rule(marginal, step if marginal.categories is None else values, values)
    low, high = marginal.support
    fills_range = math.isfinite(high - low) and marginal.std >= SPREAD_OUT * (high - low)
    return Rule(marginal, 0 if name == "auto" and fills_range else step)


@lru_cache(maxsize=2048)
def _table(rule: Rule, level: int) -> FloatArray:
    marginal, size = rule.marginal, rule.size(level)
    std = marginal.std
    if size == 1:
        middle = float(marginal.ppf(0.5)) if rule.step else sum(marginal.support) / 2
        spread = std if 0 < std < math.inf else abs(middle) or 1.0
        return np.array([[middle], [1 / spread], [middle], [0.0]])
    if not math.isfinite(std):
        raise ValueError("it has no finite variance, so polynomials of it lack moments; truncate it")
    a, b = marginal.recurrence(size)
    if isinstance(marginal, Uniform) or not rule.step:
        low, high = marginal.support
        share = _uniform_leja(size) if rule.step else _clenshaw_curtis(level)
        knots = (low * (1 - share) + high * share).clip(low, high)
    else:
        points, weights = marginal.fine_rule()
        if not isinstance(marginal, Discrete):
            _require_moments(marginal, a, b)
            weights = weights / np.gradient(points)
        knots = _leja(float(marginal.ppf(0.5)), points, weights, size)
    if len(b) < size or len(set(knots.tolist())) < size:
        raise ValueError(f"its range is too narrow for {size} distinct nodes in double precision")
    levels = np.array([rule.size(each) for each in range(level + 1)]).searchsorted(np.arange(size), "right")
    return np.array([knots, 1 / (std * b), marginal.mean + std * a, levels])


@cache
def _clenshaw_curtis(level: int) -> FloatArray:
    """Nodes in [0, 1]. Each level's come in a scattered order, which keeps Newton's form stable."""
    angles = [np.array([0.5, 0.0, 1.0])]
    newest = angles[0][:1]
    for _ in range(level - 1):
        newest = np.column_stack([newest / 2, 1 - newest / 2]).ravel()
        angles.append(newest)
    return (1 + np.sin(np.pi * (np.concatenate(angles) - 0.5))) / 2


@cache
def _uniform_leja(size: int) -> FloatArray:
    candidates = np.sort(_clenshaw_curtis(14))
    return _leja(0.5, candidates, np.ones(len(candidates)), size)


def _leja(first: float, candidates: FloatArray, density: FloatArray, size: int) -> FloatArray:
    """Each node maximises the root of the density times its distances from the nodes before it."""
    knots = [first]
    with np.errstate(divide="ignore"):
        score = np.log(density) / 2
        for _ in range(size - 1):
            score += np.log(np.abs(candidates - knots[-1]))
            # Round-off must not decide between mirror images: the nodes may be made on another machine.
            knots.append(candidates[np.argmax(score >= score.max() - 1e-9)])
    return np.array(knots)


def _require_moments(marginal: Marginal, a: FloatArray, b: FloatArray) -> None:
    """Refuse if the last orthonormal polynomial owes much of its norm to the farthest tails."""
    points, weights = marginal.fine_rule()
    t = (points - marginal.mean) / marginal.std
    below, p = np.zeros(len(t)), np.sqrt(weights)
    for k in range(len(a) - 1):
        below, p = p, ((t - a[k]) * p - b[k] * below) / b[k + 1]
    tail = np.minimum(np.cumsum(weights), np.cumsum(weights[::-1])[::-1])
    far = tail <= max(FAR_TAIL, 1e4 * tail.min())
    low, high = marginal.support
    if math.isinf(high - low) and not np.sum(p[far] ** 2) < 1e-2:
        raise ValueError(
            f"its tails are too heavy for polynomials of degree {len(a) - 1}: its moment of order "
            f"{2 * len(a) - 2} is infinite, or hangs on values too rare to matter. Lower its level, "
            "truncate it, or take its logarithm as the input"
        )
