"""Finds the terms worth keeping, in rounds: fit, score new terms against the residual, update the prior."""

from dataclasses import replace

import numpy as np

from varilens._checks import FloatArray
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.candidates import Scout, largest
from varilens.surrogates.chaos.expansion import Expansion
from varilens.surrogates.chaos.posterior import Model, Posterior, Runs
from varilens.surrogates.chaos.prior import Prior

_FIRST_TERMS, _GROWTH = 200, 1.23  # the most terms in the first round, and the factor in each further one
_USUAL_TERMS, _MAX_TERMS = 500, 1500
_CANDIDATES_PER_TERM = 3
_LEAST_WORTH = 0.04  # a term's expected square, against the variance with which the runs measure it
_STEP = 0.7  # how far a prior variance moves to its new value, in logarithms
_PRODUCT_EVIDENCE = 9  # a squared z-score
_LARGEST_BETA = 10  # beta_m is about this to the power m - 1 if the mean is a tenth of the spread
_LEAST_ROUNDS = 8
_STALLED = 0.95  # two rounds that leave this share of the error end the search
_MAX_PRODUCT_ORDER = 8
_LEAST_NOISE = 1e-13


class Search:
    """The state of the search for one output. It can go on with more runs than it began with."""

    def __init__(self, basis: Basis) -> None:
        self._prior = Prior(basis)
        self._scout = Scout(basis, self._prior)
        self._rounds = 0
        self._lineage: tuple[IntArray, FloatArray] | None = None
        self.posterior: Posterior | None = None  # of the model before this one

        terms = self._scout.singles[basis.degrees[1:] <= 2]
        orders = min(_MAX_PRODUCT_ORDER, basis.varying)
        nothing = replace(Expansion.constant(0.0), betas=np.zeros(orders + 1))
        self.model = Model(terms, self._prior.trend(terms), np.full(orders - 1, 0.1), 0.1, nothing)

    def run(self, runs: Runs, rounds: int) -> None:
        """Improve the model until its error stops falling, for at most ``rounds`` rounds."""
        errors = []
        for _ in range(rounds):
            errors.append(self._round(runs))
            recent, earlier = errors[-2:], errors[:-2]
            if earlier and self._rounds >= _LEAST_ROUNDS and min(recent) > _STALLED * min(earlier):
                break

    def _round(self, runs: Runs) -> float:
        """Replace the model by a better one, and return an estimate of the old one's error."""
        model, count = self.model, len(self.model.terms)
        posterior = self.posterior = Posterior(model, runs, self.posterior)
        residuals = posterior.residuals()
        squares, errors = posterior.estimates[:count] ** 2, posterior.errors[:count]
        alone = self._prior.shrinkage(model.terms, squares, errors)
        free = max(len(runs) - posterior.freedom, 0.1)
        spare = max(free - alone.freedom(), 0.3 * free)
        noise = float(np.clip(residuals @ residuals / spare, _LEAST_NOISE, 10))

        self._rounds += 1
        limit = min(max(_USUAL_TERMS, len(runs) // 2), _MAX_TERMS, 3 * len(runs) + 50)
        limit = int(min(limit, _FIRST_TERMS * _GROWTH**self._rounds)) + len(self._scout.linear)
        lineage = self._lineage or (model.terms, alone.energies())
        wanted, remaining = _CANDIDATES_PER_TERM * limit + 2 * count, free / len(runs)
        new = self._scout.propose(runs, residuals, model.terms, lineage, remaining / noise, wanted)
        norms = new.norms * remaining + 1e-30  # what is left of each after the fit has taken its part
        terms = np.vstack([model.terms, new.terms])
        learned = self._prior.learn(
            terms, np.append(squares, (new.overlaps / norms) ** 2), np.append(errors, model.noise / norms)
        )
        self._lineage = terms, learned.energies()

        variances = learned.variances()
        variances[:count] = variances[:count] ** _STEP * model.variances ** (1 - _STEP)
        worth = self._lineage[1] * len(runs) / noise
        worth[(terms[:, 1] == 0) & (runs.basis.degrees[terms[:, 0]] == 1)] = np.inf
        kept = largest(worth, limit)
        kept = kept[worth[kept] > _LEAST_WORTH]
        kept = kept[np.lexsort(terms[kept].T)]  # main effects first
        self.model = Model(
            terms[kept], variances[kept], self._product_variances(posterior), noise, posterior.expansion
        )
        return noise * len(runs) / free

    def _product_variances(self, posterior: Posterior) -> FloatArray:
        """Products enter only on strong evidence: a false one would have to be cancelled term by term."""
        if len(posterior.model.about.terms) == 0:
            return posterior.model.product_variances
        products = slice(len(posterior.model.terms), -1)
        squares, errors = posterior.estimates[products] ** 2, posterior.errors[products]
        ceiling = _LARGEST_BETA ** (2.0 * np.arange(1, len(errors) + 1))
        return np.clip(squares - _PRODUCT_EVIDENCE * errors, np.clip(1e-3 * errors, 1e-20, 1e-2), ceiling)
