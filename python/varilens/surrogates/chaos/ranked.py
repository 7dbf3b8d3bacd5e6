"""Functions of an input that cannot run wild in its tails: polynomials in its rank, which are bounded.

Ahead of them may stand some that grow, like the input or like its square.
"""

from dataclasses import dataclass, replace

import numpy as np

from varilens._checks import FloatArray
from varilens.inputs import Marginal

_KNOTS, _REACH = 801, 5.0  # the ranks are tabulated at this many normal scores, out to this one
_INDEPENDENT = 1e-6  # the least share of a seed that is new; a discrete input runs out of functions


@dataclass(frozen=True)
class Ranked:
    knots: FloatArray
    ranks: FloatArray  # of the knots, from -1 to 1
    centre: float
    width: float
    growth: int  # the power of the input with which the functions grow: 0, 1 or 2
    two_tailed: bool
    table: FloatArray  # from the seeds, the constant first, to the orthonormal functions

    @classmethod
    def build(cls, marginal: Marginal, size: int, growth: int) -> "Ranked":
        from scipy.special import ndtr

        knots = np.unique(marginal.ppf(ndtr(np.linspace(-_REACH, _REACH, _KNOTS))))
        ranks = marginal.cdf(knots) + marginal.cdf(np.nextafter(knots, -np.inf)) - 1
        two_tailed = bool(np.isinf(marginal.support).all())
        raw = cls(knots, ranks, marginal.mean, marginal.std, growth, two_tailed, np.eye(size + 1))
        nodes, weights = marginal.fine_rule()
        seeds = raw.values(nodes) * np.sqrt(weights)
        triangle = np.asarray(np.linalg.qr(seeds.T, mode="r"))
        new = np.abs(triangle.diagonal()) > _INDEPENDENT * np.linalg.norm(triangle, axis=0)[: len(triangle)]
        count = max(int(np.append(new, False).argmin()), 2)
        return replace(raw, table=np.linalg.inv(triangle[:count, :count]).T[1:])

    def values(self, x: FloatArray) -> FloatArray:
        """(functions, points)"""
        count = self.table.shape[1]
        z, rank = (x - self.centre) / self.width, np.interp(x, self.knots, self.ranks)
        bounded = np.polynomial.chebyshev.chebvander(rank, count - 1).T
        straight = [z, z * rank] if self.two_tailed else [z]  # each tail has a slope of its own
        growing = ([], straight, [z, z * z])[self.growth]
        return self.table @ np.vstack([bounded[0], *growing, bounded[1:]])[:count]
