"""The ways in which a user may declare one input's distribution."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from varilens._checks import real_array
from varilens.inputs.continuous import Tabulated, from_scipy, named_distribution
from varilens.inputs.discrete import Categorical, Discrete
from varilens.inputs.marginal import Marginal, Uniform

MAX_INPUTS = 1_000_000


def listed(declared: Any, what: str) -> list[Any]:
    """A list with an item for each input."""
    try:
        if not isinstance(declared, str) and len(declared) <= MAX_INPUTS:
            return list(declared)
    except TypeError:
        pass
    raise ValueError(f"{what} must be a list of at most {MAX_INPUTS:,} items, not {declared!r:.200}")


def as_marginal(declared: Any) -> Marginal:
    """Read a pair of bounds, a list of labels, a SciPy distribution, or the plain data of a marginal."""
    if isinstance(declared, Marginal):
        return declared
    if isinstance(declared, Mapping):
        return _from_dict(dict(declared))
    if hasattr(declared, "support") and (hasattr(declared, "ppf") or hasattr(declared, "icdf")):
        return from_scipy(declared)
    if isinstance(declared, list | tuple | np.ndarray) and np.ndim(declared) == 1:
        if len(declared) == 2 and _are_labels(declared) and any(map(_is_number, declared)):
            raise ValueError(f"{declared!r} is not a pair of bounds; for two categories, write both as text")
        if _are_labels(declared):
            return Categorical(list(declared))
        if all(isinstance(value, bool | np.bool_) for value in declared):
            return Discrete(declared)
        if len(declared) == 2 and not any(isinstance(value, str) for value in declared):
            return Uniform(*real_array(declared, "its bounds").tolist())
    raise ValueError(
        "declare it by a pair of bounds, a SciPy distribution, a list of category names "
        f"or {{'values': [numbers]}}, not by {declared!r}"
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _are_labels(values: Any) -> bool:
    """Whether any value is text that is not a number."""
    try:
        np.asarray(values, float)
    except (TypeError, ValueError):
        return np.ndim(values) == 1 and any(isinstance(value, str) for value in values)
    return False


def _from_dict(fields: dict[str, Any]) -> Marginal:
    if "distribution" in fields:
        return named_distribution(fields.pop("distribution"), fields)
    if fields.keys() == {"low", "high"}:
        return named_distribution("uniform", fields)
    if fields.keys() - {"weights"} == {"values"}:
        kind = Categorical if _are_labels(fields["values"]) else Discrete
        return kind(fields["values"], fields.get("weights"))
    if fields.keys() == {"quantiles", "probabilities"}:
        return Tabulated(**{key: tuple(map(float, values)) for key, values in fields.items()})
    raise ValueError(
        "its table needs 'low' and 'high', 'distribution' and its parameters, or 'values' and perhaps "
        f"'weights'; it has {', '.join(map(repr, fields)) or 'nothing'}"
    )
