"""How much of a fit's variance lies beyond the runs, where cross-validation cannot vouch for it."""

import numpy as np

from varilens._checks import FloatArray
from varilens.inputs import Inputs
from varilens.surrogates.chaos.basis import Basis
from varilens.surrogates.chaos.expansion import MAX_ORDER
from varilens.surrogates.chaos.fitting import Fit
from varilens.surrogates.chaos.variances import Variances

_PROBES = 4096
_GROWTH = 6  # the relative error beyond the runs, as a multiple of that among them
_LIGHT_TAILS = 4  # even they put about this many runs' worth of variance beyond the runs
_LONG_TAIL = 1.25  # the range of an input, over that of its runs
_SAFE_DEGREE = 4  # the functions up to here are plain polynomials, or nearly


class Extrapolation:
    def __init__(self, basis: Basis, inputs: Inputs, X: FloatArray, seed: int) -> None:
        self._basis = basis
        points = inputs.sample(_PROBES, "random", seed)
        self._probes = basis.values(points)
        # Further probes each have one input beyond its runs. Far tails are oversampled, and weighted down.
        rng, low, high = np.random.default_rng(seed), X.min(axis=0), X.max(axis=0)
        self._moved, self._weights = np.arange(_PROBES) % len(inputs), np.zeros(_PROBES)
        for k, marginal in enumerate(inputs.marginals):
            nodes, weights = marginal.fine_rule()
            beyond = np.flatnonzero(((nodes < low[k]) | (nodes > high[k])) & (weights > 0))
            if len(beyond) and np.ptp(nodes) > _LONG_TAIL * (high[k] - low[k]):
                rows, chances = self._moved == k, weights[beyond] ** 0.3 / np.sum(weights[beyond] ** 0.3)
                drawn = rng.choice(len(beyond), rows.sum(), p=chances)
                points[rows, k] = nodes[beyond[drawn]]
                self._weights[rows] = weights[beyond[drawn]] / chances[drawn] / rows.sum()
        used = self._weights > 0
        self._moved, self._weights = self._moved[used], self._weights[used]
        self._tails, self._ends = basis.values(points[used]), basis.values(points[used].clip(low, high))

    def doubt(self, fit: Fit, variances: Variances) -> float:
        return min(max(self._extreme_outputs(fit), self._input_tails(fit, variances)), 1)

    def _extreme_outputs(self, fit: Fit) -> float:
        """The share from values more extreme than any run's, times their likely relative error."""
        standard, seen = fit.posterior.expansion, fit.posterior.runs.y
        fresh = standard.evaluate(self._basis, self._probes) - standard.mean
        within = fresh.clip(min(seen.min() - standard.mean, 0), max(seen.max() - standard.mean, 0))
        beyond = (fresh @ fresh - within @ within) / (fresh @ fresh + 1e-300)
        return float(max(beyond - _LIGHT_TAILS / len(seen), 0) * min(_GROWTH * np.sqrt(fit.unexplained), 1))

    def _input_tails(self, fit: Fit, variances: Variances) -> float:
        """The share gained in the inputs' tails, as far as the fit is not a polynomial in them.

        However well such a curve fits the runs, nothing holds it in place beyond them.
        """
        basis, standard = self._basis, fit.posterior.expansion
        tails, ends = (
            standard.evaluate(basis, values) - standard.mean for values in (self._tails, self._ends)
        )
        gains = np.bincount(self._moved, self._weights * np.abs(tails**2 - ends**2), basis.inputs)
        owners, squares = basis.owners[standard.terms].ravel(), standard.coefficients.repeat(MAX_ORDER) ** 2
        rough = np.bincount(
            owners, squares * (basis.degrees[standard.terms].ravel() > _SAFE_DEGREE), basis.inputs + 1
        )
        roughness = rough / (np.bincount(owners, squares, basis.inputs + 1) + 1e-300)
        return float(gains @ np.minimum(100 * roughness[:-1], 1) / (variances.total[0] + 1e-300))
