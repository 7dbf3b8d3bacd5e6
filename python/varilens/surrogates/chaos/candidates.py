"""Proposes new terms: a promising term times one more function, scored against the residual."""

from dataclasses import dataclass

import numpy as np

from varilens._checks import FloatArray
from varilens._core import chaos as kernels
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.expansion import MAX_ORDER
from varilens.surrogates.chaos.posterior import Runs
from varilens.surrogates.chaos.prior import Prior

_PARENTS, _FACTORS = 160, 100  # candidates are their products
_FRONTIER = 40
_SUSPECTS, _SUSPECT_DEGREE = 3, 8
_NOTABLE = 10  # a squared z-score that earns a hearing whatever the prior says
_HOPELESS = -9  # the log of a trend over the variance with which the runs measure the term


@dataclass(frozen=True)
class Candidates:
    terms: IntArray
    overlaps: FloatArray  # with the residual
    norms: FloatArray  # squared, over the runs


class Scout:
    def __init__(self, basis: Basis, prior: Prior) -> None:
        self._prior, self._owners, self._degrees = prior, basis.owners, basis.degrees
        # A term's key is the sum of its functions' keys, whatever their order.
        self._keys = np.append(0, np.random.default_rng(0).integers(1, 2**60, len(basis.table) - 1))
        self.singles = np.zeros((len(basis.table) - 1, MAX_ORDER), np.int64)
        self.singles[:, 0] = np.arange(1, len(basis.table))
        self.linear = np.flatnonzero(self._degrees == 1)

    def propose(
        self,
        runs: Runs,
        residuals: FloatArray,
        present: IntArray,
        lineage: tuple[IntArray, FloatArray],
        precision: float,
        count: int,
    ) -> Candidates:
        """Every main effect and at most ``count`` interactions, apart from the ``present`` terms.

        ``lineage`` holds the terms seen so far with their expected squares, and ``precision`` is what one
        run tells of a coefficient.
        """
        frontier = np.union1d(self._frontier(*lineage), self._suspects(runs, residuals))
        parents, factors = self._parents(*lineage, frontier), self._factors(frontier)
        joint = self._best_products(runs, residuals, parents, factors, precision, count)
        values = runs.values[1:]
        terms = np.vstack([self.singles, joint.terms])
        overlaps = np.append(values @ residuals, joint.overlaps)
        norms = np.append(np.einsum("ij,ij->i", values, values), joint.norms)
        keys = self._keys[np.vstack([present, terms])].sum(axis=1)
        first = np.unique(keys, return_index=True)[1] - len(present)
        new = first[first >= 0]
        return Candidates(terms[new], overlaps[new], norms[new])

    def _frontier(self, terms: IntArray, energies: FloatArray) -> IntArray:
        """Functions that are tried whatever the prior says: the linear ones, and those just above the ones
        that interact most. A kink along a diagonal, say, needs high degrees that no main effect has."""
        joint = terms[:, 1] > 0
        used = np.bincount(terms[joint].ravel(), energies[joint].repeat(MAX_ORDER), len(self._degrees))
        below = np.maximum(np.roll(used, 1) * (self._degrees > 1), np.roll(used, 2) * (self._degrees > 2))
        return np.union1d(self.linear, 1 + largest(below[1:], _FRONTIER))

    def _suspects(self, runs: Runs, residuals: FloatArray) -> IntArray:
        """The first functions of the inputs on which the residual's size depends most. An interaction that
        has not been found leaves that trace, even if its inputs have no main effect."""
        sizes = np.abs(residuals) - np.abs(residuals).mean()
        traces = (runs.values @ sizes) ** 2 * (self._degrees <= 2 * _SUSPECT_DEGREE)
        suspects = largest(np.bincount(self._owners, traces)[:-1], _SUSPECTS)
        return np.flatnonzero(np.isin(self._owners, suspects) & (self._degrees <= _SUSPECT_DEGREE))

    def _factors(self, frontier: IntArray) -> IntArray:
        alone, joint, _ = self._prior.log_factors()
        promise = np.maximum(joint, alone - 2)
        promise[frontier] = np.inf
        return 1 + largest(promise[1:], max(_FACTORS, len(frontier) + len(self.linear)))

    def _parents(self, terms: IntArray, energies: FloatArray, frontier: IntArray) -> IntArray:
        """The terms to extend by one function: the frontier, the largest, and those less one function."""
        leading = largest(energies, 6 * _PARENTS)
        terms, energies = terms[leading], energies[leading]
        relatives, weights = [self.singles[frontier - 1], terms], [np.full(len(frontier), np.inf), energies]
        for position in range(MAX_ORDER):
            has = terms[:, max(position, 1)] > 0
            relatives.append(np.pad(np.delete(terms[has], position, axis=1), ((0, 0), (0, 1))))
            weights.append(energies[has])
        parents = np.vstack(relatives)
        _, first, which = np.unique(self._keys[parents].sum(axis=1), return_index=True, return_inverse=True)
        count = _PARENTS + len(self.linear) + _FRONTIER // 2
        parents = parents[first[largest(np.bincount(which, np.concatenate(weights)), count)]]
        return parents[parents[:, -1] == 0]

    def _best_products(
        self,
        runs: Runs,
        residuals: FloatArray,
        parents: IntArray,
        factors: IntArray,
        precision: float,
        count: int,
    ) -> Candidates:
        """Scoring every parent times every factor takes just two matrix products."""
        rows = np.arange(len(parents))
        left = kernels.sum_terms(runs.values, parents, np.ones(len(rows)), rows, len(rows), 1)
        right = runs.values[factors]
        overlaps = left @ (right * residuals).T
        norms = np.square(left, out=left) @ np.square(right, out=right).T + 1e-30

        _, joint, orders = self._prior.log_factors()
        inherited = joint[parents].sum(axis=1) + orders[np.count_nonzero(parents, axis=1)]
        scores = inherited[:, None] + joint[factors] + np.log(norms * precision)
        evidence = overlaps**2 / (np.mean(residuals**2) * norms + 1e-300)
        scores = np.where(evidence > _NOTABLE, np.maximum(scores, evidence), scores)
        holds = np.zeros((len(rows), runs.basis.inputs + 1), bool)
        holds[rows[:, None], self._owners[parents]] = True
        scores[holds[:, self._owners[factors]]] = -np.inf

        best = largest(scores.ravel(), count)
        best = best[scores.flat[best] > _HOPELESS]
        children = parents[best // len(factors)]
        children[:, -1] = factors[best % len(factors)]
        return Candidates(-np.sort(-children, axis=1), overlaps.flat[best], norms.flat[best])


def largest(values: np.ndarray, count: int) -> IntArray:
    """The positions of the ``count`` largest values, in no particular order."""
    return np.arange(len(values)) if count >= len(values) else np.argpartition(-values, count)[:count]
