"""Proper orthogonal decomposition of eigenvectors, and projection on the result."""

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular
from scipy.sparse import csr_array

from varilens._checks import FloatArray
from varilens.eigen.pencil import Pencil, Solution
from varilens.eigen.terms import Term

MAX_COLUMNS = 800
_NEGLIGIBLE = 1e-14  # of the largest energy: a Gram matrix resolves no less
_ANNIHILATED = 1e-13


class Snapshots:
    """The span of all eigenvectors seen so far, as rows in order of importance.

    A missing part w of a mode raises its eigenvalue by about w' K w. So shapes are compared in the energy
    norm of a central sample, and weighed so that all eigenvalues get the same relative error. Zero modes
    can have no relative error: they are kept whole, ahead of the rest.
    """

    def __init__(self, pencil: Pencil, centre: FloatArray, solution: Solution, rtol: float) -> None:
        values, vectors = solution.values[0], solution.vectors[0]
        stiffness, self._mass = pencil.at(centre)
        sizes = np.abs(values[values != 0])
        self._least_value = max(sizes.min(), 1e-6 * sizes.max()) if sizes.size else 1.0
        self._energy = stiffness + (self._least_value - 2 * min(values[0], 0)) * self._mass
        self._pencil = pencil
        self._rtol = rtol
        self._zero_modes = vectors[values == 0]
        self._weighted = np.empty((0, pencil.size))  # orthogonal rows, as long as their singular values
        self._energies = np.empty(0)

    def add(self, solution: Solution) -> None:
        weights = 1 / np.sqrt(np.maximum(np.abs(solution.values), self._least_value))
        fresh = (solution.vectors * weights[..., None]).reshape(-1, self._pencil.size)
        if len(self._zero_modes):
            fresh -= fresh @ (self._mass @ self._zero_modes.T) @ self._zero_modes
        forces = self._energy @ fresh.T
        coupling = self._weighted @ forces
        gram = np.block([[np.diag(self._energies), coupling], [coupling.T, fresh @ forces]])
        energies, mixes = eigh(gram, driver="evd")
        least = max(_NEGLIGIBLE * max(energies[-1], 1), 1e-4 * self._rtol)
        kept = np.flatnonzero(energies > least)[::-1][: min(MAX_COLUMNS, self._pencil.size)]
        old = len(self._energies)
        self._weighted = mixes[:old, kept].T @ self._weighted + mixes[old:, kept].T @ fresh
        self._energies = energies[kept]

    def projected(self) -> tuple[FloatArray, FloatArray]:
        """The terms of K and M in this basis. Their leading blocks belong to its leading rows."""
        rows = np.concatenate([self._zero_modes, self._weighted / np.sqrt(self._energies)[:, None]])
        basis = np.ascontiguousarray(rows.T)
        stiffness = np.array(
            [_project(term, basis, len(self._zero_modes)) for term in self._pencil.stiffness]
        )
        varies = any(term.values.any() for term in self._pencil.mass[1:])
        mass = np.array([_project(term, basis, 0) for term in self._pencil.mass[: None if varies else 1]])
        scale = np.sqrt(mass[0].diagonal().clip(0))
        if varies or not scale.all() or eigh(mass[0] / scale / scale[:, None], eigvals_only=True)[0] < 1e-8:
            return stiffness, mass
        # An identity mass is cheaper, and a triangular change of basis keeps the leading blocks.
        change = solve_triangular(cholesky(mass[0], lower=True), np.eye(len(rows)), lower=True)
        return _symmetric(change @ stiffness @ change.T), np.eye(len(rows))[None]


def _symmetric(matrices: FloatArray) -> FloatArray:
    return (matrices + np.swapaxes(matrices, -1, -2)) / 2


def _project(term: Term, basis: FloatArray, zero_modes: int) -> FloatArray:
    """V' A V from just the rows that the term touches, with exact zeros for the zero modes in its kernel."""
    touched, rows = np.unique(term.rows, return_inverse=True)
    matrix = csr_array((term.values, (rows, term.columns)), shape=(len(touched), term.size))
    local = basis if len(touched) == term.size else basis[touched]
    projected = _symmetric(local.T @ (matrix @ basis))
    scales = np.sum(np.abs(local[:, :zero_modes]) * (abs(matrix) @ np.abs(basis[:, :zero_modes])), axis=0)
    annihilated = np.flatnonzero(np.abs(projected.diagonal()[:zero_modes]) <= _ANNIHILATED * scales)
    projected[annihilated] = projected[:, annihilated] = 0
    return projected
