"""Sobol' indices from orthonormal coefficients: each square is the variance of one term."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from varilens._checks import CONSTANT, FloatArray
from varilens.inputs import Inputs
from varilens.surrogates._columns import column_range
from varilens.surrogates.sparse_grid.grid import Grid
from varilens.surrogates.sparse_grid.rules import choose_rule

MAX_PAIR_INDICES = 20_000_000
UNSETTLED = 0.1  # as a share of variance


class Terms:
    """The variance of each term of an interpolant, in units in which no square overflows."""

    def __init__(self, grid: Grid, surpluses: FloatArray, threads: int) -> None:
        self._grid, self._surpluses, self._threads = grid, surpluses, threads
        largest = np.abs(column_range(surpluses)).max(axis=0)
        self._units = np.where(largest > 0, largest, 1)
        self.mean, self._squares, whole = self._expand(surpluses)
        varies = np.sqrt(whole) > CONSTANT * np.abs(self.mean / self._units)
        self._whole = np.where(varies, whole, np.nan)
        with np.errstate(over="ignore"):
            self.variance = varies * whole * self._units * self._units

    def _expand(self, surpluses: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each output's mean, its variance by term, and their sum."""
        terms = self._grid.basis().orthonormalize(self._grid.centres, surpluses, self._threads)
        mean, terms[0] = terms[0].copy(), 0
        np.square(np.divide(terms, self._units, out=terms), out=terms)
        return mean, terms, np.einsum("ij->j", terms)

    def largest_shares(self) -> FloatArray:
        """Each term's share of the variance of the output in which it has the most."""
        return np.nan_to_num(self._squares / self._whole).max(axis=1)

    def indices(self, group_of: Sequence[int]) -> dict[str, Any]:
        """The arrays of a SobolResult for groups of inputs, numbered from 0."""
        groups = max(group_of) + 1
        with_pairs = len(self.mean) * groups**2 <= MAX_PAIR_INDICES
        parts = self._grid.basis().sum_by_group(group_of, groups, self._squares, with_pairs)
        first, total, shapley, pairs = ((part / self._whole).T for part in parts)
        second = pairs.reshape(-1, groups, groups) if with_pairs else None
        return {"first_order": first, "total_order": total, "shapley": shapley, "second_order": second}

    def cautions(self, inputs: Inputs) -> list[str]:
        """For each output, why the grid looks too coarse for its indices to be the model's, if it does."""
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
        levels = grid.basis().sum_over_factors(grid.levels)
        added = self._expand(self._surpluses * (levels == levels.max())[:, None])[2]
        return [unsettled if much else settled for much in (added > UNSETTLED * self._whole).tolist()]
