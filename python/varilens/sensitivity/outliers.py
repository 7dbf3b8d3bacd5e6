"""Finds runs whose output cannot have come from the same model as the others."""

from collections.abc import Callable

import numpy as np

from varilens._checks import FloatArray, is_constant
from varilens.surrogates.chaos.basis import IntArray
from varilens.surrogates.chaos.fitting import Fit

_MOST = 5
_RUNS_EACH = 20
_SUSPECT = 3  # times the next largest error
_WILD = 8
_HARMLESS = 0.002  # of the variance


def fit_without_outliers(
    fit_rows: Callable[[IntArray], Fit], X: FloatArray, y: FloatArray
) -> tuple[Fit, IntArray]:
    """A fit, and the rows that it left out as wild.

    A row is wild if a fit to the others misses it by far more than any of them, unless its value is
    extreme and that fit expects so: then it is the model's own tail.
    """
    rows = np.arange(len(y))
    fit = fit_rows(rows)
    distances = np.abs(y / 2 - np.median(y) / 2) / fit.expansion.scale * 2
    # An outlier can bend the fit until it hides among the errors, so its value is looked at too.
    suspects = np.union1d(_standing_out(np.abs(fit.errors)), _standing_out(distances))
    while len(suspects) and not is_constant(others := np.delete(y, suspects)):
        refit = fit_rows(np.delete(rows, suspects))
        expected = refit.expansion.at(refit.basis, X[suspects])
        misses = y[suspects] - expected
        low, high = np.quantile(others, [0.01, 0.99])
        both = np.array([expected, y[suspects]])
        extreme = (both > high).all(axis=0) | (both < low).all(axis=0)
        in_tail = extreme & (np.abs(misses) < 1e3 * np.ptp(others))
        usual = np.maximum(
            np.abs(refit.errors).max(), refit.spread_at(X[suspects]) * np.sqrt(refit.inflation)
        )
        wild = (np.abs(misses) > _WILD * refit.expansion.scale * usual) & ~in_tail
        if wild.all():
            return refit, suspects
        suspects = suspects[wild]
    return fit, rows[:0]


def _standing_out(sizes: FloatArray) -> IntArray:
    """The few largest of these standardised sizes, down to the last wide gap."""
    leading = np.argsort(-sizes)[: min(len(sizes) // _RUNS_EACH, _MOST) + 1]
    top = sizes[leading]
    gaps = (top[:-1] > _SUSPECT * top[1:]) & (top[0] > np.sqrt(_HARMLESS * len(sizes)))
    return leading[: np.flatnonzero(gaps).max(initial=-1) + 1]
