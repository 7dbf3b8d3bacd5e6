"""The variance decomposition of a sum of exponential neurons, in closed form."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray
from varilens._core import elm as kernels
from varilens.inputs.marginal import Rule

# The double sum is taken in 32 digits once its terms exceed the variance by this factor.
MAX_CANCELLATION = 1e5


class Decomposition:
    """Writes f as sum_j c_j prod_k (1 + g_jk(x_k)), with each g_jk centred and held at Gauss nodes.

    Rounding those values moves f by no more than evaluating it does. Only the sum over pairs of neurons
    squares the cancellation among large output weights, and the kernel can take that one in 32 digits.
    """

    def __init__(
        self,
        weights: FloatArray,
        biases: FloatArray,
        output_weights: FloatArray,
        rules: Sequence[Rule],
        threads: int,
    ) -> None:
        """Each input's rule covers the next rows of ``weights``, one for each coordinate of its nodes."""
        self._threads = threads
        self._factors, means, neuron_variances = kernels.factorise(weights, biases, rules)
        self._sizes = np.array([len(masses) for _, masses in rules])
        self._coefficients = output_weights * means[:, None]
        self.mean = means @ output_weights
        ends = self._sizes.cumsum()
        self.main = np.add.reduceat((self._coefficients.T @ self._factors) ** 2, ends - self._sizes, axis=1)

        terms = neuron_variances @ self._coefficients**2
        self._extended = bool((terms > MAX_CANCELLATION * self.main.sum(axis=1)).any())
        variances = self._variances(self._factors, ends)
        self.total, self.variance = variances[:, :-1], variances[:, -1]

    def _variances(self, factors: FloatArray, ends: NDArray[np.int64]) -> FloatArray:
        return kernels.total_variances(factors, ends, self._coefficients, self._extended, self._threads)

    def closed(self, given: NDArray[np.bool_]) -> FloatArray:
        """The variance of each output's mean, given the inputs that are marked."""
        if not given.any():
            return np.zeros_like(self.variance)
        return self._variances(self._factors[:, given.repeat(self._sizes)], self._sizes[given].cumsum())[
            :, -1
        ]
