"""Checks what describes a grid, and builds it."""

from collections.abc import Sequence, Set
from typing import Any

import numpy as np

from varilens._checks import FloatArray, real_array, whole_number
from varilens.inputs import Inputs, find_name
from varilens.inputs.collection import require_inputs
from varilens.surrogates._columns import numbers_of
from varilens.surrogates.sparse_grid.grid import Grid, Ids, listed_grid, weighted_grid
from varilens.surrogates.sparse_grid.rules import MAX_LEVEL, RULES, Rule, choose_rule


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


def _checked_indices(indices: Any, names: Sequence[str]) -> Ids:
    rows = numbers_of(list(indices) if isinstance(indices, Set) else indices, "indices", names)
    inputs = len(names)
    if rows.ndim != 2 or rows.shape[1] != inputs or len(rows) == 0:
        raise ValueError(f"indices must have shape (multi-indices, {inputs}), not {rows.shape}")
    if not ((rows == rows.round()) & (rows >= 0) & (rows <= MAX_LEVEL)).all():
        raise ValueError(f"indices must be whole numbers from 0 to {MAX_LEVEL}")
    return rows.astype(np.int32)
