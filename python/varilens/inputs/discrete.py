"""Distributions on finitely many values: counts, levels, categories, and a column's own distribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varilens._checks import FloatArray, real_array
from varilens.inputs.marginal import Marginal, Rule


class Discrete(Marginal):
    """Numbers with weights, equal by default. Repeated values add up, so a sample gives its own law."""

    def __init__(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        values = real_array(values, "its values")
        if values.ndim != 1 or values.size == 0 or not np.isfinite(values).all():
            raise ValueError("it needs a list of one or more finite values")
        if weights is None:
            self._values, counts = np.unique(values, return_counts=True)
            self._weights = counts.astype(float)
        else:
            weights = real_array(weights, "its weights")
            if weights.shape != values.shape:
                raise ValueError(f"it has {len(values)} values but {weights.size} weights")
            if (weights < 0).any() or not 0 < weights.sum() < np.inf:
                raise ValueError("its weights must be finite, not negative, and not all zero")
            self._values, position = np.unique(values, return_inverse=True)
            self._weights = np.bincount(position, weights)  # as given, so that plain data restores them
        self._cumulative = np.append(0.0, np.cumsum(self._weights))
        self._cumulative /= self._cumulative[-1]

    def ppf(self, probability: ArrayLike) -> FloatArray:
        # The floor steps over leading values of weight zero.
        probability = np.clip(real_array(probability, "probability"), np.finfo(float).tiny, 1)
        return np.append(self._values, np.nan)[np.searchsorted(self._cumulative[1:], probability)]

    def cdf(self, x: ArrayLike) -> FloatArray:
        x = real_array(x, "x")
        return np.where(np.isnan(x), np.nan, self._cumulative[np.searchsorted(self._values, x, "right")])

    def fine_rule(self) -> Rule:
        return self._values.copy(), self._weights / self._weights.sum()

    def to_dict(self) -> dict[str, Any]:
        return {"values": self._values.tolist(), "weights": self._weights.tolist()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Discrete) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(self._cumulative.tobytes())

    def __repr__(self) -> str:
        return f"Discrete({len(self._values):,} values from {self._values[0]:g} to {self._values[-1]:g})"


class Categorical(Discrete):
    """Unordered labels. In an array of numbers, each is its position in ``categories``."""

    def __init__(self, categories: Sequence[str], weights: ArrayLike | None = None) -> None:
        self._categories = tuple(map(str, categories))
        if len(set(self._categories)) < len(self._categories):
            raise ValueError(f"its categories repeat: {', '.join(self._categories)}")
        super().__init__(np.arange(len(self._categories)), weights)

    @property
    def categories(self) -> tuple[str, ...]:
        return self._categories

    def to_dict(self) -> dict[str, Any]:
        return {"values": list(self._categories), "weights": self._weights.tolist()}

    def __repr__(self) -> str:
        return f"Categorical({list(self._categories)})"
