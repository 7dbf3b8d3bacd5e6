"""The posterior of the coefficients, for a given set of terms and their prior variances."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from varilens._checks import FloatArray
from varilens._core import chaos as kernels
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.expansion import Expansion

BLOCK_ROWS = 8192
_MEAN_VARIANCE = 100.0
_MANY_RUNS = 1000  # from here on, copying a product of two rows is cheaper than forming it


@dataclass(frozen=True)
class Runs:
    """Runs with a standardised output."""

    basis: Basis
    X: FloatArray
    y: FloatArray

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def values(self) -> FloatArray:
        return self.basis.values(self.X)

    def subset(self, rows: IntArray | slice) -> "Runs":
        return Runs(self.basis, self.X[rows], self.y[rows])

    def blocks(self) -> Iterator["Runs"]:
        if len(self) <= BLOCK_ROWS:
            return iter([self])
        return (self.subset(slice(first, first + BLOCK_ROWS)) for first in range(0, len(self), BLOCK_ROWS))


@dataclass(frozen=True)
class Model:
    """A linear model: the expansion on ``terms``, with its products linearised about an earlier fit."""

    terms: IntArray
    variances: FloatArray  # of the terms' coefficients
    product_variances: FloatArray  # of beta_2, beta_3...
    noise: float
    about: Expansion

    def design(self, runs: Runs) -> tuple[FloatArray, FloatArray]:
        """A row for each term, each e_m and the mean; and the target."""
        basis, count = runs.basis, len(self.terms)
        rows = count + len(self.product_variances) + 1
        design = kernels.sum_terms(runs.values, self.terms, np.ones(count), np.arange(count), rows, 1)
        mains = self.about.parts(basis, runs.values)[:-1]
        sums, slopes = kernels.symmetric_sums(mains, self.about.betas[:, None])
        design[count:-1], design[-1] = sums[2:], 1
        alone = np.count_nonzero(self.terms[:, 1] == 0)  # these terms come first
        design[:alone] *= (1 + slopes)[basis.owners[self.terms[:alone, 0]]]
        return design, runs.y + np.sum(slopes * mains, axis=0)


class Posterior:
    """A normal distribution over the rows of the design. Its time is linear in the runs.

    An ``earlier`` one on the same runs only saves time.
    """

    def __init__(self, model: Model, runs: Runs, earlier: "Posterior | None" = None) -> None:
        self.model, self.runs = model, runs
        variances = np.concatenate([model.variances, model.product_variances, [_MEAN_VARIANCE]])
        for number, block in enumerate(runs.blocks()):
            design, target = model.design(block)
            if earlier and earlier.runs is block and len(block) > _MANY_RUNS:
                gram, moments = earlier._updated_gram(model.terms, design), design @ target
            elif number == 0:  # NumPy's product, unlike SciPy's, lets other outputs' threads run
                gram, moments = design @ design.T, design @ target
            else:
                gram += design @ design.T
                moments += design @ target
        self._only_block = (design, target) if block is runs else None
        self._gram = gram

        factor = _cholesky(gram, model.noise / variances)
        self.mean = lapack.dpotrs(factor, moments, lower=1)[0]
        self._root = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]  # covariance = noise * root' root
        spreads = model.noise * np.einsum("ij,ij->j", self._root, self._root)
        determined = np.clip(1 - spreads / variances, 1e-9, 1)
        self.uncertain_variance = float(spreads[: len(model.terms)].sum())  # the terms are orthonormal
        self.freedom = float(determined.sum())
        # What the runs say of each coefficient with its own prior taken away: an estimate and its variance.
        self.estimates, self.errors = self.mean / determined, spreads / determined

    @property
    def expansion(self) -> Expansion:
        coefficients, betas = self.unpack(self.mean[:, None])
        return Expansion(self.model.terms, coefficients[:, 0], betas[:, 0], float(self.mean[-1]))

    def unpack(self, columns: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The terms' coefficients and the betas in these vectors."""
        count = len(self.model.terms)
        return columns[:count], np.vstack([np.zeros((2, columns.shape[1])), columns[count:-1]])

    def residuals(self) -> FloatArray:
        return np.concatenate([target - self.mean @ design for design, target in self._designs()])

    def leave_one_out(self) -> tuple[FloatArray, FloatArray]:
        """Each run's error when the coefficients are fitted without it, and the variance expected of that."""
        residuals, leverages = [], []
        for design, target in self._designs():
            residuals.append(target - self.mean @ design)
            leverages.append(self._leverages(design))
        free = np.maximum(1 - np.concatenate(leverages), 1e-9)
        return np.concatenate(residuals) / free, self.model.noise / free

    def spread_at(self, X: FloatArray) -> FloatArray:
        """The standard deviation of a new run at each row of X."""
        design = self.model.design(Runs(self.runs.basis, X, np.zeros(len(X))))[0]
        return np.sqrt(self.model.noise * (1 + self._leverages(design)))

    def deviations(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Draws from the posterior less its mean, a column each."""
        normal = rng.standard_normal((count, len(self.mean))).T
        return blas.dtrmm(np.sqrt(self.model.noise), self._root, normal, lower=1, trans_a=1)

    def _updated_gram(self, terms: IntArray, design: FloatArray) -> FloatArray:
        """design design' for other terms. An interaction that stays keeps its row of the design."""
        places = {term.tobytes(): row for row, term in enumerate(self.model.terms) if term[1]}
        rows = np.full(len(design), -1)
        rows[: len(terms)] = [places.get(term.tobytes(), -1) for term in terms]
        fresh = np.flatnonzero(rows < 0)
        if len(fresh) > len(design) / 3:
            return design @ design.T
        gram, products = self._gram.take(rows, axis=0).take(rows, axis=1), design[fresh] @ design.T
        gram[fresh], gram[:, fresh] = products, products.T
        return gram

    def _leverages(self, design: FloatArray) -> FloatArray:
        whitened = blas.dtrmm(1.0, self._root, design.T, side=1, lower=1, trans_a=1)
        return np.einsum("ij,ij->i", whitened, whitened)

    def _designs(self) -> Iterator[tuple[FloatArray, FloatArray]]:
        if self._only_block:
            return iter([self._only_block])
        return (self.model.design(block) for block in self.runs.blocks())


def _cholesky(gram: FloatArray, ridge: FloatArray) -> FloatArray:
    """The factor of gram + diag(ridge). Round-off can make that indefinite, which a larger ridge cures."""
    diagonal = gram.diagonal().copy()
    for margin in 10.0 ** np.arange(-14, 1, 2):
        np.fill_diagonal(gram, diagonal * (1 + margin) + ridge)
        factor, failed = lapack.dpotrf(gram.T, lower=1)
        if not failed:
            np.fill_diagonal(gram, diagonal)
            return factor
    raise FloatingPointError("the fit's equations are not finite")
