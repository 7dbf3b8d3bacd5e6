"""The arguments that ``analyze`` and ``monte_carlo`` share."""

import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

from varilens.inputs import Inputs


def as_inputs(inputs: Any) -> Inputs:
    """Inputs from whatever declares them: a dict or list of distributions, a SALib problem, or a file."""
    if isinstance(inputs, Inputs):
        return inputs
    if isinstance(inputs, str | os.PathLike):
        return Inputs.read(inputs)
    if isinstance(inputs, Mapping) and "bounds" in inputs and ("names" in inputs or "num_vars" in inputs):
        return Inputs.from_salib(inputs)
    return Inputs(inputs)


def checked_confidence(confidence: Any) -> float:
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise ValueError(
            f"the confidence level must lie strictly between 0 and 1, such as 0.95, not {confidence!r}"
        )
    return float(confidence)
