"""The terms of K(y) and M(y), and the call to the kernel that solves them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from varilens._checks import FloatArray
from varilens._core import eigen as kernels
from varilens.eigen.condensation import MAX_CONDENSED, free_motions
from varilens.eigen.errors import UnsolvableError
from varilens.eigen.terms import Term, pencil_terms

TOLERANCE = 5e-11  # half of the promised error; round-off may take the rest
_REPEATED = 1e-7


class Solution(NamedTuple):
    """What was not asked for may have a last axis of length zero."""

    values: FloatArray  # (samples, k)
    vectors: FloatArray  # (samples, k, unknowns)
    derivatives: FloatArray  # (samples, k, parameters)


@dataclass(frozen=True)
class Pencil:
    stiffness: list[Term]
    mass: list[Term]

    @property
    def size(self) -> int:
        return self.stiffness[0].size

    @property
    def parameters(self) -> int:
        return len(self.stiffness) - 1

    @cached_property
    def kernel(self) -> kernels.Pencil:
        """Holds the symbolic analysis. Making it checks that the terms are finite and symmetric."""
        stiffness, mass = ([term.for_kernel() for term in terms] for terms in (self.stiffness, self.mass))
        return kernels.Pencil(self.size, stiffness, mass, _dissect)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pencil, (self.stiffness, self.mass)

    def reordered(self, parameters: NDArray[np.intp]) -> "Pencil":
        """The same pencil with its parameters in another order."""
        if (parameters == np.arange(self.parameters)).all():
            return self
        return Pencil(*([terms[t] for t in (0, *(parameters + 1))] for terms in (self.stiffness, self.mass)))

    def at(self, sample: FloatArray) -> tuple[csr_array, csr_array]:
        """K(y) and M(y)."""
        return _weighted_sum(self.stiffness, sample), _weighted_sum(self.mass, sample)

    def solve(
        self,
        samples: FloatArray,
        k: int,
        threads: int,
        *,
        vectors: bool = False,
        derivatives: bool = False,
        progress: Callable[[int], object] | None = None,
    ) -> Solution:
        try:
            return sweep(self.kernel, samples, k, threads, vectors, derivatives, progress=progress)
        except UnsolvableError as error:
            if error.cause != "no_definite_shift" or self.size > MAX_CONDENSED:
                raise
        solution = Solution(
            *(np.empty((len(samples), k, *last)) for last in ([], [self.size * vectors], [self.parameters]))
        )
        for row, sample in enumerate(samples):
            try:
                solution.values[row], shapes = self._solve_condensed(sample, k)
            except UnsolvableError as error:
                raise UnsolvableError(error.cause, row if self.parameters else None, error.finite) from None
            solution.vectors[row] = shapes[:, : self.size * vectors]
            for m, (stiffness, mass) in enumerate(zip(self.stiffness[1:], self.mass[1:], strict=True)):
                rates = _energies(stiffness, shapes) - solution.values[row] * _energies(mass, shapes)
                solution.derivatives[row, :, m] = rates
        return solution

    def solve_beyond(
        self, samples: FloatArray, k: int, wanted: int, threads: int, first_row: int = 0, **results: Any
    ) -> Solution:
        """Solve for ``wanted`` modes, or for all that exist if those are at least k."""
        try:
            return self.solve(samples, min(wanted, self.size), threads, **results)
        except UnsolvableError as error:
            if error.cause == "too_few_finite" and error.finite >= k:
                return self.solve_beyond(samples, k, error.finite, threads, first_row, **results)
            row = None if error.row is None else first_row + error.row
            raise UnsolvableError(error.cause, row, error.finite) from None

    def _solve_condensed(self, sample: FloatArray, k: int) -> tuple[FloatArray, FloatArray]:
        K, M = (matrix.toarray() for matrix in self.at(sample))
        basis = free_motions(K, M)
        if basis.shape[1] < k:
            raise UnsolvableError("too_few_finite", finite=basis.shape[1])
        condensed = [basis.T @ matrix @ basis for matrix in (K, M)]
        pencil = Pencil(*pencil_terms(*((matrix + matrix.T) / 2 for matrix in condensed)))
        values, vectors, _ = sweep(pencil.kernel, np.empty((1, 0)), k, threads=1, vectors=True)
        return values[0], vectors[0] @ basis.T


def sweep(
    kernel: kernels.Pencil,
    samples: FloatArray,
    k: int,
    threads: int,
    vectors: bool = False,
    derivatives: bool = False,
    tolerance: float = TOLERANCE,
    progress: Callable[[int], object] | None = None,
) -> Solution:
    try:
        return Solution(*kernel.sweep(samples, k, tolerance, vectors, derivatives, threads, progress))
    except kernels.Unsolvable as failure:
        cause, row, finite = failure.args
        raise UnsolvableError(cause, row if samples.shape[1] else None, finite) from None


def repeats_next(values: FloatArray) -> NDArray[np.bool_]:
    """Which of the ascending eigenvalues are too close to the next one to have a shape of their own."""
    return np.diff(values) <= _REPEATED * np.abs(values[..., 1:])


def _dissect(starts: NDArray[np.int32], neighbours: NDArray[np.int32]) -> Any:
    """METIS's nested dissection order, which the kernel asks for where it can pay."""
    import pymetis

    return pymetis.nested_dissection(pymetis.CSRAdjacency(starts, neighbours))[0]


def _weighted_sum(terms: list[Term], sample: FloatArray) -> csr_array:
    values = np.concatenate([weight * term.values for weight, term in zip([1, *sample], terms, strict=True)])
    rows = np.concatenate([term.rows for term in terms])
    columns = np.concatenate([term.columns for term in terms])
    return csr_array((values, (rows, columns)), shape=(terms[0].size,) * 2)


def _energies(term: Term, shapes: FloatArray) -> FloatArray:
    return (shapes[:, term.rows] * shapes[:, term.columns]) @ term.values
