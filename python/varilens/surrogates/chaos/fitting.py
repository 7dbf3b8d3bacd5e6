"""Fits one output, and measures the fit's error on runs that had no part in any of its choices."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from varilens._checks import FloatArray, RandomState, generator
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.expansion import Expansion
from varilens.surrogates.chaos.posterior import BLOCK_ROWS, Posterior, Runs
from varilens.surrogates.chaos.search import Search

_LEAST_HELD_OUT = 60
_ROUNDS = 13
_ROUNDS_PER_SHARE = 30  # after a fifth of the runs is put back, 6 more rounds


@dataclass(frozen=True)
class Fit:
    expansion: Expansion
    posterior: Posterior  # for the standardised output
    errors: FloatArray  # each run's cross-validated error, in standard deviations of the output
    inflation: float  # how much larger those errors are, in variance, than the posterior expects

    @property
    def basis(self) -> Basis:
        return self.posterior.runs.basis

    @property
    def unexplained(self) -> float:
        return float(np.mean(self.errors**2))

    @property
    def risk(self) -> float:
        """The squared error to expect over the whole distribution, also where there are no runs."""
        return self.unexplained + max(self.inflation, 1) * self.posterior.uncertain_variance


def fit_output(basis: Basis, X: FloatArray, y: FloatArray, seed: int, sites: IntArray | None = None) -> Fit:
    """Fit a ``y`` that is not constant. Runs with the same number in ``sites`` are held out together.

    Leave-one-out errors flatter a model whose terms were chosen on all runs. So the search first goes
    without some runs, and the errors on those, against their leave-one-out errors, give the correction.
    """
    size = np.abs(y).max()  # dividing first keeps the squares finite
    mean, scale = size * np.mean(y / size), size * np.std(y / size)
    order = np.lexsort((*X.T, y))  # from here on, the order of the rows cannot matter
    runs = Runs(basis, X[order], (y[order] - mean) / scale)
    rng = np.random.default_rng(seed)
    sites = np.arange(len(y)) if sites is None else sites[order]
    places = rng.permutation(sites.max() + 1)[sites]
    shuffled = np.argsort(places, kind="stable")

    held_out, misses = [], []
    for fold in _folds(places[shuffled]):
        search = Search(basis)
        search.run(runs.subset(np.delete(shuffled, fold)[:BLOCK_ROWS]), _ROUNDS)
        unseen = runs.subset(shuffled[fold])
        held_out.append(shuffled[fold])
        misses.append(unseen.y - search.model.about.evaluate(basis, unseen.values))
    search.run(
        runs if len(runs) <= BLOCK_ROWS else runs.subset(shuffled[:BLOCK_ROWS]),
        math.ceil(_ROUNDS_PER_SHARE * max(len(misses[-1]) / len(runs), 0.1)),
    )
    posterior = Posterior(search.model, runs, search.posterior)

    errors, expected = posterior.leave_one_out()
    optimism = np.sum(np.concatenate(misses) ** 2) / (np.sum(errors[np.concatenate(held_out)] ** 2) + 1e-300)
    errors *= math.sqrt(max(optimism, 1))
    standard = posterior.expansion
    expansion = replace(standard, mean=float(mean + scale * standard.mean), scale=float(scale))
    return Fit(expansion, posterior, errors[np.argsort(order)], float(np.mean(errors**2 / expected)))


def _folds(places: IntArray) -> list[slice]:
    """Enough folds of the sorted ``places`` to judge the error by, each at most a fifth of them."""
    count = len(places)
    size = min(math.ceil(count / 5), max(_LEAST_HELD_OUT, min(count // 10, BLOCK_ROWS)))
    ends = np.arange(size, min(_LEAST_HELD_OUT, count) + size, size).clip(max=count)
    edges = np.unique(np.append(0, np.searchsorted(places, places[ends - 1], side="right")))
    folds = [slice(low, high) for low, high in pairwise(edges)]
    return [fold for fold in folds if fold.stop - fold.start < count] or [slice(0, 1)]


def draw_seed(random_state: RandomState) -> int:
    """One seed for all outputs, so that none depends on the others or on the threads."""
    return int(generator(random_state).integers(2**63))
