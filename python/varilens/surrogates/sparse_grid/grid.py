"""A sparse grid: a downward-closed set of levels, and the tree of its nodes."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray
from varilens._core import sparse_grid as kernels
from varilens.surrogates.sparse_grid.rules import Rule

MAX_NODES = 5_000_000
MAX_COORDINATES = 250_000_000  # nodes times inputs
TOLERANCE = 1e-4  # how far a run may lie from its node, as a share of the spread of the input's nodes

Ids = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Products:
    """A tree of polynomials: each is its parent times one factor. See cpp/sparse_grid/polynomial.hpp.

    Factor ``starts[k] + j`` has degree j in input k. ``depths`` and ``factors`` have an entry for each
    polynomial, and the other arrays one for each factor.
    """

    starts: Ids
    depths: Ids
    factors: Ids
    knots: FloatArray
    scales: FloatArray

    def __len__(self) -> int:
        return len(self.depths)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "basis"}

    @cached_property
    def basis(self) -> kernels.Basis:
        return kernels.Basis(self.starts, self.depths, self.factors, self.knots, self.scales)


@dataclass(frozen=True, eq=False)
class Grid(Products):
    """Each polynomial belongs to the node whose coordinates are the knots of its factors."""

    centres: FloatArray
    levels: FloatArray

    def refined(self, rules: Sequence[Rule], shares: FloatArray, runs: int) -> Ids:
        """Its multi-indices, and up to ``runs`` nodes' worth more, beside the largest shares."""
        tops = self.levels[self.starts[1:] - 1].astype(int).tolist()
        next_sizes = [rule.next_size(top) for rule, top in zip(rules, tops, strict=True)]
        return self.basis.refined_indices(self.levels, shares, next_sizes, min(runs, 10**18)).reshape(
            -1, len(rules)
        )

    def rows_at_nodes(self, X: FloatArray, Y: FloatArray | None = None) -> NDArray[np.intp]:
        """The row of X that is nearest each node, or -1. Rows that repeat one must agree with it in Y."""
        if len(X) == len(self) and np.array_equal(X, self.basis.nodes()):
            return np.arange(len(X))
        firsts = self.starts[:-1]
        spreads = np.maximum.reduceat(self.knots, firsts) - np.minimum.reduceat(self.knots, firsts)
        tolerances = TOLERANCE * np.where(spreads > 0, spreads, 1 / self.scales[firsts])
        nodes, misses = self.basis.locate(tolerances, X)
        rows = np.full(len(self) + 1, -1)  # the last takes the rows that are at no node
        rows[nodes] = np.arange(len(X))
        if np.count_nonzero(rows[:-1] >= 0) < np.count_nonzero(nodes >= 0):
            nearest_first = np.argsort(misses, kind="stable")
            found, first = np.unique(nodes[nearest_first], return_index=True)
            rows[found] = nearest_first[first]
            if Y is not None:
                _require_agreement(X, Y, np.where(nodes >= 0, rows[nodes], np.arange(len(X))))
        return rows[:-1]


def _require_agreement(X: FloatArray, Y: FloatArray, chosen: NDArray[np.intp]) -> None:
    differ = np.abs(Y - Y[chosen]) > 1e-9 * np.abs(Y).max(axis=0)
    clashes = np.flatnonzero(differ.any(axis=1) & (X[chosen] == X).all(axis=1))
    if clashes.size:
        raise ValueError(
            f"rows {chosen[clashes[0]]} and {clashes[0]} are the same node with different outputs, and an "
            "interpolant cannot pass through both; average them"
        )


def weighted_grid(rules: Sequence[Rule], names: Sequence[str], weights: FloatArray, level: int) -> Grid:
    """The grid of all multi-indices with ``sum(weights * levels) <= level``."""
    budget = level + 1e-9
    highest = (budget / weights).astype(int).tolist()
    limit = node_limit(len(rules))
    if sum(rule.size(top) - 1 for rule, top in zip(rules, highest, strict=True)) < limit:
        starts, table = _tables(rules, names, highest)
        costs = table[-1] * np.repeat(weights, np.diff(starts))
        depths, factors = kernels.affordable_tree(starts, costs, budget, limit)
        if len(depths) <= limit:
            return Grid(starts, depths, factors, *table)
    count, is_all = _count(rules, weights, budget)
    raise _too_large(count if is_all else max(count, limit), len(rules), "" if is_all else "more than ")


def listed_grid(rules: Sequence[Rule], names: Sequence[str], indices: Ids) -> Grid:
    """The grid of a downward-closed set of multi-indices, one in each row."""
    highest, limit = indices.max(axis=0).tolist(), node_limit(len(rules))
    added = {rule: np.array(rule.added(max(highest)), float) for rule in set(rules)}
    table = np.array([added[rule] for rule in rules])
    with np.errstate(over="ignore", invalid="ignore"):
        counts = np.nan_to_num(table[np.arange(len(rules)), indices].prod(axis=1)).clip(max=1e250)
    if (
        counts.sum() > limit
        and (count := counts[np.unique(indices, axis=0, return_index=True)[1]].sum()) > limit
    ):
        raise _too_large(int(count), len(rules))
    starts, table = _tables(rules, names, highest)
    return Grid(starts, *kernels.listed_tree(starts, table[-1], indices, limit), *table)


def _tables(rules: Sequence[Rule], names: Sequence[str], highest: Sequence[int]) -> tuple[Ids, FloatArray]:
    tables = []
    for rule, name, level in zip(rules, names, highest, strict=True):
        try:
            tables.append(rule.table(level))
        except ValueError as error:
            raise ValueError(f"input {name!r}: {error}") from None
    starts = np.array([0, *itertools.accumulate(table.shape[1] for table in tables)], np.int32)
    return starts, np.concatenate(tables, axis=1)


def node_limit(inputs: int) -> int:
    return min(MAX_NODES, MAX_COORDINATES // inputs)


def _count(rules: Sequence[Rule], weights: FloatArray, budget: float) -> tuple[int, bool]:
    """The nodes of a weighted grid, tallied by their cost, and whether there was time to count them all."""
    tally, work = Counter({0.0: 1}), 0
    for weight, k in sorted(zip(weights.tolist(), itertools.count())):
        added = rules[k].added(int(budget / weight))
        if (work := work + len(tally) * len(added)) > 1_000_000:
            return tally.total(), False
        before, tally = tally, Counter()
        for spent, nodes in before.items():
            for level in range(int((budget - spent) / weight) + 1):
                tally[round(spent + weight * level, 12)] += nodes * added[level]
    return tally.total(), True


def _too_large(count: int, inputs: int, qualifier: str = "") -> ValueError:
    size = qualifier + (f"{count:,}" if count < 10**18 else f"{Decimal(count):.2e}")
    return ValueError(
        f"this grid has {size} nodes, and the limit for {inputs:,} inputs is {node_limit(inputs):,}; "
        "lower the level, give weights, or use adapt"
    )
