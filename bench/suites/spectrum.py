"""SpectrumSurrogate beside the same method on NumPy's batched LAPACK."""

from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import varilens as vl
from harness import Comparison
from varilens.surrogates.spectrum import matrices


def room(sides, count):
    """The lowest acoustic frequencies of a box."""
    modes = np.mgrid[0:4, 0:4, 0:4].reshape(3, -1)
    return np.sort(np.sqrt(sides**-2 @ modes**2))[:, 1 : count + 1]


def unpacked(entries):
    lower = np.tril_indices(int(np.sqrt(2 * entries.shape[1])))
    stack = np.zeros((len(entries), lower[0][-1] + 1, lower[0][-1] + 1))
    stack[:, *lower] = entries
    return stack, lower


def eigenvalues(entries, skipped, count, threads=1):
    return np.linalg.eigvalsh(unpacked(entries)[0])[:, skipped : skipped + count]


def misfit_gradient(entries, skipped, targets, threads):
    (stack, lower), wanted = unpacked(entries), slice(skipped, skipped + targets.shape[1])
    values, vectors = (each[..., wanted] for each in np.linalg.eigh(stack))
    gradient = vectors * (values - targets)[:, None] @ vectors.transpose(0, 2, 1)
    return values, gradient[:, *lower] * np.where(lower[0] == lower[1], 1, 2)


def fit(X, Y, threads):
    return vl.SpectrumSurrogate(threads=threads).fit(X, Y)


def numpy_fit(X, Y, threads):
    with patch.object(
        matrices, "kernels", SimpleNamespace(eigenvalues=eigenvalues, misfit_gradient=misfit_gradient)
    ):
        return fit(X, Y, threads)


def fits_as_well(ours, theirs):
    """The descent magnifies round-off, so the two end at different matrices."""
    assert np.linalg.norm(ours.errors_) < 3 * np.linalg.norm(theirs.errors_), (ours.errors_, theirs.errors_)


def numpy_predictor(surrogate):
    tree, (block,) = surrogate.monomials_, surrogate.blocks_
    inputs, path, factors = len(tree.starts) - 1, [], []
    for depth, factor in zip(tree.depths, tree.factors, strict=True):
        path[max(depth - 1, 0) :] = [factor]
        factors.append(path + [0] * (tree.depths.max() - len(path)))
    factors, scales = np.transpose(factors), tree.scales.reshape(inputs, -1, 1)

    def predict(X):
        if len(X) > 128:  # blocks that stay in cache
            return np.concatenate([predict(X[i : i + 128]) for i in range(0, len(X), 128)])
        steps = (X - tree.knots[tree.starts[:-1]]).T[:, None] * scales
        steps[:, 0] = 1
        monomials = steps.cumprod(axis=1).reshape(-1, len(X))[factors].prod(axis=0)
        values = eigenvalues(monomials.T @ block.entries, block.skipped, len(block.errors))
        return block.offset + block.unit * values

    return predict


def comparisons(threads):
    sides = vl.Inputs([(4, 6)] * 3)
    for runs, count in ((100, 3), (400, 4)):
        X = sides.sample(runs, random_state=0)
        ours, peer = (partial(each, X, room(X, count), threads) for each in (fit, numpy_fit))
        yield Comparison(f"Spectrum fit, {runs} runs, {count} eigenvalues", ours, "NumPy", peer, fits_as_well)
    surrogate = ours()
    agree, predict = partial(np.testing.assert_allclose, rtol=1e-10), numpy_predictor(surrogate)
    for points in (1, 1000, 100_000):
        X = sides.sample(points, random_state=1)
        work = f"Spectrum predict, {count} eigenvalues, {points:,} at a time"
        yield Comparison(work, partial(surrogate.predict, X), "NumPy", partial(predict, X), agree, points)
