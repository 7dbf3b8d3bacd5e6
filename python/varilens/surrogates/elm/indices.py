"""The variance decomposition of a sum of exponential neurons, in closed form."""

from collections.abc import Sequence

import numpy as np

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
        weights: Sequence[FloatArray],
        biases: FloatArray,
        output_weights: FloatArray,
        rules: Sequence[Rule],
        threads: int,
    ) -> None:
        """``weights`` has a (columns, neurons) array for each input, to go with its rule."""
        self._threads = threads
        self._factors = []
        means = np.exp(biases)
        for input_weights, (nodes, masses) in zip(weights, rules, strict=True):
            # Centring the exponents makes a zero weight or a constant input give exactly zero.
            centre = masses @ nodes if len(masses) > 1 else nodes[0]
            changes = np.expm1(np.dot(nodes - centre, input_weights))
            drift = masses @ changes
            self._factors.append((changes - drift) * np.sqrt(masses)[:, None] / (1 + drift))
            means *= np.exp(centre @ input_weights) * (1 + drift)
        self._coefficients = output_weights * means[:, None]
        self.mean = self._coefficients.sum(axis=0)
        self.main = np.array(
            [np.sum((factor @ self._coefficients) ** 2, axis=0) for factor in self._factors]
        ).T

        neuron_variances = np.prod([1 + np.sum(factor**2, axis=0) for factor in self._factors], axis=0) - 1
        terms = neuron_variances @ self._coefficients**2
        self._extended = bool((terms > MAX_CANCELLATION * self.main.sum(axis=1)).any())
        variances = self._variances(range(len(rules)))
        self.total, self.variance = variances[:, :-1], variances[:, -1]

    def _variances(self, inputs: Sequence[int]) -> FloatArray:
        factors = [self._factors[k] for k in inputs]
        ends = np.cumsum(list(map(len, factors)))
        return kernels.total_variances(
            np.vstack(factors).T, ends, self._coefficients, self._extended, self._threads
        )

    def closed(self, inputs: Sequence[int]) -> FloatArray:
        """The variance of each output's mean, given these inputs."""
        return self._variances(inputs)[:, -1] if inputs else np.zeros_like(self.variance)
