"""Fits one output, and measures the fit's error on runs that had no part in any of its choices."""

import math
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from itertools import pairwise
from threading import Event

import numpy as np

from varilens._checks import FloatArray, RandomState, generator
from varilens._core import chaos as kernels
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.expansion import Expansion

_BLOCK_ROWS = 8192  # the search sees at most so many runs, and the others are added as many at a time
_LEAST_HELD_OUT = 60
_MOST_OPTIMISM = 3
_ROUNDS = 13
_ROUNDS_PER_SHARE = 30  # after a fifth of the runs is put back, 6 more rounds


@dataclass(frozen=True)
class Fit:
    basis: Basis
    expansion: Expansion
    standard: Expansion  # the same for the standardised output, as is all that follows
    X: FloatArray  # the runs, in a random order
    y: FloatArray
    errors: FloatArray  # each run's cross-validated error, in the order given
    optimism: float  # the factor by which their squares exceed those of leaving one out
    inflation: float  # how much larger those errors are, in variance, than the posterior expects
    noise: float
    uncertain_variance: float  # the posterior's, summed over the terms
    search: kernels.Search

    @property
    def unexplained(self) -> float:
        return float(np.mean(self.errors**2))

    @property
    def risk(self) -> float:
        """The squared error to expect over the whole distribution, also where there are no runs."""
        # One far run among those held out can sway the optimism, which would then decide between fits.
        steadied = self.unexplained / self.optimism * min(math.sqrt(self.optimism), _MOST_OPTIMISM)
        return steadied + max(self.inflation, 1) * self.uncertain_variance

    def doubted(self, unexplained: float) -> "Fit":
        """The same fit, with its errors raised to what a harder test has left unexplained."""
        factor = max(unexplained / max(self.unexplained, 1e-200), 1)
        return replace(
            self,
            errors=self.errors * math.sqrt(factor),
            optimism=self.optimism * factor,
            inflation=self.inflation * factor,
        )

    def spread_at(self, X: FloatArray) -> FloatArray:
        """The standard deviation that the posterior expects of a new run at each row of X."""
        leverages = self.search.residuals(self.basis.values(X), np.zeros(len(X)), np.arange(len(X)), 1)[1]
        return np.sqrt(self.noise * (1 + leverages))

    def deviations(self, count: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Draws from the posterior less its mean, a column each: of the coefficients, betas and mean."""
        terms = len(self.standard.terms)
        draws = self.search.deviations(rng.standard_normal((count, terms + len(self.standard.betas) - 1))).T
        return draws[:terms], np.vstack([np.zeros((2, count)), draws[terms:-1]]), draws[-1]


def fit_output(
    basis: Basis,
    X: FloatArray,
    y: FloatArray,
    seed: int,
    batches: IntArray | None = None,
    threads: int = 1,
    stop: Event | None = None,
) -> Fit:
    """Fit a ``y`` that is not constant. Runs with the same number in ``batches`` are held out together.

    Leave-one-out errors flatter a model whose terms were chosen on all runs. So the search first goes
    without some runs, and the errors on those, against their leave-one-out errors, give the correction.
    """
    size = np.abs(y).max()  # dividing first keeps the squares finite
    mean, scale = size * np.mean(y / size), size * np.std(y / size)
    order, folds = _arranged(X, y, batches, seed)
    X, y, rows = X[order], (y[order] - mean) / scale, np.arange(len(y))
    values = basis.values(X, threads) if len(y) <= _BLOCK_ROWS else None

    def checkpoint(_: int = 0) -> None:
        if stop and stop.is_set():  # Ctrl-C itself reaches only the main thread
            raise CancelledError

    def sample(chosen: IntArray) -> tuple[FloatArray, FloatArray, IntArray]:
        checkpoint()
        if values is not None:
            return values, y, chosen
        return basis.values(X[chosen], threads), y[chosen], rows[: len(chosen)]

    blocks, misses = np.split(rows, rows[_BLOCK_ROWS::_BLOCK_ROWS]), []
    for fold in folds:
        search = kernels.Search(basis.owners, basis.degrees)
        search.improve(*sample(np.delete(rows, fold)[:_BLOCK_ROWS]), _ROUNDS, threads, checkpoint)
        misses.append(y[fold] - Expansion(*search.summary()[:4]).at(basis, X[fold]))
    rounds = math.ceil(_ROUNDS_PER_SHARE * max(len(folds[-1]) / len(y), 0.1))
    search.improve(*sample(blocks[0]), rounds, threads, checkpoint)
    search.conclude(threads)
    for block in blocks[1:]:
        search.add(*sample(block), threads)
    search.solve(threads)

    terms, coefficients, betas, offset, noise, uncertain_variance = search.summary()
    residuals, leverages = np.hstack([search.residuals(*sample(block), threads) for block in blocks])
    free = np.maximum(1 - leverages, 1e-9)
    errors = residuals / free
    optimism = np.sum(np.concatenate(misses) ** 2) / (
        sum(errors[fold] @ errors[fold] for fold in folds) + 1e-300
    )
    optimism = max(float(optimism), 1)
    errors *= math.sqrt(optimism)
    standard = Expansion(terms, coefficients, betas, offset)
    expansion = replace(standard, mean=float(mean + scale * offset), scale=float(scale))
    inflation = float(np.mean(errors**2 * free) / noise)
    return Fit(
        basis,
        expansion,
        standard,
        X,
        y,
        errors[np.argsort(order)],
        optimism,
        inflation,
        noise,
        uncertain_variance,
        search,
    )


def _arranged(
    X: FloatArray, y: FloatArray, batches: IntArray | None, seed: int
) -> tuple[IntArray, list[IntArray]]:
    """A random order of the runs that owes nothing to the given one, and folds of places in that order."""
    order, rng = np.argsort(y), np.random.default_rng(seed)
    if not np.diff(y[order]).all():
        order = np.lexsort((*X.T, y))
    batches = np.arange(len(y)) if batches is None else batches[order]
    places = rng.permutation(batches.max() + 1)[batches]
    shuffled = rng.permutation(len(y))
    by_place = np.argsort(places[shuffled], kind="stable")
    return order[shuffled], [by_place[fold] for fold in _folds(np.sort(places))]


def _folds(places: IntArray) -> list[slice]:
    """Enough folds of the sorted ``places`` to judge the error by, each at most a fifth of them."""
    count = len(places)
    size = min(math.ceil(count / 5), max(_LEAST_HELD_OUT, min(count // 10, _BLOCK_ROWS)))
    ends = np.arange(size, min(_LEAST_HELD_OUT, count) + size, size).clip(max=count)
    edges = np.unique(np.append(0, np.searchsorted(places, places[ends - 1], side="right")))
    folds = [slice(low, high) for low, high in pairwise(edges)]
    return [fold for fold in folds if fold.stop - fold.start < count] or [slice(0, 1)]


def draw_seed(random_state: RandomState) -> int:
    """One seed for all outputs, so that none depends on the others or on the threads."""
    return int(generator(random_state).integers(2**63))
