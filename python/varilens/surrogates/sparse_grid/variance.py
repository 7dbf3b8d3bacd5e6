"""Sobol' indices from orthonormal coefficients: each square is the variance of one term."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from varilens._checks import CONSTANT, FloatArray
from varilens.inputs import Inputs
from varilens.surrogates.sparse_grid.grid import Grid
from varilens.surrogates.sparse_grid.rules import choose_rule

MAX_PAIR_INDICES = 20_000_000
UNSETTLED = 0.1  # as a share of variance


class Terms:
    """An interpolant in the orthonormal polynomials of its inputs, or just the ``kept`` part of it."""

    def __init__(self, grid: Grid, surpluses: FloatArray, kept: Any = None) -> None:
        self._grid, weights = grid, np.ones(len(grid)) if kept is None else kept
        terms, units = grid.basis.orthonormalize(grid.centres, surpluses, weights)
        mean, terms[0] = terms[0].copy(), 0
        self._squares = np.square(terms, out=terms)
        whole = np.einsum("ij->j", self._squares)
        whole[np.sqrt(whole) <= CONSTANT * np.abs(mean)] = 0  # it is only round-off
        self._whole = np.where(whole > 0, whole, np.nan)
        with np.errstate(over="ignore"):
            self.mean, self.deviation, self.variance = (
                mean * units,
                np.sqrt(whole) * units,
                whole * units * units,
            )

    def largest_shares(self) -> FloatArray:
        """Each term's share of the variance of the output in which it has the most."""
        return np.fmax.reduce(self._squares / self._whole, axis=1, initial=0)

    def indices(self, group_of: Sequence[int]) -> dict[str, Any]:
        """The arrays of a SobolResult for groups of inputs, numbered from 0."""
        groups = max(group_of) + 1
        with_pairs = len(self.mean) * groups**2 <= MAX_PAIR_INDICES
        parts = self._grid.basis.sum_by_group(group_of, groups, self._squares, with_pairs)
        first, total, shapley, pairs = ((part / self._whole).T for part in parts)
        second = pairs.reshape(-1, groups, groups) if with_pairs else None
        return {"first_order": first, "total_order": total, "shapley": shapley, "second_order": second}

    def cautions(self, inputs: Inputs, last_level: FloatArray) -> list[str]:
        """For each output, why the grid looks too coarse for its indices to be the model's, if it does.

        ``last_level`` is the deviation of what the highest total level adds.
        """
        grid, values = self._grid, [choose_rule(marginal, "auto").values for marginal in inputs.marginals]
        if math.inf not in values and len(grid) == math.prod(values):
            return [""] * len(self.mean)  # every case was run
        sizes = zip(inputs.names, np.diff(grid.starts), values, strict=True)
        fixed = [name for name, nodes, most in sizes if nodes == 1 < most]
        never = [f"the grid never varies {', '.join(fixed)}"] if fixed else []
        still = [f"the grid's last level still adds over {UNSETTLED:.0%} of the variance"]
        settled, unsettled = (
            f"Caution: {' and '.join(faults)}, so the model's indices may differ." if faults else ""
            for faults in (never, never + still)
        )
        is_unsettled = (last_level > math.sqrt(UNSETTLED) * self.deviation) & (self.deviation > 0)
        return [unsettled if each else settled for each in is_unsettled.tolist()]
