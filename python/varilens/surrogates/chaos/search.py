"""Finds the terms worth keeping, in rounds: fit, score new terms against the residual, update the prior."""

from dataclasses import replace

import numpy as np

from varilens._checks import FloatArray
from varilens._core import chaos as kernels
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.expansion import MAX_ORDER, Expansion
from varilens.surrogates.chaos.posterior import Model, Posterior, Runs
from varilens.surrogates.chaos.prior import Prior

_FIRST_TERMS, _GROWTH = 200, 1.23  # the most terms in the first round, and the factor in each further one
_USUAL_TERMS, _MAX_TERMS = 500, 1500
_PARENTS, _FACTORS = 160, 100  # candidates are their products
_FRONTIER = 40
_SUSPECTS, _SUSPECT_DEGREE = 3, 8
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
        self._owners, self._degrees = basis.owners, basis.degrees
        # A term's key is the sum of its functions' keys, whatever their order.
        self._keys = np.append(0, np.random.default_rng(0).integers(1, 2**60, len(basis.table) - 1))
        self._singles = np.zeros((len(basis.table) - 1, MAX_ORDER), np.int64)
        self._singles[:, 0] = np.arange(1, len(basis.table))
        self._linear = self._singles[self._degrees[1:] == 1]
        self._rounds = 0
        self._lineage: tuple[IntArray, FloatArray] | None = None

        terms = self._singles[self._degrees[1:] <= 2]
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
        posterior = Posterior(model, runs)
        residuals = posterior.residuals()
        squares, errors = posterior.estimates[:count] ** 2, posterior.errors[:count]
        alone = self._prior.shrinkage(model.terms, squares, errors)
        free = max(len(runs) - posterior.freedom, 0.1)
        noise = float(
            np.clip(residuals @ residuals / max(free - alone.freedom(), 0.3 * free), _LEAST_NOISE, 10)
        )

        self._rounds += 1
        limit = min(max(_USUAL_TERMS, len(runs) // 2), _MAX_TERMS, 3 * len(runs) + 50)
        limit = int(min(limit, _FIRST_TERMS * _GROWTH**self._rounds)) + len(self._linear)
        lineage = self._lineage or (model.terms, alone.energies())
        frontier = np.union1d(self._frontier(*lineage), self._suspects(runs, residuals))
        parents, factors = self._parents(*lineage, frontier), self._factors(frontier)
        new, overlaps, norms = self._candidates(
            runs, residuals, parents, factors, free / len(runs) / noise, limit
        )
        norms = norms * free / len(runs) + 1e-30  # what is left of each after the fit has taken its part
        terms = np.vstack([model.terms, new])
        learned = self._prior.learn(
            terms, np.append(squares, (overlaps / norms) ** 2), np.append(errors, model.noise / norms)
        )
        self._lineage = terms, learned.energies()

        variances = learned.variances()
        variances[:count] = variances[:count] ** _STEP * model.variances ** (1 - _STEP)
        worth = self._lineage[1] * len(runs) / noise
        worth[(terms[:, 1] == 0) & (self._degrees[terms[:, 0]] == 1)] = np.inf
        kept = _largest(worth, limit)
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
        largest = _LARGEST_BETA ** (2.0 * np.arange(1, len(errors) + 1))
        return np.clip(squares - _PRODUCT_EVIDENCE * errors, np.clip(1e-3 * errors, 1e-20, 1e-2), largest)

    def _frontier(self, terms: IntArray, energies: FloatArray) -> IntArray:
        """Functions that are tried whatever the prior says: the linear ones, and those just above the ones
        that interact most. A kink along a diagonal, say, needs high degrees that no main effect has."""
        joint = terms[:, 1] > 0
        used = np.bincount(terms[joint].ravel(), energies[joint].repeat(MAX_ORDER), len(self._degrees))
        below = np.maximum(np.roll(used, 1) * (self._degrees > 1), np.roll(used, 2) * (self._degrees > 2))
        return np.union1d(self._linear[:, 0], 1 + _largest(below[1:], _FRONTIER))

    def _suspects(self, runs: Runs, residuals: FloatArray) -> IntArray:
        """The first functions of the inputs on which the residual's size depends most. An interaction that
        has not been found leaves that trace, even if its inputs have no main effect."""
        sizes = np.abs(residuals) - np.abs(residuals).mean()
        traces = np.bincount(self._owners, (runs.values @ sizes) ** 2 * (self._degrees <= 2 * _SUSPECT_DEGREE))
        suspects = np.isin(self._owners, _largest(traces[:-1], _SUSPECTS))
        return np.flatnonzero(suspects & (self._degrees <= _SUSPECT_DEGREE))

    def _factors(self, frontier: IntArray) -> IntArray:
        alone, joint, _ = self._prior.log_factors()
        promise = np.maximum(joint, alone - 2)
        promise[frontier] = np.inf
        return 1 + _largest(promise[1:], max(_FACTORS, len(frontier) + len(self._linear)))

    def _parents(self, terms: IntArray, energies: FloatArray, frontier: IntArray) -> IntArray:
        """The terms to extend by one function: the frontier, the largest, and those less one function."""
        leading = _largest(energies, 6 * _PARENTS)
        terms, energies = terms[leading], energies[leading]
        relatives, weights = [self._singles[frontier - 1], terms], [np.full(len(frontier), np.inf), energies]
        for position in range(MAX_ORDER):
            has = terms[:, max(position, 1)] > 0
            relatives.append(np.pad(np.delete(terms[has], position, axis=1), ((0, 0), (0, 1))))
            weights.append(energies[has])
        parents = np.vstack(relatives)
        _, first, which = np.unique(self._keys[parents].sum(axis=1), return_index=True, return_inverse=True)
        parents = parents[
            first[
                _largest(
                    np.bincount(which, np.concatenate(weights)), _PARENTS + len(self._linear) + _FRONTIER // 2
                )
            ]
        ]
        return parents[parents[:, -1] == 0]

    def _candidates(
        self,
        runs: Runs,
        residuals: FloatArray,
        parents: IntArray,
        factors: IntArray,
        precision: float,
        limit: int,
    ) -> tuple[IntArray, FloatArray, FloatArray]:
        """New terms that the prior or the residual favours, their overlaps with it, and squared norms."""
        _, joint, orders = self._prior.log_factors()
        # Every parent times every factor is two matrix products.
        count, values = len(parents), runs.values
        left, right = (
            kernels.sum_terms(values, parents, np.ones(count), np.arange(count), count, 1),
            values[factors],
        )
        overlaps = left @ (right * residuals).T
        norms = np.square(left, out=left) @ np.square(right, out=right).T + 1e-30
        trend = (joint[parents].sum(axis=1) + orders[np.count_nonzero(parents, axis=1)])[:, None] + joint[
            factors
        ]
        scores = trend + np.log(norms * precision)
        evidence = overlaps**2 / (np.mean(residuals**2) * norms + 1e-300)
        scores = np.where(evidence > 10, np.maximum(scores, evidence), scores)
        holds = np.zeros((count, runs.basis.inputs + 1), bool)
        holds[np.arange(count)[:, None], self._owners[parents]] = True
        scores[holds[:, self._owners[factors]]] = -np.inf

        best = _largest(scores.ravel(), _CANDIDATES_PER_TERM * limit + 2 * len(self.model.terms))
        best = best[scores.flat[best] > -9]
        children = parents[best // len(factors)]
        children[:, -1] = factors[best % len(factors)]
        terms = np.vstack([self._singles, -np.sort(-children, axis=1)])
        overlaps = np.append(values[1:] @ residuals, overlaps.flat[best])
        norms = np.append(np.einsum("ij,ij->i", values[1:], values[1:]), norms.flat[best])
        keys = self._keys[np.vstack([self.model.terms, terms])].sum(axis=1)
        first = np.unique(keys, return_index=True)[1] - len(self.model.terms)
        new = first[first >= 0]
        return terms[new], overlaps[new], norms[new]


def _largest(values: np.ndarray, count: int) -> IntArray:
    """The positions of the ``count`` largest values, in no particular order."""
    return np.arange(len(values)) if count >= len(values) else np.argpartition(-values, count)[:count]
