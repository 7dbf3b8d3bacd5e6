"""How large each term is likely to be, learned from the terms seen so far.

A coefficient is normal with variance tau * m. The trend tau is a product of one factor for each function
in the term and one for the term's order. The multiplier m is the term's own, drawn from a few values with
learned weights, so that single terms can vanish or stand out.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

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
_UNDENIABLE = 25  # a squared z-score that admits a term however small its trend
_NEWTON_STEPS = 3
_LONGEST_STEP = 3  # in any log tau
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
        self._functions, self._transposed = len(owners), self._factors.T.tocsr()

    def log_factors(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """By function, alone and in interactions (0 for the constant); and by order, from 1."""
        alone, joint, orders = np.split(
            self._factors @ self._parameters, [self._functions, 2 * self._functions]
        )
        return np.append(0, alone), np.append(0, joint), orders

    def trend(self, terms: IntArray) -> FloatArray:
        return _bounded_exp(self._sums(self._marks(terms), self._parameters))

    def shrinkage(self, terms: IntArray, squares: FloatArray, errors: FloatArray) -> "Shrinkage":
        return Shrinkage(self.trend(terms), self._weights, squares, errors)

    def learn(self, terms: IntArray, squares: FloatArray, errors: FloatArray) -> "Shrinkage":
        """Adapt to estimates of the coefficients, given as their squares and their errors' variances."""
        marks = self._marks(terms)
        logs = self._sums(marks, self._parameters)
        found = Shrinkage(_bounded_exp(logs), self._weights, squares, errors)
        factor = self._hessian_factor(marks, _CURVATURE * found.derivatives()[1])
        for _ in range(_NEWTON_STEPS):
            slopes, curvatures = found.derivatives()
            by_factor = np.bincount(marks[1], slopes[marks[0]], self._factors.shape[0])
            gradient = self._transposed @ by_factor - self._precisions * (self._parameters - self._usual)
            direction = lapack.dpotrs(factor, gradient)[0]
            changes = self._sums(marks, direction)
            # Only a trend that stays far below the errors may move freely.
            felt = np.maximum(np.sqrt(curvatures).clip(0, 1), 1 / (1 + errors / _bounded_exp(logs + changes)))
            length = _LONGEST_STEP / max(np.max(np.abs(changes) * felt), _LONGEST_STEP)
            self._parameters, logs = self._parameters + length * direction, logs + length * changes
            counts = found.chances @ found.kept[len(_MULTIPLIERS) // 2] + 10 * _USUAL_WEIGHTS
            self._weights = counts / counts.sum()
            found = Shrinkage(_bounded_exp(logs), self._weights, squares, errors)
        return found

    def _marks(self, terms: IntArray) -> tuple[IntArray, IntArray]:
        """The log factors of each term, as pairs (term, factor)."""
        orders = np.count_nonzero(terms, axis=1)
        rows, columns = np.nonzero(terms)
        functions = terms[rows, columns] - 1 + self._functions * (orders[rows] > 1)
        return np.append(rows, np.arange(len(terms))), np.append(functions, 2 * self._functions + orders - 1)

    def _sums(self, marks: tuple[IntArray, IntArray], parameters: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(marks[0], (self._factors @ parameters)[marks[1]]), float)

    def _hessian_factor(self, marks: tuple[IntArray, IntArray], curvatures: FloatArray) -> FloatArray:
        shape = len(curvatures), self._factors.shape[0]
        weighted = sparse.csr_array((np.sqrt(curvatures)[marks[0]], marks), shape=shape)
        hessian = (self._transposed @ (weighted.T @ weighted).T @ self._factors).toarray()
        hessian[np.diag_indices_from(hessian)] += self._precisions
        return lapack.dpotrf(hessian.T, overwrite_a=1)[0]


def _bounded_exp(logs: FloatArray) -> FloatArray:
    return np.exp(np.clip(logs, -60, 2))


class Shrinkage:
    """The posterior of each coefficient, taken alone. Its arrays have a row for each multiplier."""

    def __init__(
        self, trend: FloatArray, weights: FloatArray, squares: FloatArray, errors: FloatArray
    ) -> None:
        self._squares, self._errors = squares, errors
        variances = trend * _MULTIPLIERS
        variances[-1] = np.maximum(variances[-1], squares - _UNDENIABLE * errors)
        self.spreads = variances + errors
        self.kept = variances / self.spreads  # the share of the estimate that is believed
        exponents = squares / (-2 * self.spreads)
        chances = (
            np.exp(np.maximum(exponents - exponents[-1], -300)) * weights[:, None] / np.sqrt(self.spreads)
        )
        self.chances = chances / chances.sum(axis=0)

    def derivatives(self) -> tuple[FloatArray, FloatArray]:
        """Of each term's log likelihood by log tau: the slope, and a stand-in for the curvature."""
        informative = self.chances * self.kept
        slopes = np.sum(informative * (self._squares / self.spreads - 1), axis=0) / 2
        return slopes, np.sum(informative * self.kept, axis=0) + slopes.clip(0)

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
