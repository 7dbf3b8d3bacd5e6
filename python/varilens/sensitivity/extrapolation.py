"""How much of a fit's variance lies beyond the runs, where cross-validation cannot vouch for it."""

import numpy as np

from varilens.surrogates.chaos.fitting import Fit
from varilens.surrogates.chaos.tails import Tails
from varilens.surrogates.chaos.variances import Variances

_GROWTH = 6  # the relative error beyond the runs, as a multiple of that among them
_LIGHT_TAILS = 4  # even they put about this many runs' worth of variance beyond the runs
_UNRESOLVED = 8  # runs' worth of variance, in a tail that the usual functions could not follow
_ROUGH = 100  # a fit that misses by one over this, in standard deviations, may miss all of that


class Extrapolation:
    def __init__(self, tails: Tails) -> None:
        self._tails, self._values = tails, tails.basis.values(tails.points)

    def doubt(self, fit: Fit, variances: Variances) -> float:
        in_tails = float(self._tails.gains(fit).sum() / (variances.total[0] + 1e-300))
        if any(fit.basis.ranked):  # functions of the rank are tame there whatever the output does
            in_tails += _UNRESOLVED / len(fit.errors) * min(_ROUGH * fit.unexplained**0.5, 1)
        return min(max(self._extreme_outputs(fit), in_tails), 1)

    def _extreme_outputs(self, fit: Fit) -> float:
        """The share from values more extreme than any run's, times their likely relative error."""
        standard, seen = fit.standard, fit.y
        values = self._values if fit.basis is self._tails.basis else fit.basis.values(self._tails.points)
        fresh = standard.evaluate(fit.basis, values) - standard.mean
        within = fresh.clip(min(seen.min() - standard.mean, 0), max(seen.max() - standard.mean, 0))
        beyond = (fresh @ fresh - within @ within) / (fresh @ fresh + 1e-300)
        return float(max(beyond - _LIGHT_TAILS / len(seen), 0) * min(_GROWTH * np.sqrt(fit.unexplained), 1))
