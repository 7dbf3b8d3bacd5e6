"""The distribution of one input, as every surrogate sees it, and the two with closed forms."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varilens._checks import FloatArray, real_array, whole_number

MAX_NODES = 10_000  # of a Gauss rule

Rule = tuple[FloatArray, FloatArray]  # ascending nodes, and weights that sum to one


@cache
def _legendre_rule(order: int) -> Rule:
    return np.polynomial.legendre.leggauss(order)


def composite_gauss(low: float, high: float, panels: int, order: int) -> Rule:
    """Gauss-Legendre rules on equal panels of an interval."""
    nodes, weights = _legendre_rule(order)
    fractions = (np.arange(panels)[:, None] + (nodes + 1) / 2).ravel() / panels
    return low + (high - low) * fractions, np.tile(weights, panels) / (2 * panels)


def normal_rule() -> Rule:
    """A fine rule for the standard normal distribution, out to tails of 1e-23."""
    scores, weights = composite_gauss(-10, 10, panels=64, order=10)
    weights *= np.exp(-(scores**2) / 2)
    return scores, weights / weights.sum()


class Marginal(ABC):
    """An immutable distribution on the real line. A categorical one takes the values 0, 1, 2..."""

    @abstractmethod
    def ppf(self, probability: ArrayLike) -> FloatArray:
        """The quantile function."""

    @abstractmethod
    def cdf(self, x: ArrayLike) -> FloatArray:
        """The probability of a value of at most ``x``."""

    @abstractmethod
    def fine_rule(self) -> Rule:
        """Nodes and weights that stand in for the distribution: a discrete one's own, or several hundred."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain data from which :class:`Inputs` builds this distribution again."""

    @property
    def categories(self) -> tuple[str, ...] | None:
        """The label of each value of a categorical input, otherwise None."""
        return None

    @property
    def support(self) -> tuple[float, float]:
        """The least and greatest values, which may be infinite."""
        low, high = self.ppf([0.0, 1.0])
        return float(low), float(high)

    @property
    def mean(self) -> float:
        nodes, weights = self.fine_rule()
        return float(weights @ nodes)

    @property
    def std(self) -> float:
        nodes, weights = self.fine_rule()
        return math.hypot(*(np.sqrt(weights) * (nodes - self.mean)))  # hypot cannot overflow

    def recurrence(self, n: int) -> tuple[FloatArray, FloatArray]:
        """Coefficients (a, b) of the first ``n`` orthonormal polynomials in t = (x - mean) / std.

        ``b[k + 1] p[k + 1] = (t - a[k]) p[k] - b[k] p[k - 1]``, with ``p[0] = b[0] = 1``. A distribution
        on fewer than ``n`` values has only that many polynomials.
        """
        mean, std = self.mean, self.std
        if not math.isfinite(std):
            raise ValueError(f"{self} has no finite variance; truncate it")
        nodes, weights = self.fine_rule()
        t = (nodes - mean) / (std or 1.0)
        n = min(n, int(np.count_nonzero(weights)))
        a, b = np.zeros(n), np.ones(n)
        basis = np.empty((n, len(t)))
        vector = np.sqrt(weights)
        for k in range(n):  # Lanczos; reorthogonalising twice keeps it stable
            b[k] = np.linalg.norm(vector)
            basis[k] = vector / b[k]
            vector = t * basis[k]
            a[k] = basis[k] @ vector
            for _ in range(2):
                vector -= (basis[: k + 1] @ vector) @ basis[: k + 1]
        return a, b

    def quadrature(self, n: int) -> Rule:
        """The Gauss rule of at most ``n`` nodes, exact for polynomials of degree below ``2 n``."""
        a, b = self.recurrence(whole_number(n, "the number of nodes", 1, MAX_NODES))
        nodes, vectors = np.linalg.eigh(np.diag(a) + np.diag(b[1:], -1))
        return self.mean + self.std * nodes, vectors[0] ** 2


@dataclass(frozen=True)
class Uniform(Marginal):
    low: float
    high: float

    def __post_init__(self) -> None:
        if not math.isfinite(self.high - self.low):
            raise ValueError(f"its bounds must be finite, not {self.low} and {self.high}")
        if self.low >= self.high:
            fault = "reversed" if self.low > self.high else "equal"
            raise ValueError(
                f"its bounds are {fault}: the lower, {self.low}, must be below the upper, {self.high}"
            )

    def ppf(self, probability: ArrayLike) -> FloatArray:
        probability = real_array(probability, "probability")
        return np.minimum(self.low + (self.high - self.low) * probability, self.high)

    def cdf(self, x: ArrayLike) -> FloatArray:
        return np.clip((real_array(x, "x") - self.low) / (self.high - self.low), 0, 1)

    def fine_rule(self) -> Rule:
        return composite_gauss(self.low, self.high, panels=32, order=12)

    def to_dict(self) -> dict[str, Any]:
        return {"distribution": "uniform", "low": self.low, "high": self.high}

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def mean(self) -> float:
        return self.low / 2 + self.high / 2

    @property
    def std(self) -> float:
        return (self.high - self.low) / math.sqrt(12)

    def recurrence(self, n: int) -> tuple[FloatArray, FloatArray]:
        k = np.arange(1, n)
        return np.zeros(n), np.append(1.0, k * np.sqrt(3 / (4 * k**2 - 1)))


@dataclass(frozen=True)
class Normal(Marginal):
    loc: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.loc) and 0 < self.scale < math.inf):
            raise ValueError(
                "a normal distribution needs a finite mean and a positive standard deviation, "
                f"not {self.loc} and {self.scale}"
            )

    def ppf(self, probability: ArrayLike) -> FloatArray:
        from scipy.special import ndtri

        return self.loc + self.scale * ndtri(real_array(probability, "probability"))

    def cdf(self, x: ArrayLike) -> FloatArray:
        from scipy.special import ndtr

        return ndtr((real_array(x, "x") - self.loc) / self.scale)

    def fine_rule(self) -> Rule:
        scores, weights = normal_rule()
        return self.loc + self.scale * scores, weights

    def to_dict(self) -> dict[str, Any]:
        return {"distribution": "norm", "loc": self.loc, "scale": self.scale}

    @property
    def mean(self) -> float:
        return self.loc

    @property
    def std(self) -> float:
        return self.scale

    def recurrence(self, n: int) -> tuple[FloatArray, FloatArray]:
        return np.zeros(n), np.sqrt(np.maximum(np.arange(n), 1.0))
