"""How large each term is likely to be, learned from the terms seen so far.

A coefficient is normal with variance tau * m. The trend tau is a product of one factor for each function
in the term and one for the term's order. The multiplier m is the term's own, drawn from a few values with
learned weights, so that single terms can vanish or stand out.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from varilens._checks import FloatArray
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.expansion import MAX_ORDER

_LOG_MULTIPLIERS = np.array([-7.0, -4, -2, 0, 2, 4, 7])
_MULTIPLIERS = np.exp(_LOG_MULTIPLIERS)[:, None]
_USUAL_WEIGHTS = np.exp(-((_LOG_MULTIPLIERS / 1.5) ** 2) / 2) + 0.02
_USUAL_WEIGHTS /= _USUAL_WEIGHTS.sum()

# The log factor of degree j is linear in the features 1, j - 1, log j, [j is even] and [j > 1].
# These are the standard deviations of the hyperpriors on their slopes.
_SHARED, _PER_INPUT = [2, 0.5, 2, 0.5, 1.5], [2.5, 0.4, 1, 1, 1]
_SHARED_IN_INTERACTIONS, _PER_INPUT_IN_INTERACTIONS = [2, 0.3, 1, 0.5, 1], [1, 1]  # the last: 1 and log j
_ORDERS = [0.01, 2] + [3] * (MAX_ORDER - 2)
_NEWTON_STEPS = 3
_CURVATURE = 0.3  # of the likelihood in log tau; 1/2 if there were no multipliers


class Prior:
    def __init__(self, basis: Basis) -> None:
        degrees, owners, inputs = basis.degrees[1:], basis.owners[1:], basis.inputs
        shapes = np.column_stack([degrees**0, degrees - 1, np.log(degrees), degrees % 2 == 0, degrees > 1])

        def per_input(features: FloatArray) -> sparse.csr_array:
            width = features.shape[1]
            columns = (width * owners[:, None] + np.arange(width)).ravel()
            starts = width * np.arange(len(owners) + 1)
            return sparse.csr_array((features.ravel(), columns, starts), shape=(len(owners), width * inputs))

        own, shared = per_input(shapes), sparse.csr_array(shapes)
        # From the parameters to the log factors: of each function alone, in interactions, and of each order.
        self._factors = sparse.block_array(
            [
                [shared, own, None, None, None],
                [shared, own, shared, per_input(shapes[:, [0, 2]]), None],
                [None, None, None, None, sparse.eye_array(MAX_ORDER)],
            ],
            format="csr",
        )
        spreads = (
            _SHARED + _PER_INPUT * inputs + _SHARED_IN_INTERACTIONS + _PER_INPUT_IN_INTERACTIONS * inputs
        )
        self._precisions = np.array(spreads + _ORDERS) ** -2.0
        self._usual = np.zeros(len(self._precisions))
        self._usual[:3] = -1 - np.log(inputs), -0.3, -2
        self._parameters = self._usual
        self._weights = _USUAL_WEIGHTS
        self._functions = len(owners)

    def log_factors(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """By function, alone and in interactions (0 for the constant); and by order, from 1."""
        alone, joint, orders = np.split(
            self._factors @ self._parameters, [self._functions, 2 * self._functions]
        )
        return np.append(0, alone), np.append(0, joint), orders

    def trend(self, terms: IntArray) -> FloatArray:
        return self._trend(self._incidence(terms))

    def learn(self, terms: IntArray, squares: FloatArray, errors: FloatArray) -> "Shrinkage":
        """Adapt to estimates of the coefficients, given as their squares and their errors' variances."""
        incidence = self._incidence(terms)
        factor = None
        for _ in range(_NEWTON_STEPS):
            found = Shrinkage(self._trend(incidence), self._weights, squares, errors)
            informative = found.chances * found.kept
            slopes = np.sum(informative * (squares / found.spreads - 1), axis=0) / 2
            curvatures = np.sum(informative * found.kept, axis=0) + slopes.clip(0)
            inner = incidence.T @ (incidence * (_CURVATURE * curvatures[:, None]))
            hessian = (self._factors.T @ inner @ self._factors).toarray() + np.diag(self._precisions)
            factor = cho_factor(hessian, check_finite=False)
            gradient = self._factors.T @ (incidence.T @ slopes) - self._precisions * (
                self._parameters - self._usual
            )
            step = cho_solve(factor, gradient, check_finite=False)
            largest = np.max(np.abs(incidence @ (self._factors @ step)) * np.sqrt(curvatures).clip(0, 1))
            self._parameters = self._parameters + step * (3 / max(largest, 3))
            counts = found.chances @ found.kept[len(_MULTIPLIERS) // 2] + 10 * _USUAL_WEIGHTS
            self._weights = counts / counts.sum()
        return Shrinkage(self._trend(incidence), self._weights, squares, errors)

    def shrinkage(self, terms: IntArray, squares: FloatArray, errors: FloatArray) -> "Shrinkage":
        return Shrinkage(self.trend(terms), self._weights, squares, errors)

    def _incidence(self, terms: IntArray) -> sparse.csr_array:
        """A row for each term, which marks its log factors."""
        orders = np.count_nonzero(terms, axis=1)
        columns = np.column_stack(
            [terms + self._functions * (orders > 1)[:, None], 2 * self._functions + orders]
        )
        present = np.column_stack([terms, orders]) > 0
        starts = np.append(0, np.cumsum(orders + 1))
        shape = len(terms), self._factors.shape[0]
        return sparse.csr_array((np.ones(starts[-1]), columns[present] - 1, starts), shape=shape)

    def _trend(self, incidence: sparse.csr_array) -> FloatArray:
        return np.exp(np.clip(incidence @ (self._factors @ self._parameters), -60, 2))


class Shrinkage:
    """The posterior of each coefficient, taken alone. Its arrays have a row for each multiplier."""

    def __init__(
        self, trend: FloatArray, weights: FloatArray, squares: FloatArray, errors: FloatArray
    ) -> None:
        self._squares, self._errors = squares, errors
        self.spreads = trend * _MULTIPLIERS + errors
        self.kept = trend * _MULTIPLIERS / self.spreads  # the share of the estimate that is believed
        exponents = squares / (-2 * self.spreads)
        chances = (
            np.exp(np.maximum(exponents - exponents[-1], -300)) * weights[:, None] / np.sqrt(self.spreads)
        )
        self.chances = chances / chances.sum(axis=0)

    def variances(self) -> FloatArray:
        """The variance of the normal prior that has the same posterior mean."""
        return np.sum(self.chances * self.kept, axis=0) / np.sum(self.chances / self.spreads, axis=0)

    def energies(self) -> FloatArray:
        """The expected square of each coefficient."""
        return np.sum(self.chances * self.kept * (self.kept * self._squares + self._errors), axis=0)

    def freedom(self) -> float:
        """The degrees of freedom spent on choosing the multipliers."""
        mean = np.sum(self.chances * self.kept, axis=0)
        spread = np.sum(self.chances * (self.kept - mean) ** 2, axis=0)
        return float(np.minimum(spread * self._squares / self._errors, 1).sum())
