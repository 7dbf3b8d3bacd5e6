"""One output as a function of the inputs.

    f(x) = mean + scale * (sum_p c_p psi_p(x) + sum_m beta_m e_m(g_1(x_1), ..., g_d(x_d)))

Each term psi_p is a product of basis functions of different inputs. The main effect g_k is the sum of the
terms in input k alone, and e_m is the sum of all products of m different main effects. The second sum holds
every interaction of a multiplicative model in a few numbers, and the terms correct it.
"""

from dataclasses import dataclass

import numpy as np

from varilens._checks import FloatArray
from varilens._core import chaos as kernels
from varilens.surrogates.chaos.basis import Basis, IntArray

MAX_ORDER = 6  # the most inputs in one term


@dataclass(frozen=True)
class Expansion:
    terms: IntArray  # (terms, MAX_ORDER): each term's functions in descending order, then zeros
    coefficients: FloatArray
    betas: FloatArray  # by order m, from 0; the first two are 0
    mean: float = 0.0
    scale: float = 1.0

    @classmethod
    def constant(cls, value: float) -> "Expansion":
        return cls(np.zeros((0, MAX_ORDER), np.int64), np.zeros(0), np.zeros(2), value, 0.0)

    def parts(self, basis: Basis, values: FloatArray) -> FloatArray:
        """Each main effect, and last the sum of the other terms, given the basis's values at some points."""
        slots = np.where(self.terms[:, 1] == 0, basis.owners[self.terms[:, 0]], basis.inputs)
        return kernels.sum_terms(values, self.terms, self.coefficients, slots, basis.inputs + 1, 1)

    def evaluate(self, basis: Basis, values: FloatArray) -> FloatArray:
        parts = self.parts(basis, values)
        total = parts.sum(axis=0)
        if self.betas.any():
            total += self.betas @ kernels.symmetric_sums(parts[:-1], self.betas[:, None])[0]
        return self.mean + self.scale * total
