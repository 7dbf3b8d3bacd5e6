"""Sobol' indices from orthonormal coefficients: each square is the variance of one term."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from varilens._checks import FloatArray
from varilens.surrogates._columns import CONSTANT
from varilens.surrogates.sparse_grid.grid import Grid

MAX_PAIR_INDICES = 20_000_000


def variance_shares(coefficients: FloatArray) -> FloatArray:
    """Each term's share of each output's variance: 0 for the constant term, and NaN for a constant output."""
    size = np.abs(coefficients[1:]).max(axis=0, initial=0)
    size[size <= CONSTANT * np.abs(coefficients[0])] = np.nan
    shares = np.zeros_like(coefficients) / size
    shares[1:] = (coefficients[1:] / size) ** 2
    return shares / shares.sum(axis=0)


def sobol_indices(grid: Grid, shares: FloatArray, group_of: Sequence[int]) -> dict[str, Any]:
    """The arrays of a SobolResult for groups of inputs, numbered from 0."""
    from scipy.sparse import csr_array

    groups, outputs = max(group_of) + 1, shares.shape[1]
    last_groups = np.asarray(group_of)[grid.last_inputs()]
    # In depth-first order, a node's ancestor at any depth is the latest node of that depth.
    terms, members = [np.zeros(0, int)], [np.zeros(0, int)]
    for depth in range(1, grid.depths.max() + 1):
        ancestors = np.maximum.accumulate(np.where(grid.depths == depth, np.arange(len(grid)), 0))
        terms.append(np.flatnonzero(grid.depths >= depth))
        members.append(last_groups[ancestors[terms[-1]]])
    entries = np.concatenate(terms), np.concatenate(members)
    involves = csr_array((np.ones(len(entries[0])), entries), shape=(len(grid), groups)).sign()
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
