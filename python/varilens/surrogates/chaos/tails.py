"""Keeps a fit from running wild in the long tails of declared inputs, where runs are few or none.

A low polynomial is trusted there. Any other curve that gains much variance in a tail is fitted again in
functions of the input's rank, with each growth, and the fit with the least expected error is kept.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from varilens._checks import FloatArray
from varilens.inputs import Inputs
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.expansion import MAX_ORDER
from varilens.surrogates.chaos.fitting import Fit, fit_output

_PROBES, _PROBES_OF_CLIMB = 4096, 64
_CLIMB = 1.3  # the change from the median to the last run, over the largest up to 0.6 of the way
_LONG_TAIL = 1.25  # the range of an input, over that of its runs
_SAFE_DEGREE = 4  # the functions up to here are plain polynomials, or nearly
_RUNAWAY = 2  # runs' worth of variance; a bounded output has about this much beyond the runs
_DISTRUST = np.array([1, 3, 100])  # by growth: the faster, the more an error grows beyond the runs
_DISTRUST_OF_USUAL = 10  # and more as the tails come to hold all of its variance
_SHORTFALL = 10  # runs' worth of variance that a flat curve misses beyond a climbing output
_SUSPECT = 0.02  # of the largest gain in any input; or a quarter of a run's worth


class Tails:
    """The runs' usual basis, and what is needed to judge a fit beyond them."""

    def __init__(self, inputs: Inputs, X: FloatArray, seed: int, unused: Sequence[int] = ()) -> None:
        self.basis, self._seed = Basis.build(inputs, len(X), unused), seed

        @cache
        def ranked_basis(chosen: tuple[int, ...], growth: int) -> Basis:
            return Basis.build(inputs, len(X), unused, dict.fromkeys(chosen, growth))

        self._ranked_basis = ranked_basis
        self.points = inputs.sample(_PROBES, "random", seed)

        # Each probe has one input beyond its runs. Far tails are oversampled, and weighted down.
        rng, low, high = np.random.default_rng(seed), X.min(axis=0), X.max(axis=0)
        points, moved, masses = self.points.copy(), np.arange(_PROBES) % len(inputs), np.zeros(_PROBES)
        for k, marginal in enumerate(inputs.marginals):
            nodes, weights = marginal.fine_rule()
            beyond = np.flatnonzero(((nodes < low[k]) | (nodes > high[k])) & (weights > 0))
            if len(beyond) and np.ptp(nodes) > _LONG_TAIL * (high[k] - low[k]) and not marginal.categories:
                rows, chances = moved == k, weights[beyond] ** 0.3 / np.sum(weights[beyond] ** 0.3)
                drawn = rng.choice(len(beyond), rows.sum(), p=chances)
                points[rows, k] = nodes[beyond[drawn]]
                masses[rows] = weights[beyond[drawn]] / chances[drawn] / rows.sum()
        used = masses > 0
        self._moved, self._masses = moved[used], masses[used]
        self._probes = points[used], points[used].clip(low, high)
        self._values = [self.basis.values(some) for some in self._probes]

    def fit(self, X: FloatArray, y: FloatArray, sites: IntArray | None = None, threads: int = 1) -> Fit:
        fit = fit_output(self.basis, X, y, self._seed, sites, threads)
        gains = self.gains(fit)
        if gains.sum() * len(y) <= _RUNAWAY:
            return fit
        suspects = tuple(np.flatnonzero(gains > min(_SUSPECT * gains.max(), 0.25 / len(y))).tolist())
        refits = [
            fit_output(self._ranked_basis(suspects, growth), X, y, self._seed, sites, threads)
            for growth in range(3)
        ]
        risks = _DISTRUST * [refit.risk for refit in refits]
        # Cross-validation cannot see that a flat curve stops short where the output still climbs.
        risks[0] += any(_climbs(refits[0], X, k) for k in suspects) * _SHORTFALL / len(y)
        usual = _DISTRUST_OF_USUAL * fit.risk / max(1 - gains.sum(), 0.01)
        return refits[risks.argmin()] if risks.min() < usual else fit

    def gains(self, fit: Fit) -> FloatArray:
        """The variance gained in each input's tails, as far as the fit is not a polynomial in it.

        However well such a curve fits the runs, nothing holds it in place beyond them.
        """
        basis, standard = fit.basis, fit.standard
        if not len(self._moved):
            return np.zeros(basis.inputs)
        values = self._values if basis is self.basis else map(basis.values, self._probes)
        tails, ends = (standard.evaluate(basis, some) - standard.mean for some in values)
        gains = np.bincount(self._moved, self._masses * np.abs(tails**2 - ends**2), basis.inputs)
        owners, squares = basis.owners[standard.terms].ravel(), standard.coefficients.repeat(MAX_ORDER) ** 2
        rough = np.bincount(
            owners, squares * (basis.degrees[standard.terms].ravel() > _SAFE_DEGREE), basis.inputs + 1
        )
        roughness = rough / (np.bincount(owners, squares, basis.inputs + 1) + 1e-300)
        return gains * np.minimum(100 * roughness[:-1], 1)


def _climbs(fit: Fit, X: FloatArray, k: int) -> bool:
    """Whether, at either end of input k's runs, the output lies well beyond all that it reaches before."""
    median, others = np.median(X[:, k]), fit.X[:: len(X) // _PROBES_OF_CLIMB + 1]
    stops = median + np.outer([X[:, k].min() - median, X[:, k].max() - median], [*np.arange(13) / 20, 1])
    points = np.tile(others, (stops.size, 1))
    points[:, k] = stops.repeat(len(others))
    curves = fit.standard.evaluate(fit.basis, fit.basis.values(points)).reshape(*stops.shape, -1)
    changes = np.linalg.norm(curves - curves[:, :1], axis=2)
    return bool(changes[:, -1].max() > _CLIMB * changes[:, :-1].max())
