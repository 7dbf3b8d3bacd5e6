"""Builds a reduced basis: solve where it is worst, until it holds on samples that it has not seen."""

import warnings
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray, RandomState, generator, whole_number
from varilens._execution import blas_threads
from varilens.eigen.errors import UnsolvableError
from varilens.eigen.pencil import Pencil, Solution
from varilens.eigen.reduced import ReducedBasis
from varilens.eigen.snapshots import MAX_COLUMNS, Snapshots
from varilens.inputs import Inputs

MIN_RTOL = 1e-9
_ROUND = 32  # full solves
_SPARE_MODES = 3  # past the k-th, since elsewhere in the box they may drop below it
_CANDIDATES = 256
_CLIMBERS = 8
_TAIL = 1e-3  # an unbounded input's corners are its quantiles this far from 0 and 1
# The search for the worst sample can miss it, so the errors that it does find must stay well under rtol.
_SAFETY = 0.6


def input_box(inputs: Inputs) -> FloatArray:
    """The lows and the highs between which a reduced basis holds: (2, inputs)."""
    support = np.array([marginal.support for marginal in inputs.marginals], dtype=float).T
    quantiles = inputs.from_unit(np.outer([_TAIL, 1 - _TAIL], np.ones(len(inputs))))
    return np.where(np.isfinite(support), support, quantiles)


class _Reference(NamedTuple):
    """Samples, the eigenvalues that a basis should give there, and their round-off floors."""

    X: FloatArray
    values: FloatArray
    floors: FloatArray

    def rows(self, chosen: NDArray[np.bool_]) -> "_Reference":
        return _Reference(*(part[chosen] for part in self))


