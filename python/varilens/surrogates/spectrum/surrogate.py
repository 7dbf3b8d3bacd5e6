"""Sorted eigenvalues have kinks where they cross, but the matrix that they come from has none."""

import math
from threading import Event

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray, RandomState, generator
from varilens._execution import blas_threads, for_each, progress_bar, thread_count
from varilens.inputs import Inputs
from varilens.surrogates._columns import standardized
from varilens.surrogates.base import Surrogate
from varilens.surrogates.spectrum.features import Components, choose_monomials, principal_components
from varilens.surrogates.spectrum.matrices import Block, learn_block

FEWEST_RUNS, MOST_RUNS = 20, 100_000
MOST_INPUTS = 500
LARGEST_BLOCK = 10  # a matrix costs the cube of its size, so longer clusters are learned in parts
BATCH = 2048  # points whose matrices a thread holds at once


class SpectrumSurrogate(Surrogate):
    """A surrogate for sorted eigenvalues or frequencies that cross, learned from their values alone.

    It finds the clusters of eigenvalues that meet. For each, it learns a small symmetric matrix whose
    entries are polynomials of the inputs, and whose eigenvalues fit the runs. Each row of Y must ascend.

    Args:
        inputs: Needed only to name the columns, or to declare categorical ones.
        random_state: Seeds the held-out runs and the first matrices.
        progress: Show a progress bar while fitting.
        threads: None means all cores.

    Attributes:
        clusters_: The columns of Y in each cluster.
        errors_: Each eigenvalue's root mean square error on runs that were held out, before they too were
            fitted.
    """

    def __init__(
        self,
        inputs: Inputs | None = None,
        *,
        random_state: RandomState = 0,
        progress: bool = False,
        threads: int | None = None,
    ) -> None:
        self.inputs = inputs
        self.random_state = random_state
        self.progress = progress
        self.threads = threads

    def _fit(self, X: FloatArray, Y: FloatArray) -> None:
        X = self._one_hot(X)
        _check_runs(X, Y)
        random = generator(self.random_state)
        order = _shuffled(X, random)
        X, Y = X[order], Y[order]
        # A descent magnifies round-off, and BLAS rounds differently on each number of threads.
        with blas_threads(1):
            self.monomials_ = choose_monomials(X, standardized(Y)[0])
            components = principal_components(self.monomials_.basis.tabulate(X, 1))
            self.clusters_ = _find_clusters(components, Y)
            self.blocks_ = self._learn_blocks(components, Y, random)
        self.errors_ = np.concatenate([block.errors for block in self.blocks_])

    def _learn_blocks(
        self, components: Components, Y: FloatArray, random: np.random.Generator
    ) -> list[Block]:
        parts = [
            part
            for each in self.clusters_
            for part in np.array_split(each, math.ceil(len(each) / LARGEST_BLOCK))
        ]
        threads, stop = thread_count(self.threads), Event()
        generators, share = random.spawn(len(parts)), max(threads // len(parts), 1)

        def learn(i: int) -> Block:
            return learn_block(components, Y[:, parts[i]], i == 0, generators[i], share, stop)

        with progress_bar(self.progress, len(parts), "fitting", "matrices") as progress:
            return for_each(learn, range(len(parts)), threads, progress, stop)

    def _predict(self, X: FloatArray, threads: int) -> FloatArray:
        X, basis = self._one_hot(X), self.monomials_.basis
        Y = np.empty((len(X), len(self.errors_)))
        share = threads if len(X) <= BATCH else 1  # a lone batch has all the threads

        def fill(first: int) -> None:
            rows = slice(first, first + BATCH)
            parts = [
                block.eigenvalues(basis.evaluate(block.entries, X[rows], share), share)
                for block in self.blocks_
            ]
            np.concatenate(parts, axis=1, out=Y[rows]).sort(axis=1)

        for_each(fill, range(0, len(X), BATCH), threads)
        return Y


def _shuffled(X: FloatArray, random: np.random.Generator) -> NDArray[np.intp]:
    """A random order with repeated points together, so that no held-out run has a twin that is fitted."""
    order = random.permutation(len(X))
    _, first, point = np.unique(X[order], axis=0, return_index=True, return_inverse=True)
    return order[np.argsort(first[point.ravel()], kind="stable")]


def _check_runs(X: FloatArray, Y: FloatArray) -> None:
    if not FEWEST_RUNS <= len(X) <= MOST_RUNS:
        raise ValueError(f"a SpectrumSurrogate needs {FEWEST_RUNS} to {MOST_RUNS:,} runs, not {len(X):,}")
    if X.shape[1] > MOST_INPUTS:
        raise ValueError(f"a SpectrumSurrogate takes at most {MOST_INPUTS} inputs, not {X.shape[1]:,}")
    descends = (np.diff(Y) < -1e-9 * np.abs(Y).max()).any(axis=1)
    if descends.any():
        raise ValueError(f"the eigenvalues in row {descends.argmax()} do not ascend; pass np.sort(Y, axis=1)")


def _find_clusters(components: Components, Y: FloatArray) -> list[list[int]]:
    """Neighbours belong together if their gap nearly closes, or if a smooth fit misses them oppositely."""
    scores, scaled = components.scores[:, : len(Y) // 3], standardized(Y)[0]
    missed = standardized(scaled - scores @ (scores.T @ scaled))[0]
    repel = np.mean(missed[:, 1:] * missed[:, :-1], axis=0) < -0.4
    # A gap that only shrinks along with the eigenvalues themselves does not close.
    sizes = np.abs(Y[:, 1:] + Y[:, :-1]) + (1e-12 * np.abs(Y).max() or 1)
    gaps = np.array([np.diff(Y), np.diff(Y) / sizes])
    meet = (gaps.min(axis=1) <= 0.2 * gaps.mean(axis=1)).all(axis=0)
    return [part.tolist() for part in np.split(np.arange(Y.shape[1]), np.flatnonzero(~(repel | meet)) + 1)]
