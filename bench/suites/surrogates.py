"""What all surrogates share: saving, loading and scoring."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import r2_score

import varilens as vl
from harness import Comparison
from suites._network import numpy_predictor
from suites.sparse_grid import Case, agree


def storing(case, folder):
    """Tasmanian's file has no checksum. Both files are flushed to the disk."""
    ours, theirs, X = Path(folder, "ours"), str(Path(folder, "theirs")), case.points

    def write():
        case.peer_grid.write(theirs)
        with Path(theirs).open("rb") as stream:
            os.fsync(stream.fileno())

    def read():
        grid = type(case.peer_grid)()
        grid.read(theirs)
        return grid

    def check(*_):
        agree(vl.load(ours).predict(X), read().evaluateBatch(X))

    case.grid.save(ours), write()
    yield Comparison(f"save, {case.size}", partial(case.grid.save, ours), case.peer_name, write, check)
    yield Comparison(f"load, {case.size}", partial(vl.load, ours), case.peer_name, read, check)


def scoring(points, threads):
    X = np.random.default_rng(0).random((points, 16))
    Y = np.abs(X[:, :9] - X[:, 7:])
    network = vl.ReLUNetwork(64, 20, random_state=0, threads=threads).fit(X[:100], Y[:100])
    predict = numpy_predictor(network)
    return Comparison(
        f"score, network 16-64-9, {points:,} points",
        lambda: network.score(X, Y),
        "NumPy and scikit-learn",
        lambda: r2_score(Y, predict(X)),
        np.testing.assert_allclose,
    )


def comparisons(threads):
    with TemporaryDirectory() as folder:
        for inputs, outputs in ((16, 9), (10, 1000)):
            yield from storing(Case(inputs, 4, outputs, "leja", 3, threads), folder)
    for points in (1000, 100_000):
        yield scoring(points, threads)
