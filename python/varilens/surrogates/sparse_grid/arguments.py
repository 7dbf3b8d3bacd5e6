"""Checks what describes a grid, and builds it."""

from collections.abc import Collection, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray, real_array, whole_number
from varilens.inputs import Inputs, find_name
from varilens.inputs.collection import require_inputs
from varilens.surrogates._columns import numbers_of
from varilens.surrogates.sparse_grid.grid import (
    MAX_LEVEL,
    Grid,
    MultiIndex,
    listed_grid,
    lower_neighbours,
    weighted_grid,
)
from varilens.surrogates.sparse_grid.rules import RULES, Rule, choose_rule


def build_grid(inputs: Any, level: Any, weights: Any, indices: Any, rule: Any) -> Grid:
    rules, names = choose_rules(require_inputs(inputs), rule), inputs.names
    if indices is None:
        level = whole_number(level, "level", 0, MAX_LEVEL)
        return weighted_grid(rules, names, _checked_weights(weights, inputs), level)
    if weights is not None:
        raise ValueError("give either weights or indices, not both")
    return listed_grid(rules, names, _checked_indices(indices, names))


def choose_rules(inputs: Inputs, rule: Any) -> list[Rule]:
    if not isinstance(rule, str) or rule not in RULES:
        raise ValueError(f"rule must be one of {', '.join(RULES)}, not {rule!r}")
    return [choose_rule(marginal, rule) for marginal in inputs.marginals]


def _checked_weights(weights: Any, inputs: Inputs) -> FloatArray:
    if weights is None:
        return np.ones(len(inputs))
    if hasattr(weights, "items"):  # a mapping or a series
        weights = dict(weights.items())
        if list(weights) == list(range(len(inputs))):
            return _checked_weights(list(weights.values()), inputs)
        named = {find_name(str(name), inputs.names, "input"): weight for name, weight in weights.items()}
        weights = [named.get(k, 1) for k in range(len(inputs))]
    weights = real_array(weights, "weights")
    if weights.shape != (len(inputs),) or not ((weights > 0) & np.isfinite(weights)).all():
        raise ValueError(f"weights must be {len(inputs)} positive finite numbers, one for each input")
    with np.errstate(over="ignore"):
        return np.minimum(weights / weights.min(), 2 * MAX_LEVEL)


def _checked_indices(indices: Any, names: Sequence[str]) -> set[MultiIndex]:
    rows = numbers_of(list(indices) if isinstance(indices, Set) else indices, "indices", names)
    inputs = len(names)
    if rows.ndim != 2 or rows.shape[1] != inputs or len(rows) == 0:
        raise ValueError(f"indices must have shape (multi-indices, {inputs}), not {rows.shape}")
    if not ((rows == rows.round()) & (rows >= 0) & (rows <= MAX_LEVEL)).all():
        raise ValueError(f"indices must be whole numbers from 0 to {MAX_LEVEL}")
    members = {tuple((k, int(row[k])) for k in row.nonzero()[0].tolist()) for row in rows}
    for index in members:
        for lower in lower_neighbours(index):
            if lower not in members:
                present, absent = as_rows([index, lower], inputs).tolist()
                raise ValueError(f"indices must be downward closed, but they have {present} and not {absent}")
    return members


def as_rows(indices: Collection[MultiIndex], inputs: int) -> NDArray[np.int32]:
    rows = np.zeros((len(indices), inputs), np.int32)
    for row, index in zip(rows, indices, strict=True):
        for k, level in index:
            row[k] = level
    return rows
