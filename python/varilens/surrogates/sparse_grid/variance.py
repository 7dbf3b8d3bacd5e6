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


def variance_shares(coefficients: FloatArray) -> FloatArray:
    """Each term's share of each output's variance: 0 for the constant term, and NaN for a constant output."""
    size = np.abs(coefficients[1:]).max(axis=0, initial=0)
    size[size <= CONSTANT * np.abs(coefficients[0])] = np.nan
    shares = np.zeros_like(coefficients) / size
    shares[1:] = (coefficients[1:] / size) ** 2
    return shares / shares.sum(axis=0)


def cautions(grid: Grid, inputs: Inputs, surpluses: FloatArray, coefficients: FloatArray) -> list[str]:
    """For each output, why the grid looks too coarse for its indices to be the model's, if it does."""
    values = [choose_rule(marginal, "auto").values for marginal in inputs.marginals]
    if math.inf not in values and len(grid) == math.prod(values):
        return [""] * surpluses.shape[1]  # every case was run
    sizes = zip(inputs.names, np.diff(grid.starts), values, strict=True)
    fixed = [name for name, nodes, most in sizes if nodes == 1 < most]
    verdicts = []
    for share in _unsettled_shares(grid, surpluses, coefficients):
        faults = [f"the grid never varies {', '.join(fixed)}"] if fixed else []
        if share > UNSETTLED:
            faults.append(f"the grid's last level still adds over {UNSETTLED:.0%} of the variance")
        verdicts.append(
            f"Caution: {' and '.join(faults)}, so the model's indices may differ." if faults else ""
        )
    return verdicts


def _unsettled_shares(grid: Grid, surpluses: FloatArray, coefficients: FloatArray) -> FloatArray:
    """For each output, the variance of what the highest total level adds, as a share of the whole."""
    nodes, ancestors = grid.paths()
    totals = np.bincount(nodes, grid.levels[grid.factors[ancestors]], len(grid))
    added = grid.basis().orthonormalize(grid.centres, surpluses * (totals == totals.max())[:, None], 1)
    part, whole = (np.hypot.reduce(each[1:], initial=0) for each in (added, coefficients))
    return (
        np.divide(part, whole, out=np.zeros(len(whole)), where=whole > CONSTANT * np.abs(coefficients[0]))
        ** 2
    )


def sobol_indices(grid: Grid, shares: FloatArray, group_of: Sequence[int]) -> dict[str, Any]:
    """The arrays of a SobolResult for groups of inputs, numbered from 0."""
    from scipy.sparse import csr_array

    groups, outputs = max(group_of) + 1, shares.shape[1]
    terms, ancestors = grid.paths()
    members = np.asarray(group_of)[grid.last_inputs()[ancestors]]
    involves = csr_array((np.ones(len(terms)), (terms, members)), shape=(len(grid), groups)).sign()
    order = np.diff(involves.indptr)[:, None]

    blank = shares[0][:, None]  # 0, or NaN for a constant output
    arrays = {
        "first_order": (involves.T @ (shares * (order == 1))).T + blank,
        "total_order": (involves.T @ shares).T + blank,
        "shapley": (involves.T @ (shares / np.maximum(order, 1))).T + blank,
    }
    if outputs * groups**2 <= MAX_PAIR_INDICES:
        pairs = np.flatnonzero(order == 2)
        first = involves.indptr[pairs]
        second_order = np.zeros((groups, groups, outputs)) + shares[0]
        np.add.at(second_order, (involves.indices[first], involves.indices[first + 1]), shares[pairs])
        arrays["second_order"] = second_order.T + second_order.transpose(2, 0, 1)
    return arrays
