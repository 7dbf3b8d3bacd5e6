"""The matrices of an eigenproblem, from the forms in which users have them."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from varilens._checks import FloatArray, real_array
from varilens.eigen.matrix_market import read_matrix_market

MAX_UNKNOWNS = 50_000_000
_ASYMMETRY = 1e-10
_ASYMMETRY_IN_SINGLE_PRECISION = 1e-5


@dataclass(frozen=True)
class Term:
    """A square matrix as a private copy of its entries. Duplicates add up."""

    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: FloatArray
    size: int
    name: str
    asymmetry: float = _ASYMMETRY  # the most that counts as round-off

    @classmethod
    def of(cls, matrix: Any, name: str) -> Self:
        if isinstance(matrix, str | PathLike):
            name = f"{name} ({matrix})"
            matrix = read_matrix_market(Path(matrix))
        sparse = scipy.sparse.issparse(matrix)
        single = getattr(matrix, "dtype", None) == np.float32
        matrix = matrix if sparse else real_array(matrix, name)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
            raise ValueError(f"{name} must be a square matrix, but its shape is {matrix.shape}")
        if matrix.shape[0] > MAX_UNKNOWNS:
            raise ValueError(f"{name} has {matrix.shape[0]:,} unknowns; the limit is {MAX_UNKNOWNS:,}")
        rows, columns, values = _sparse_entries(matrix, name) if sparse else _dense_entries(matrix)
        return cls(
            rows.astype(np.int32),
            columns.astype(np.int32),
            np.array(real_array(values, name)),
            matrix.shape[0],
            name,
            _ASYMMETRY_IN_SINGLE_PRECISION if single else _ASYMMETRY,
        )

    @classmethod
    def diagonal(cls, values: FloatArray, size: int, name: str) -> Self:
        """``values`` on the diagonal, followed by zeros."""
        places = np.arange(len(values), dtype=np.int32)
        return cls(places, places, values, size, name)

    def diagonal_entries(self) -> FloatArray:
        on_diagonal = self.rows == self.columns
        return np.bincount(self.rows[on_diagonal], self.values[on_diagonal], self.size).astype(float)

    def for_kernel(self) -> tuple[Any, ...]:
        return self.rows, self.columns, self.values, self.name, self.asymmetry


def _dense_entries(matrix: FloatArray) -> tuple[NDArray[Any], ...]:
    rows, columns = matrix.nonzero()
    return rows, columns, matrix[rows, columns]


def _sparse_entries(matrix: Any, name: str) -> tuple[NDArray[Any], ...]:
    if matrix.format not in ("csr", "csc"):
        entries = matrix.tocoo()
        return entries.row, entries.col, entries.data
    # Quicker than tocoo(), which also trusts the pointers blindly.
    counts = np.diff(matrix.indptr)
    if len(counts) != matrix.shape[0] or counts.min() < 0 or counts.sum() > len(matrix.indices):
        raise ValueError(f"{name} has damaged index pointers")
    outer = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    inner, values = matrix.indices[: len(outer)], matrix.data[: len(outer)]
    return (outer, inner, values) if matrix.format == "csr" else (inner, outer, values)


def _is_list_of_terms(matrices: Any) -> bool:
    """A nested list of numbers is one matrix."""
    if isinstance(matrices, np.ndarray):
        return matrices.ndim == 3 or (matrices.ndim == 1 and matrices.dtype == object)
    return isinstance(matrices, list | tuple) and any(
        item is None or isinstance(item, str | PathLike) or np.ndim(item) == 2 for item in matrices
    )


def _given_terms(matrices: Any, letter: str) -> list[Term | None]:
    if not _is_list_of_terms(matrices):
        return [Term.of(matrices, letter)]
    return [None if each is None else Term.of(each, f"{letter}[{t}]") for t, each in enumerate(matrices)]


def pencil_terms(K: Any, M: Any) -> tuple[list[Term], list[Term]]:
    """Equally many stiffness and mass terms, all of one size."""
    stiffness = _given_terms(K, "K")
    mass = [] if M is None else _given_terms(M, "M")
    given = [term for term in stiffness + mass if term is not None]
    if not given:
        raise ValueError("every term of K and M is None")
    size = given[0].size
    for term in given:
        if term.size != size:
            raise ValueError(f"{term.name} has size {term.size:,}, but {given[0].name} has size {size:,}")
    if len(stiffness) > 1 and len(mass) > 1 and len(stiffness) != len(mass):
        raise ValueError(
            f"K has {len(stiffness)} terms, but M has {len(mass)}; write None where a parameter has no term"
        )
    mass = mass or [Term.diagonal(np.ones(size), size, "M")]
    count = max(len(stiffness), len(mass))
    zero = Term.diagonal(np.empty(0), size, "zero")

    def padded(terms: list[Term | None]) -> list[Term]:
        return [term or zero for term in terms] + [zero] * (count - len(terms))

    return padded(stiffness), padded(mass)
