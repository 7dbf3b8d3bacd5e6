"""Plain words on whether an output's indices can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from varilens.indices.text import missed_share, percent

_MEANINGLESS = 0.5  # of the variance unexplained
_ROUGH = 0.05
_WIDE = 0.25  # an interval's width
_SPARE_RUNS = 12  # beyond one for each input
_MOST_LISTED = 5


@dataclass(frozen=True)
class Finding:
    """A warning. With a ``caveat``, it also enters the verdict."""

    text: str
    caveat: str | None = None


def listed(names: Sequence[object]) -> str:
    shown = ", ".join(map(repr, names[:_MOST_LISTED]))
    return shown + (f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else "")


def rows_text(chosen: NDArray[np.bool_]) -> str:
    rows = np.flatnonzero(chosen).tolist()
    return f"{len(rows):,} of {len(chosen):,} rows ({listed(rows)}, counted from 0)"


def shortage(runs: int, inputs: int) -> str | None:
    """The verdict if there are too few runs even to judge a fit."""
    if runs >= inputs + _SPARE_RUNS:
        return None
    return (
        f"Unreliable: too few runs ({runs:,}, where {inputs:,} inputs need at least "
        f"{inputs + _SPARE_RUNS:,}), so the indices mean nothing."
    )


def judge(
    unexplained: float, extrapolated: float, widest: float, findings: Sequence[Finding]
) -> tuple[str, bool]:
    """The verdict, and whether the fit itself gives cause for a warning."""
    caveats = [finding.caveat for finding in findings if finding.caveat]
    share = missed_share(unexplained)
    missed = f"the fit leaves {share} of the variance unexplained on runs that it did not see"
    if unexplained > _MEANINGLESS:
        causes = "Look for too few runs, a missing input, noise, or outputs paired with the wrong rows."
        also = f" Also, {'; '.join(caveats)}." if caveats else ""
        return f"Unreliable: {missed}, so the indices mean nothing. {causes}{also}", True
    faults = []
    if unexplained > _ROUGH:
        faults.append(f"{missed}, and the indices share out only the rest")
    if extrapolated > _ROUGH:
        faults.append(f"{percent(extrapolated)} of the variance rests on predictions beyond the runs")
    if widest > _WIDE:
        faults.append(f"the runs fix some indices only to within {widest / 2:.2f}")
    if faults or caveats:
        return f"Caution: {'; '.join(faults + caveats)}.", bool(faults)
    return f"Reliable: {missed}.", False
