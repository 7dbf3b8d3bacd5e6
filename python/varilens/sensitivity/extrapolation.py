"""How much of a fit's variance lies beyond the runs, where cross-validation cannot vouch for it."""

import numpy as np

from varilens.surrogates.chaos.fitting import Fit
from varilens.surrogates.chaos.tails import Tails
from varilens.surrogates.chaos.variances import Variances

_GROWTH = 6  # the relative error beyond the runs, as a multiple of that among them
_LIGHT_TAILS = 4  # even they put about this many runs' worth of variance beyond the runs
_UNRESOLVED = 4  # runs' worth of variance, in a tail that the usual functions could not follow
_ROUGH = 1e-4  # a fit that leaves this unexplained may miss all of that, and half of what it puts there


def doubtful_share(fit: Fit, tails: Tails) -> float:
    in_tails = tails.rough_gains(fit).sum()
    if any(fit.basis.ranked):  # such functions are tame there whatever the output does
        unseen = _UNRESOLVED / len(fit.y) + tails.gains(fit).sum() / 2
        in_tails = tails.swings(fit) + unseen * min((fit.unexplained / _ROUGH) ** 0.25, 1)
    variance = Variances.of(fit.basis, fit.standard).total[0] + 1e-300
    return float(min(max(_extreme_outputs(fit, tails), in_tails / variance), 1))


def _extreme_outputs(fit: Fit, tails: Tails) -> float:
    """The share from values more extreme than any run's, times their likely relative error."""
    mean = fit.standard.mean
    fresh = fit.standard.at(fit.basis, tails.points) - mean
    within = fresh.clip(min(fit.y.min() - mean, 0), max(fit.y.max() - mean, 0))
    beyond = (fresh @ fresh - within @ within) / (fresh @ fresh + 1e-300)
    return float(max(beyond - _LIGHT_TAILS / len(fit.y), 0) * min(_GROWTH * np.sqrt(fit.unexplained), 1))
