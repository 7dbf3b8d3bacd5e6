"""Builds a reduced basis: solve where it is worst, until it holds on samples that it has not seen."""

import warnings
from bisect import bisect_left
from numbers import Real

import numpy as np

from varilens._checks import FloatArray, RandomState, whole_number
from varilens._execution import blas_threads
from varilens.eigen.errors import UnsolvableError
from varilens.eigen.pencil import Pencil, Solution
from varilens.eigen.reduced import ReducedBasis
from varilens.eigen.snapshots import Snapshots
from varilens.inputs import Inputs

MIN_RTOL = 1e-9
_ROUND = 32  # full solves
_CANDIDATES = 256
_CLIMBERS = 8
_TAIL = 1e-3  # an unbounded input's corners are its quantiles this far from 0 and 1
# The search for the worst sample can miss it, so the errors that it does find must stay well under rtol.
_SAFETY = 0.6


class _Builder:
    def __init__(
        self, pencil: Pencil, inputs: Inputs, k: int, rtol: float, random_state: RandomState, threads: int
    ) -> None:
        self.pencil, self.inputs, self.k, self.rtol, self.threads = pencil, inputs, k, rtol, threads
        self.random = np.random.default_rng(random_state)
        support = np.array([marginal.support for marginal in inputs.marginals], dtype=float).T
        quantiles = inputs.from_unit(np.outer([_TAIL, 1 - _TAIL], np.ones(len(inputs))))
        self.box = np.where(np.isfinite(support), support, quantiles)
        self.solves = 0

        centre = inputs.from_unit(np.full((1, len(inputs)), 0.5))
        solution = self.solve(centre)
        shapes = np.abs(solution.vectors[0])
        energies = np.sum(shapes * (abs(pencil.at(centre[0])[0]) @ shapes.T).T, axis=1)
        self.floor = 16 * np.finfo(float).eps * energies.max() + np.finfo(float).tiny
        self.snapshots = Snapshots(pencil, centre[0], solution, rtol)
        self.snapshots.add(solution)

    def solve(self, X: FloatArray) -> Solution:
        self.solves += len(X)
        try:
            return self.pencil.solve(X, self.k, self.threads, vectors=True)
        except UnsolvableError as error:
            sample = dict(zip(self.inputs.names, X[error.row].tolist(), strict=True))
            reason = UnsolvableError(error.cause, finite=error.finite)
            raise ValueError(
                f"the inputs' range holds a sample with no answer: at {sample}, {reason}"
            ) from None

    def draw(self, count: int) -> FloatArray:
        """Corners, where errors tend to peak, and a quarter of ordinary samples."""
        X = np.where(self.random.random((count, len(self.inputs))) < 0.5, self.box[0], self.box[1])
        X[::4] = self.inputs.sample(len(X[::4]), random_state=self.random)
        X = X[np.sort(np.unique(X, axis=0, return_index=True)[1])]
        missing = count - len(X)  # a box with few corners repeats them
        return np.concatenate([X, self.inputs.sample(missing, random_state=self.random)]) if missing else X

    def errors(self, model: ReducedBasis, size: int, X: FloatArray, true: FloatArray) -> FloatArray:
        """Each sample's worst relative error. The round-off floor counts as rtol."""
        gaps = np.abs(model._eigenvalues(X, size, self.threads) - true)
        return np.max(gaps / (np.abs(true) + self.floor / self.rtol), axis=1)

    def least_size(self, model: ReducedBasis, X: FloatArray, true: FloatArray) -> int:
        """The fewest columns that meet the tolerance on X, or one more than there are."""
        sizes = range(self.k, len(model.mass_[0]) + 1)
        limit = _SAFETY * self.rtol
        return self.k + bisect_left(
            sizes, True, key=lambda size: self.errors(model, size, X, true).max() <= limit
        )

    def worst_samples(self, model: ReducedBasis, count: int) -> FloatArray:
        """Where the model differs most from its larger basis, by a climb from the worst of many draws."""

        def estimate(X: FloatArray) -> FloatArray:
            return self.errors(model, model.size_, X, model._better_eigenvalues(X, self.threads))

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
        seen = self.draw(batch)
        solution = self.solve(seen)
        true = solution.values
        while True:
            self.snapshots.add(solution)
            model = ReducedBasis(self.inputs, self.k, self.rtol)
            model._describe(self.box, [self.k], self.inputs, self.inputs.names)
            model.stiffness_, model.mass_ = self.snapshots.projected()
            columns = len(model.mass_[0])
            model.size_ = min(self.least_size(model, seen, true), columns)

            worst = self.worst_samples(model, batch // 2)
            worst = worst[~(worst[:, None] == seen).all(axis=2).any(axis=1)]
            fresh = np.concatenate([worst, self.draw(batch - len(worst))])
            solution = self.solve(fresh)
            seen, true = np.concatenate([seen, fresh]), np.concatenate([true, solution.values])
            trial_size, size = model.size_, self.least_size(model, seen, true)
            model.size_ = min(size, columns)

            # Settled means that the fresh samples held no surprise, and that the columns in reserve are
            # clearly better, which the error estimate relies on.
            reserve_error = self.errors(model, model._reserve_size(), fresh, solution.values).max()
            settled = size <= min(1.1 * trial_size + 2, columns) and reserve_error <= 0.15 * self.rtol
            if settled or self.solves + batch > max_solves:
                break
        # The last search was for the weak spots of a smaller size, so the final one gets its own.
        worst = self.worst_samples(model, _CLIMBERS)
        needed = self.least_size(model, worst, model._better_eigenvalues(worst, self.threads))
        model.size_ = max(model.size_, needed)
        model.error_ = float(self.errors(model, model.size_, seen, true).max())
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
        model = _Builder(pencil, inputs, k, float(rtol), random_state, count).build(max_solves)
    model.threads = threads
    if model.error_ > _SAFETY * rtol:
        warnings.warn(
            f"the reduced basis does not safely reach rtol={rtol:g}: after {model.solves_} full solves, its "
            f"worst relative error found is {model.error_:.2g}. Raise max_solves or rtol",
            RuntimeWarning,
            stacklevel=3,
        )
    return model
