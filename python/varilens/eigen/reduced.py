"""The reduced-basis surrogate: the eigenproblem projected on a small set of shapes."""

from typing import Any, Self

import numpy as np

from varilens._checks import FloatArray
from varilens._core import eigen as kernels
from varilens.eigen.pencil import TOLERANCE, sweep
from varilens.inputs import Inputs
from varilens.surrogates.base import Surrogate

# The larger basis has errors too, so the distance to it understates ours.
_ESTIMATE_MARGIN = 1.5


class ReducedBasis(Surrogate):
    """Eigenvalues of (V' K(y) V) z = lambda (V' M(y) V) z. `Eigenproblem.reduce` makes one.

    The values are upper bounds, crossings do them no harm, and their cost does not depend on the mesh.

    Attributes:
        size_: The number of columns of V that `predict` uses. `error_estimate` uses all that are kept.
        solves_: The number of full solves that it took.
        error_: The largest relative error on those solves, the last of which the basis was not built from.
        stiffness_, mass_: The projected terms, (terms, columns, columns). A constant mass has one term.
    """

    size_: int
    error_: float
    solves_: int
    stiffness_: FloatArray
    mass_: FloatArray

    def __init__(
        self, inputs: Inputs | None = None, k: int = 6, rtol: float = 1e-4, threads: int | None = None
    ) -> None:
        self.inputs = inputs
        self.k = k
        self.rtol = rtol
        self.threads = threads

    def fit(self, X: Any, Y: Any) -> Self:
        raise ValueError("a reduced basis is made from matrices, not from runs: call Eigenproblem.reduce")

    def error_estimate(self, X: Any) -> FloatArray:
        """An estimate of each predicted eigenvalue's relative error: (samples, k).

        It compares the prediction with that of a larger basis, so it is no strict bound, and it holds only
        within the range of the inputs.
        """
        X = self._points(X)
        threads = self._threads_for(X)
        better = self._better_eigenvalues(X, threads)
        gaps = np.abs(self._predict(X, threads) - better)
        return _ESTIMATE_MARGIN * np.divide(gaps, np.abs(better), out=np.zeros_like(gaps), where=better != 0)

    def _predict(self, X: FloatArray, threads: int) -> FloatArray:
        return self._eigenvalues(X, self.size_, threads)

    def _better_eigenvalues(self, X: FloatArray, threads: int) -> FloatArray:
        return self._eigenvalues(X, self._reserve_size(), threads)

    def _reserve_size(self) -> int:
        return min(2 * self.size_ + 8, len(self.mass_[0]))

    def _drop_unused_columns(self) -> None:
        kept = self._reserve_size()
        self.stiffness_, self.mass_ = (
            terms[:, :kept, :kept].copy() for terms in (self.stiffness_, self.mass_)
        )

    def _eigenvalues(self, X: FloatArray, size: int, threads: int) -> FloatArray:
        """With the leading ``size`` columns of the basis."""
        pencils = vars(self).setdefault("_pencils", {})
        if size not in pencils:
            if len(pencils) > 3:  # a search for the size tries many
                pencils.clear()
            pencils[size] = kernels.Pencil.dense(size, self.stiffness_, self.mass_)
        tolerance = max(TOLERANCE, 1e-2 * self.rtol)
        return sweep(pencils[size], X, self.output_shape_[0], threads, tolerance=tolerance).values

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_pencils"}
