"""Ridge regression, min |H beta - y|^2 + alpha |beta|^2, at the cost of one factorisation for all alphas.

H is factorised as Q R with pivoted columns. Then beta = R' w, where (R R' + alpha I) w = Q' y. Pivoting
grades R R' from large to small, so that its tridiagonal form keeps even the tiny eigenvalues, and each
alpha costs a few sweeps.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from varilens._checks import FloatArray
from varilens._core import elm as kernels
from varilens._execution import blas_threads
from varilens.surrogates.elm.alpha import RidgePath
from varilens.surrogates.elm.scaling import Scaling

# The least alpha that each factorisation resolves, as a share of the largest squared column norm.
GRAM_FLOOR, QR_FLOOR = 1e-13, 1e-28
ALPHAS_PER_DECADE = 8
BLOCK_ROWS = 4096
THREADED_OPERATIONS = 1e9
_PANEL = 32


@dataclass(frozen=True)
class Features:
    """The matrix H: each neuron's value at each row of X."""

    scaling: Scaling
    weights: FloatArray
    biases: FloatArray
    X: FloatArray
    threads: int

    def values(self, rows: slice, columns: NDArray[np.intp]) -> FloatArray:
        """Those rows and columns of H, in Fortran order."""
        layer = self.scaling.origin, self.scaling.scale, self.weights[:, columns], self.biases[columns]
        return kernels.activate(*layer, self.X[rows], self.threads).T

    def gram(self, Y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The upper triangle of H'H, and H'Y."""
        layer = self.scaling.origin, self.scaling.scale, self.weights, self.biases
        products = kernels.gram(*layer, self.X, Y, self.threads).T
        return products[:, : len(products)], products[:, len(products) :]


class Ridge:
    """The factorisation of H. Memory does not grow with the rows.

    A Gram matrix is fast, but loses the directions below `GRAM_FLOOR`. If it resolves less than the share
    ``needed_rank`` of the columns, an orthogonal factorisation recovers them.
    """

    resolved: float  # the share of the columns that this factorisation accounts for
    largest_norm: float  # the largest squared norm of a column
    _R: FloatArray

    def __init__(self, features: Features, Y: FloatArray, needed_rank: float) -> None:
        self._features, self._Y, columns = features, Y, len(features.biases)
        self._order = np.arange(columns)
        self._triangular, self._floor = True, GRAM_FLOOR
        if len(Y) > columns:
            self._start_by_cholesky()
            if len(self._R) == columns:
                self._floor = QR_FLOOR
            elif len(self._R) < needed_rank * columns:
                self._refine()
        elif needed_rank > 0:
            self._finish_by_qr(
                np.empty((0, columns)), Y[:0], features.values(slice(None), self._order), Y, 0.0
            )
        else:  # H H' is already the smaller Gram matrix, so H itself serves as R
            self._R, self._Z, self._triangular = features.values(slice(None), self._order), Y, False
            self._outside = np.zeros(Y.shape[1])
        if self._triangular:
            self.resolved = len(self._R) / columns if self._floor == GRAM_FLOOR else 1.0
            self.largest_norm = float(self._R[0, 0] ** 2)
        else:
            self.resolved, self.largest_norm = 0.0, float(np.einsum("ij,ij->j", self._R, self._R).max())
        self._tridiagonal = self._reduced()

    def _start_by_cholesky(self) -> None:
        gram, moments = self._features.gram(self._Y)
        tolerance = GRAM_FLOOR * gram.diagonal().max()
        factor, pivots, rank, _ = lapack.dpstrf(gram, tolerance, overwrite_a=True)
        self._order, self._R = pivots - 1, factor[:rank]
        self._Z = blas.dtrsm(1.0, factor[:rank, :rank], moments[self._order[:rank]], trans_a=1)
        energy = np.sum(self._Y**2, axis=0)
        self._outside = np.maximum(energy - np.sum(self._Z**2, axis=0), GRAM_FLOOR * energy)

    def _refine(self) -> None:
        """Factorise H itself. The Gram matrix has already put the leading columns in pivot order."""
        settled, columns = self._R.shape
        R, Z = np.zeros((columns, columns), order="F"), np.zeros((columns, self._Y.shape[1]), order="F")
        outside = np.zeros(self._Y.shape[1])
        # Only this step gains from BLAS threads; elsewhere they mostly wait.
        with blas_threads(self._features.threads if len(self._Y) * columns**2 > THREADED_OPERATIONS else 1):
            for first in range(0, len(self._Y), BLOCK_ROWS):
                rows = slice(first, first + BLOCK_ROWS)
                H = self._features.values(rows, self._order)
                R, V, T, _ = lapack.dtpqrt(0, min(_PANEL, columns), R, H, overwrite_a=True, overwrite_b=True)
                Z, rest, _ = lapack.dtpmqrt(0, V, T, Z, self._Y[rows], trans="T")
                outside += np.sum(rest**2, axis=0)
        self._finish_by_qr(R[:settled], Z[:settled], R[settled:, settled:], Z[settled:], outside)

    def _finish_by_qr(
        self, R: FloatArray, Z: FloatArray, rest: FloatArray, targets: FloatArray, outside: FloatArray | float
    ) -> None:
        """Append to the settled rows (R, Z) the pivoted QR factorisation of what is left."""
        settled = len(R)
        factor, pivots, tau, *_ = lapack.dgeqp3(rest, (_PANEL + 2) * (rest.shape[1] + 1))
        targets = _reflect(factor[:, : len(tau)], tau, targets, "T")
        order = np.append(np.arange(settled), settled + pivots - 1)
        self._order = self._order[order]
        R = np.vstack([R[:, order], np.pad(factor[: len(tau)], ((0, 0), (settled, 0)))])
        kept = np.count_nonzero(R.diagonal() ** 2 > 1e-4 * QR_FLOOR * R[0, 0] ** 2)
        Z = np.vstack([Z, targets])
        self._R, self._Z, self._outside = np.triu(R[:kept]), Z[:kept], outside + np.sum(Z[kept:] ** 2, axis=0)
        self._floor = QR_FLOOR

    def _outer_product(self) -> FloatArray:
        """The lower triangle of R R'."""
        if not self._triangular:
            return blas.dsyrk(1.0, self._R, lower=True)
        rank = len(self._R)
        square = lapack.dlauum(self._R[:, :rank])[0]
        if rank < self._R.shape[1]:
            square = blas.dsyrk(1.0, self._R[:, rank:], 1.0, square, overwrite_c=True)
        return square.T

    def _reduced(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
        """The two diagonals of P' R R' P, the reflectors that make up P, and P' Z."""
        work = _PANEL // 2 * len(self._R)
        factor, diagonal, off_diagonal, tau, _ = lapack.dsytrd(self._outer_product(), lower=1, lwork=work)
        reflectors = np.asfortranarray(factor[1:, :-1])
        Z = np.vstack([self._Z[:1], _reflect(reflectors, tau, self._Z[1:], "T")])
        return diagonal, off_diagonal, reflectors, tau, Z

    def path(self, output: int) -> RidgePath:
        """The fit of one output at every alpha that the factorisation resolves."""
        diagonal, off_diagonal, _, _, Z = self._tridiagonal
        lowest = round(np.log10(self._floor))
        alphas = self.largest_norm * 10 ** (
            np.arange(lowest * ALPHAS_PER_DECADE, 3 * ALPHAS_PER_DECADE + 1) / ALPHAS_PER_DECADE
        )
        first, second, third, trace = kernels.ridge_path(diagonal, off_diagonal, Z[:, output], alphas)
        rows, tiny = len(self._Y), np.finfo(float).tiny
        residual = np.maximum(alphas**2 * second + self._outside[output], tiny)
        weight = np.maximum(first - alphas * second, tiny)
        spare = rows - len(diagonal) + alphas * trace  # the rows less the degrees of freedom
        cautious = rows - 1.4 * (rows - spare)
        with np.errstate(all="ignore"):
            slope, decay = alphas * weight / residual, 2 * alphas * (second - alphas * third) / weight
            curvature = 2 * slope * (1 - decay * (1 + slope)) / (decay * (1 + slope**2) ** 1.5)
            cautious_gcv = np.where(cautious > 0, rows * residual / cautious**2, np.inf)
        curvature[~np.isfinite(curvature)] = -np.inf
        return RidgePath(
            alphas, np.sqrt(residual), np.sqrt(weight), curvature, rows * residual / spare**2, cautious_gcv
        )

    def solve(self, alphas: FloatArray) -> FloatArray:
        """The weights (columns, outputs), with an alpha for each output."""
        diagonal, off_diagonal, reflectors, tau, Z = self._tridiagonal
        off_diagonal = off_diagonal if len(off_diagonal) else np.zeros(1)  # SciPy's wrapper wants an entry
        W = np.column_stack(
            [lapack.dptsv(diagonal + alpha, off_diagonal, z)[2] for alpha, z in zip(alphas, Z.T, strict=True)]
        )
        W[1:] = _reflect(reflectors, tau, W[1:], "N")
        weights = np.empty((len(self._order), len(alphas)))
        weights[self._order] = self._R.T @ W
        return weights


def _reflect(reflectors: FloatArray, tau: FloatArray, targets: FloatArray, transpose: str) -> FloatArray:
    """Apply the Householder reflectors of a LAPACK factorisation."""
    if len(tau) == 0:
        return targets
    outputs = targets.shape[1]
    work = outputs if outputs < 8 else 64 * (outputs + 65)  # blocking pays only for several columns
    return lapack.dormqr("L", transpose, reflectors, tau, targets, work)[0]