class _Builder:
    def __init__(
        self, pencil: Pencil, inputs: Inputs, k: int, rtol: float, random_state: RandomState, threads: int
    ) -> None:
        self.pencil, self.inputs, self.k, self.rtol, self.threads = pencil, inputs, k, rtol, threads
        self.random = generator(random_state)
        self.box = input_box(inputs)
        self.solves = 1

        centre = inputs.from_unit(np.full((1, len(inputs)), 0.5))
        solution = self.solve(centre, k)
        self.central_floors = self.floors(centre, solution.vectors)
        # Which of the zero modes a solve returns is arbitrary, so the basis needs them all.
        wanted = k
        while solution.values[0, -1] == 0 and solution.values.shape[1] == wanted < MAX_COLUMNS // 2:
            wanted = 2 * wanted + 6
            solution = self.solve(centre, wanted)
        self.snapshots = Snapshots(pencil, centre[0], solution, rtol)
        self.snapshots.add(solution, k)

    def solve(self, X: FloatArray, wanted: int) -> Solution:
        try:
            return self.pencil.solve_beyond(X, self.k, wanted, self.threads, vectors=True)
        except UnsolvableError as error:
            sample = dict(zip(self.inputs.names, X[error.row].tolist(), strict=True))
            reason = UnsolvableError(error.cause, finite=error.finite)
            raise ValueError(
                f"the inputs' range holds a sample with no answer: at {sample}, {reason}"
            ) from None

    def floors(self, X: FloatArray, vectors: FloatArray) -> FloatArray:
        """About 16 eps |u|' |K| |u|, of which the diagonal makes up half."""
        weights = np.abs(np.column_stack([np.ones(len(X)), X]))
        diagonals = sum(
            np.outer(weight, np.abs(term.diagonal_entries()))
            for weight, term in zip(weights.T, self.pencil.stiffness, strict=True)
        )
        return 32 * np.finfo(float).eps * np.einsum("skn,skn,sn->sk", vectors, vectors, diagonals)

    def full_solves(self, X: FloatArray) -> tuple[_Reference, Solution]:
        self.solves += len(X)
        solution = self.solve(X, self.k + _SPARE_MODES + self.k // 4)
        values, vectors = solution.values[:, : self.k], solution.vectors[:, : self.k]
        return _Reference(X, values, self.floors(X, vectors)), solution

    def larger_basis(self, model: ReducedBasis, X: FloatArray) -> _Reference:
        return _Reference(
            X, model._better_eigenvalues(X, self.threads), self.central_floors.repeat(len(X), axis=0)
        )

    def ordinary(self, count: int) -> FloatArray:
        return self.inputs.sample(count, random_state=self.random).clip(*self.box)

    def draw(self, count: int) -> FloatArray:
        """Corners, where errors tend to peak, and a quarter of ordinary samples."""
        X = np.where(self.random.random((count, len(self.inputs))) < 0.5, self.box[0], self.box[1])
        X[::4] = self.ordinary(len(X[::4]))
        X = X[np.sort(np.unique(X, axis=0, return_index=True)[1])]
        missing = count - len(X)  # a box with few corners repeats them
        return np.concatenate([X, self.ordinary(missing)]) if missing else X

    def weak_spots(self) -> FloatArray:
        """For each input, the corner where it alone is at its soft, or heavy, end.

        A mode that lives in one region can be among the lowest only near there. No comparison of two bases
        shows a mode that both lack, and random corners seldom meet it.
        """
        terms = zip(self.pencil.stiffness[1:], self.pencil.mass[1:], strict=True)
        stiffens = [(K.diagonal_entries().sum() or -M.diagonal_entries().sum()) > 0 for K, M in terms]
        soft, stiff = np.where(stiffens, self.box, self.box[::-1])
        return np.where(np.eye(len(soft), dtype=bool), soft, stiff)

    def errors(self, model: ReducedBasis, size: int, reference: _Reference) -> FloatArray:
        """Each sample's worst relative error. The round-off floor counts as rtol."""
        gaps = np.abs(model._eigenvalues(reference.X, size, self.threads) - reference.values)
        # Where K is exactly zero on a mode, its floor is too, but the projected K still has round-off.
        floors = reference.floors + 16 * np.finfo(float).eps * self.snapshots.least_value
        return np.max(gaps / (np.abs(reference.values) + floors / self.rtol), axis=1)

    def least_size(self, model: ReducedBasis, reference: _Reference) -> int:
        """The fewest columns that meet the tolerance, or one more than there are."""
        too_few, enough = self.k - 1, len(model.mass_[0]) + 1
        while enough - too_few > 1:
            size = (too_few + enough) // 2
            failing = self.errors(model, size, reference) > _SAFETY * self.rtol
            if failing.any():  # more columns never do harm, so the other samples need no further look
                too_few, reference = size, reference.rows(failing)
            else:
                enough = size
        return enough

    def worst_samples(self, model: ReducedBasis, count: int) -> FloatArray:
        """Where the model differs most from its larger basis, by a climb from the worst of many draws."""

        def estimate(X: FloatArray) -> FloatArray:
            return self.errors(model, model.size_, self.larger_basis(model, X))

        X = self.draw(_CANDIDATES)
        errors = estimate(X)
        for _ in range(4):
            moved = np.repeat(X[np.argsort(-errors)[:_CLIMBERS]], 12, axis=0)
            for _ in range(2):  # each neighbour takes one or two inputs to a bound
                columns = self.random.integers(len(self.inputs), size=len(moved))
                rows = np.arange(len(moved))
                at_low = moved[rows, columns] == self.box[0, columns]
                flipped = self.box[at_low.astype(int), columns]
                moved[rows, columns] = np.where(
                    self.random.random(len(moved)) < 0.75, flipped, moved[rows, columns]
                )
            X, errors = np.concatenate([X, moved]), np.concatenate([errors, estimate(moved)])
            X, first = np.unique(X, axis=0, return_index=True)
            errors = errors[first]
        return X[np.argsort(-errors)[:count]]

    def build(self, max_solves: int) -> ReducedBasis:
        batch = min(_ROUND, (max_solves - 1) // 2)
        spots = self.random.permutation(self.weak_spots())[: min(max_solves // 4, max_solves - 1 - 2 * batch)]
        fresh, solution = self.full_solves(np.concatenate([self.draw(batch), spots]))
        seen = fresh
        while True:
            self.snapshots.add(solution, self.k)
            model = ReducedBasis(self.inputs, self.k, self.rtol)
            model._describe(self.box, [self.k], self.inputs, self.inputs.names)
            model.stiffness_, model.mass_ = self.snapshots.projected()
            columns = len(model.mass_[0])
            model.size_ = min(self.least_size(model, seen), columns)

            worst = self.worst_samples(model, batch // 2)
            worst = worst[~(worst[:, None] == seen.X).all(axis=2).any(axis=1)]
            fresh, solution = self.full_solves(np.concatenate([worst, self.draw(batch - len(worst))]))
            seen = _Reference(*map(np.concatenate, zip(seen, fresh, strict=True)))
            trial_size, size = model.size_, self.least_size(model, seen)
            model.size_ = min(size, columns)

            # Settled means that the fresh samples held no surprise, and that the columns in reserve are
            # clearly better, which the error estimate relies on.
            reserve_error = self.errors(model, model._reserve_size(), fresh).max()
            settled = size <= min(1.1 * trial_size + 2, columns) and reserve_error <= 0.15 * self.rtol
            # Only full solves can find a mode that both bases lack, so enough corners must have had one.
            explored = self.solves >= 3 * 2 ** len(self.inputs)
            if (settled and explored) or self.solves + batch > max_solves:
                break
        # The last search was for the weak spots of a smaller size, so the final one gets its own.
        worst = self.worst_samples(model, _CLIMBERS)
        needed = self.least_size(model, self.larger_basis(model, worst))
        model.size_ = max(model.size_, needed)
        model.error_ = float(self.errors(model, model.size_, seen).max())
        model.solves_ = self.solves
        model._drop_unused_columns()
        return model


def reduce(
    pencil: Pencil,
    inputs: Inputs,
    k: int,
    rtol: float,
    max_solves: int,
    random_state: RandomState,
    threads: int | None,
) -> ReducedBasis:
    """The body of `Eigenproblem.reduce`."""
    if not isinstance(rtol, Real) or not MIN_RTOL <= rtol < 1:
        raise ValueError(f"rtol must be at least {MIN_RTOL:g} and less than 1, not {rtol!r}")
    max_solves = whole_number(max_solves, "max_solves", 5)
    with blas_threads(threads) as count:
        try:
            model = _Builder(pencil, inputs, k, float(rtol), random_state, count).build(max_solves)
        except UnsolvableError as error:  # of a projected problem, at a row that the caller never saw
            raise ValueError(
                "round-off spoils the reduced basis, because the stiffness or the mass spans too many "
                "decades: narrow the inputs' range, fix supports rather than penalise them, or lower k"
            ) from error
    model.threads = threads
    if model.error_ > _SAFETY * rtol:
        warnings.warn(
            f"the reduced basis does not safely reach rtol={rtol:g}: after {model.solves_} full solves, its "
            f"worst relative error found is {model.error_:.2g}. Raise max_solves or rtol",
            RuntimeWarning,
            stacklevel=3,
        )
    return model
