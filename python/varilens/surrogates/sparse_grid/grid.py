"""A sparse grid: a downward-closed set of levels, and the tree of its nodes."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray
from varilens._core import sparse_grid as kernels
from varilens.surrogates.sparse_grid.rules import Rule

MAX_NODES = 5_000_000
MAX_COORDINATES = 250_000_000  # nodes times inputs
MAX_LEVEL = 100
TOLERANCE = 1e-4  # how far a run may lie from its node, as a share of the spread of the input's nodes

Ids = NDArray[np.int32]
MultiIndex = tuple[tuple[int, int], ...]  # (input, level) for each level above 0, in the order of the inputs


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

    def basis(self) -> kernels.Basis:
        return kernels.Basis(self.starts, self.depths, self.factors, self.knots, self.scales)


@dataclass(frozen=True, eq=False)
class Grid(Products):
    """Each polynomial belongs to the node whose coordinates are the knots of its factors."""

    centres: FloatArray
    levels: FloatArray

    def multi_indices(self) -> Iterator[MultiIndex]:
        """The levels that each node belongs to."""
        levels = self.levels[self.factors].astype(int)
        inputs = np.searchsorted(self.starts, self.factors, "right") - 1
        path: MultiIndex = ()
        for depth, k, level in zip(self.depths.tolist(), inputs.tolist(), levels.tolist(), strict=True):
            path = (*path[: depth - 1], (k, level)) if depth else ()
            yield path

    def rows_at_nodes(self, X: FloatArray, Y: FloatArray | None = None) -> NDArray[np.intp]:
        """The row of X that is nearest each node, or -1. Rows that repeat one must agree with it in Y."""
        basis = self.basis()
        if len(X) == len(self) and np.array_equal(X, basis.nodes()):
            return np.arange(len(X))
        firsts = self.starts[:-1]
        spreads = np.maximum.reduceat(self.knots, firsts) - np.minimum.reduceat(self.knots, firsts)
        tolerances = TOLERANCE * np.where(spreads > 0, spreads, 1 / self.scales[firsts])
        nodes, misses = basis.locate(tolerances, X)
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
    limit = _node_limit(len(rules))
    if sum(rule.size(top) - 1 for rule, top in zip(rules, highest, strict=True)) < limit:
        starts, table = _tables(rules, names, highest)
        costs = table[-1] * np.repeat(weights, np.diff(starts))
        depths, factors = kernels.affordable_tree(starts, costs, budget, limit)
        if len(depths) <= limit:
            return Grid(starts, depths, factors, *table)
    count, is_all = _count(rules, weights, budget)
    raise _too_large(count if is_all else max(count, limit), len(rules), "" if is_all else "more than ")


def listed_grid(rules: Sequence[Rule], names: Sequence[str], indices: Collection[MultiIndex]) -> Grid:
    """The grid of a downward-closed set of multi-indices."""
    count = sum(added_nodes(rules, index) for index in indices)
    if count > _node_limit(len(rules)):
        raise _too_large(count, len(rules))
    highest = [0] * len(rules)
    for k, level in itertools.chain.from_iterable(indices):
        highest[k] = max(highest[k], level)
    starts, table = _tables(rules, names, highest)
    new_factors = {
        (k, level): range(starts[k] + rule.size(level - 1), starts[k] + rule.size(level))
        for k, rule in enumerate(rules)
        for level in range(1, highest[k] + 1)
    }
    # Sorting the nodes' tuples of factors puts them in depth-first order.
    nodes = sorted(
        node for index in indices for node in itertools.product(*map(new_factors.__getitem__, index))
    )
    depths = np.array([len(node) for node in nodes], np.int32)
    factors = np.array([node[-1] if node else 0 for node in nodes], np.int32)
    return Grid(starts, depths, factors, *table)


def added_nodes(rules: Sequence[Rule], index: MultiIndex) -> int:
    """How many nodes a multi-index has beyond those of the indices below it."""
    return math.prod(rules[k].size(level) - rules[k].size(level - 1) for k, level in index)


def lower_neighbours(index: MultiIndex) -> Iterator[MultiIndex]:
    for i, (k, level) in enumerate(index):
        yield index[:i] + (((k, level - 1),) if level > 1 else ()) + index[i + 1 :]


def _tables(rules: Sequence[Rule], names: Sequence[str], highest: Sequence[int]) -> tuple[Ids, FloatArray]:
    tables = []
    for rule, name, level in zip(rules, names, highest, strict=True):
        try:
            tables.append(rule.table(level))
        except ValueError as error:
            raise ValueError(f"input {name!r}: {error}") from None
    starts = np.array([0, *itertools.accumulate(table.shape[1] for table in tables)], np.int32)
    return starts, np.concatenate(tables, axis=1)


def _node_limit(inputs: int) -> int:
    return min(MAX_NODES, MAX_COORDINATES // inputs)


def _count(rules: Sequence[Rule], weights: FloatArray, budget: float) -> tuple[int, bool]:
    """The nodes of a weighted grid, tallied by their cost, and whether there was time to count them all."""
    tally, work = Counter({0.0: 1}), 0
    for weight, k in sorted(zip(weights.tolist(), itertools.count())):
        added = [1] + [added_nodes(rules, ((k, level),)) for level in range(1, int(budget / weight) + 1)]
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
        f"this grid has {size} nodes, and the limit for {inputs:,} inputs is {_node_limit(inputs):,}; "
        "lower the level, give weights, or use adapt"
    )
