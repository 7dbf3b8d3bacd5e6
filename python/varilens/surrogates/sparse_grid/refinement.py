"""Chooses the multi-indices that a grid should gain next."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from varilens._checks import FloatArray
from varilens.surrogates.sparse_grid.grid import MAX_LEVEL, Grid, MultiIndex, added_nodes, lower_neighbours
from varilens.surrogates.sparse_grid.rules import Rule

# A model can vanish at every node along an input's axis and still depend on that input. So part of each
# round goes to the lowest levels, however little they promise.
EXPLORING_SHARE = 0.25
ROUND_OFF = 1e-30  # as a share of variance


def shares_by_index(grid: Grid, shares: FloatArray) -> dict[MultiIndex, float]:
    """The sum of the nodes' shares for each multi-index."""
    sums: dict[MultiIndex, float] = defaultdict(float)
    for index, share in zip(grid.multi_indices(), shares.tolist(), strict=True):
        sums[index] += share
    return dict(sums)


def next_indices(rules: Sequence[Rule], shares: Mapping[MultiIndex, float], runs: int) -> list[MultiIndex]:
    """Multi-indices that keep the set downward closed and have at most ``runs`` new nodes between them."""
    profit = {
        index: math.log(share / added_nodes(rules, index) + ROUND_OFF) for index, share in shares.items()
    }
    profit[()] = 0.0
    promise = {
        index: sum(map(profit.__getitem__, lower_neighbours(index))) / len(index)
        for index in _frontier(rules, shares)
    }
    promising = sorted(promise, key=promise.__getitem__, reverse=True)
    lowest = sorted(promising, key=lambda index: sum(level for _, level in index))

    chosen: dict[MultiIndex, int] = {}
    spent = 0
    for queue, allowed in ((lowest, math.ceil(EXPLORING_SHARE * runs)), (promising, runs)):
        for index in queue:
            cost = added_nodes(rules, index)
            if spent >= allowed:
                break
            if index not in chosen and spent + cost <= runs:
                chosen[index] = cost
                spent += cost
    return list(chosen)


def _frontier(rules: Sequence[Rule], members: Mapping[MultiIndex, float]) -> Iterator[MultiIndex]:
    """The multi-indices outside the set whose lower neighbours are all inside it, each once."""
    can_rise = [_can_rise(rule, k, members) for k, rule in enumerate(rules)]
    for index in members:
        last, level = index[-1] if index else (-1, 0)
        above = [(*index, (k, 1)) for k in range(last + 1, len(rules))]
        for candidate in [(*index[:-1], (last, level + 1)), *above] if index else above:
            is_new = candidate not in members and (len(candidate) > 1 or can_rise[candidate[0][0]])
            if is_new and all(lower in members for lower in lower_neighbours(candidate)):
                yield candidate


def _can_rise(rule: Rule, k: int, members: Mapping[MultiIndex, float]) -> bool:
    """Whether input k has a further level: its values, its moments or its limit may have run out."""
    level = 1
    while ((k, level),) in members:
        level += 1
    try:
        rule.table(level)
    except ValueError:
        return level == 1  # an input must not stay unvaried in silence: its grid will be refused
    return level <= MAX_LEVEL and rule.size(level) > rule.size(level - 1)
