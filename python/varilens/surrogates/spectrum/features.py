"""The polynomials that the entries of the learned matrices are made of."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray
from varilens._core import sparse_grid as kernels
from varilens.surrogates.sparse_grid.grid import Products

MAX_DEGREE = 12
FEWEST_TERMS, MOST_TERMS = 600, 2000  # between these, there is room for every quadratic term
FIRST_GAIN, LATER_GAIN = 0.7, 0.4  # the expected size of an input's first power, and of each further one


def choose_monomials(X: FloatArray, Y: FloatArray) -> Products:
    """Products of powers of the centred inputs: low powers, of few inputs, that matter to Y.

    Each is scaled to the size that it is expected to have, so that one ridge penalty suits them all.
    """
    inputs, degrees = X.shape[1], MAX_DEGREE + 1
    low, high = X.min(axis=0), X.max(axis=0)
    middle, radius = low / 2 + high / 2, high / 2 - low / 2
    inverse = np.divide(1, radius, out=np.zeros(inputs), where=radius > 0)
    gains = np.full((inputs, degrees), LATER_GAIN)
    importance = _importance((X - middle) * inverse, Y)
    gains[:, 1] = np.minimum(1, FIRST_GAIN / np.sqrt(inputs) * importance**0.25)

    costs = np.zeros_like(gains)
    costs[:, 1:] = np.cumsum(-np.log(gains[:, 1:] / 2), axis=1)  # on (-1, 1), half of each power is new
    distinct = np.array([len(np.unique(column)) for column in X.T])
    costs[np.arange(degrees) >= distinct[:, None]] = np.inf
    starts = degrees * np.arange(inputs + 1, dtype=np.int32)
    limit = min(max(inputs * (inputs + 7) // 2, FEWEST_TERMS), MOST_TERMS)
    enough, too_much = 0.0, 20.0
    for _ in range(30):
        budget = (enough + too_much) / 2
        fits = len(kernels.affordable_tree(starts, costs.ravel(), budget, limit)[0]) <= limit
        enough, too_much = (budget, too_much) if fits else (enough, budget)
    tree = kernels.affordable_tree(starts, costs.ravel(), enough, limit)
    # Newton's form with one repeated knot gives powers.
    return Products(starts, *tree, np.repeat(middle, degrees), (gains * inverse[:, None]).ravel())


def _importance(T: FloatArray, Y: FloatArray) -> FloatArray:
    """Each input's part in an additive quadratic fit, relative to the mean part."""
    powers = np.hstack([T, T**2])
    powers -= powers.mean(axis=0)
    gram = powers.T @ powers
    slopes = np.linalg.solve(gram + np.eye(len(gram)) / 10, powers.T @ Y)
    parts = (np.diag(gram) * np.sum(slopes**2, axis=1)).reshape(2, -1).sum(axis=0)
    return 1e-3 + parts / parts.mean() if parts.any() else np.ones(len(parts))


@dataclass(frozen=True, eq=False)
class Components:
    """The principal components of a table of monomials, largest first. The first is the constant."""

    scores: NDArray[np.float32]  # (runs, components), orthonormal columns; single precision for speed
    variances: FloatArray  # the squared singular values; the constant's is infinite, so it has no penalty
    to_monomials: FloatArray  # (terms, components): table @ to_monomials = scores

    def count(self, ridge: float) -> int:
        """How many components this ridge leaves some effect."""
        return int(np.count_nonzero(self.variances > ridge / 10))


def principal_components(table: FloatArray) -> Components:
    """Through the Gram matrix, which is several times faster than an SVD. It overwrites the table."""
    runs, terms = table.shape
    means = table.mean(axis=0)
    table -= means
    variances, vectors = np.linalg.eigh(table.T @ table)
    kept = np.flatnonzero(variances > 1e-14 * variances[-1])[::-1]
    weights = vectors[:, kept] / np.sqrt(variances[kept])
    weights[0] = 0
    scores = np.empty((runs, len(kept) + 1), np.float32, order="F")
    scores[:, 0] = runs**-0.5
    scores[:, 1:] = table @ weights
    weights[0] = -means @ weights
    constant = np.eye(terms, 1) * runs**-0.5
    return Components(scores, np.append(np.inf, variances[kept]), np.hstack([constant, weights]))
