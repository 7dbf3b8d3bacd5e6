"""Proper orthogonal decomposition of eigenvectors, and projection on the result."""

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular
from scipy.sparse import csr_array

from varilens._checks import FloatArray
from varilens.eigen.pencil import Pencil, Solution
from varilens.eigen.terms import Term

MAX_COLUMNS = 800
_EPS = np.finfo(float).eps
_WELL_RESOLVED = 1e6  # times a Gram matrix's round-off
_ANNIHILATED = 1e-13


class Snapshots:
    """The span of all eigenvectors seen so far, as rows in order of importance.

    A missing part w of a mode raises its eigenvalue by about w' K w. So shapes are compared in the energy
    norm of a central sample, and weighed so that all eigenvalues get the same relative error. Some shapes
    are set apart and kept whole, ahead of the rest: zero modes, which can have no relative error, and
    shapes of so much energy that their round-off would hide the others.
    """

    def __init__(self, pencil: Pencil, centre: FloatArray, solution: Solution, rtol: float) -> None:
        """``solution`` is that at ``centre``, and must hold all of its zero modes."""
        values, vectors = solution.values[0], solution.vectors[0]
        stiffness, mass = pencil.at(centre)
        sizes = np.abs(values[values != 0])
        self.least_value = max(sizes.min(), 1e-6 * sizes.max()) if sizes.size else 1.0
        offset = self.least_value - 2 * min(values[0], 0)
        self._energy = stiffness + offset * mass
        self._pencil = pencil
        self._rtol = rtol
        self._zero_modes = int(np.sum(values == 0))
        self._whole = vectors[values == 0] / np.sqrt(offset)  # rows of unit energy
        self._whole_forces = offset * (mass @ self._whole.T)
        self._weighted = np.empty((0, pencil.size))  # orthogonal rows, as long as their singular values
        self._energies = np.empty(0)

    def add(self, solution: Solution, k: int) -> None:
        """Modes past the k-th weigh just enough to show in the larger basis that estimates the error."""
        values, vectors, _ = solution
        weights = 1 / np.sqrt(np.maximum(np.abs(values), self.least_value))
        weights[:, k:] *= np.sqrt(self._rtol)
        fresh = (vectors * weights[..., None]).reshape(-1, self._pencil.size)
        negligible = 1e-4 * self._rtol
        while True:
            if len(self._whole):
                for _ in range(2):  # they are orthogonal only as far as they were resolved
                    fresh -= fresh @ self._whole_forces @ self._whole
            energies, mixes, round_off = self._decompose(fresh)
            room = min(MAX_COLUMNS, self._pencil.size) - len(self._whole)
            apart = np.flatnonzero(energies > _WELL_RESOLVED * round_off)[: max(room, 0)]
            if round_off <= negligible or not len(apart):
                break
            fresh = np.concatenate([self._weighted, fresh])
            self._weighted, self._energies = fresh[:0], energies[:0]
            shapes = (mixes[:, apart] / np.sqrt(energies[apart])).T @ fresh
            self._whole = np.concatenate([self._whole, shapes])
            self._whole_forces = np.hstack([self._whole_forces, self._energy @ shapes.T])
        kept = np.flatnonzero(energies > max(round_off, negligible))[: max(room, 0)]
        old = len(self._energies)
        self._weighted = mixes[:old, kept].T @ self._weighted + mixes[old:, kept].T @ fresh
        self._energies = energies[kept]

    def _decompose(self, fresh: FloatArray) -> tuple[FloatArray, FloatArray, float]:
        """The descending energies of the old and the fresh rows, their mixes, and their round-off."""
        forces = self._energy @ fresh.T
        coupling = self._weighted @ forces
        gram = np.block([[np.diag(self._energies), coupling], [coupling.T, fresh @ forces]])
        energies, mixes = eigh(gram, driver="evd")
        before_cancelling = np.einsum("ij,ij,j->i", fresh, fresh, self._energy.diagonal()).max()
        return energies[::-1], mixes[:, ::-1], _EPS * max(50 * energies[-1], 4 * before_cancelling)

    def projected(self) -> tuple[FloatArray, FloatArray]:
        """The terms of K and M in this basis. Their leading blocks belong to its leading rows."""
        rows = np.concatenate([self._whole, self._weighted / np.sqrt(self._energies)[:, None]])
        basis = np.ascontiguousarray(rows.T)
        stiffness = np.array([_project(term, basis, self._zero_modes) for term in self._pencil.stiffness])
        varies = any(term.values.any() for term in self._pencil.mass[1:])
        mass = np.array([_project(term, basis, 0) for term in self._pencil.mass[: None if varies else 1]])
        # An identity mass is cheaper, but it spreads the round-off of the stiffest shape over all others.
        masses = eigh(mass[0], eigvals_only=True)
        if varies or masses[0] < max(1e-8, 1e3 * _EPS / self._rtol) * masses[-1]:
            return stiffness, mass
        # A triangular change of basis keeps the leading blocks.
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
