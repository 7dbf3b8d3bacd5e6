"""Values that do not belong in their column: typing errors, totals, and codes for a missing value."""

import re

import numpy as np

from varilens._checks import FloatArray

_FEW_LEVELS = 8  # among which no value is out of place
_MOST_STRAYS = 5


def plausible_range(column: FloatArray) -> tuple[float, float]:
    """Ten widths to either side of the bulk of a column; unbounded if it has few values or a heavy tail."""
    ordered, few = np.sort(column), min(len(column) // 20, _MOST_STRAYS)
    bulk = ordered[few : len(ordered) - few]
    width, quartiles = bulk[-1] - bulk[0], np.quantile(bulk, [0.25, 0.5, 0.75])
    if len(np.unique(bulk)) <= _FEW_LEVELS or width > 12 * np.diff(quartiles).min():
        return -np.inf, np.inf
    return bulk[0] - 10 * width, bulk[-1] + 10 * width


def is_code(value: float) -> bool:
    """Whether programs write this for a missing value: -999, 9999.9, 1e30 and the like."""
    return abs(value) >= 1e20 or bool(re.fullmatch(r"9{3,}(\.9+)?", f"{abs(value):.10g}"))


def lone_value(column: FloatArray) -> float | None:
    """A value that many rows repeat, at one end of a continuous column and set apart from the rest."""
    values, counts = np.unique(column, return_counts=True)
    if len(values) <= _FEW_LEVELS + 1:
        return None
    for end, neighbour, far in ((0, 1, -1), (-1, -2, 0)):
        widths = 0.25 if is_code(values[end]) else 3
        gap, rest = (abs(values[one] / 2 - values[neighbour] / 2) for one in (end, far))
        if counts[end] > max(_MOST_STRAYS, 3 * np.median(counts)) and gap / widths > rest:
            return float(values[end])
    return None
