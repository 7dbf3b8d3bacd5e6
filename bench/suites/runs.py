"""The cost of a run beyond the model's own, with a model that takes a microsecond."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np

import varilens as vl
from harness import Comparison

WORKERS = 2
model = np.ndarray.sum


def total(x):
    return x.sum()


def stored(X):
    with tempfile.TemporaryDirectory() as folder:
        return vl.run(model, X, WORKERS, store=Path(folder) / "runs.db", progress=False)


def parallel(function, X):
    return np.array(joblib.Parallel(WORKERS)(joblib.delayed(function)(x) for x in X))


def cached(X):
    with tempfile.TemporaryDirectory() as folder:
        return parallel(joblib.Memory(folder, verbose=0).cache(total), X)


def pooled(X):
    with ProcessPoolExecutor(WORKERS) as executor:
        return np.array(list(executor.map(model, X, chunksize=1000)))


def check(ours, theirs):
    np.testing.assert_array_equal(ours[: len(theirs)], theirs)


def comparisons(threads):
    for runs in (1_000, 100_000):
        X = np.random.default_rng(0).random((runs, 8))
        some = min(runs, 5_000)
        work = f"Overhead a run, {runs:,} runs on {WORKERS} workers"
        ours = partial(vl.run, model, X, WORKERS, progress=False)
        yield Comparison(
            f"{work}, each stored",
            partial(stored, X),
            "joblib.Memory",
            partial(cached, X[:some]),
            check,
            runs,
            some,
        )
        yield Comparison(
            work, ours, "joblib.Parallel, workers warm", partial(parallel, model, X), check, runs
        )
        yield Comparison(work, ours, "ProcessPoolExecutor, in chunks", partial(pooled, X), check, runs)
