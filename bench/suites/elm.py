"""The sparse-weight ELM beside the same method in NumPy: fit, indices and prediction."""

from functools import partial

import numpy as np

import varilens as vl
from harness import Comparison

SPARSITIES = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def problem(runs, dimension):
    inputs = vl.Inputs([(0, 1)] * dimension)
    rates = np.linspace(1, 0.1, dimension) / np.sqrt(dimension)
    X, V = inputs.sample(runs, random_state=0), inputs.sample(runs // 5, random_state=1)
    y, v = (np.sin(points @ rates) + np.sqrt(1 + points[:, 0] * points[:, 1]) for points in (X, V))
    return inputs, X, y, V, v


def by_svd(H, y):
    U, s, Vt = np.linalg.svd(H, full_matrices=False)
    return s**2, s * (U.T @ y), Vt.T, 1e-20


def by_gram(H, y):
    if len(H) < H.shape[1]:
        squares, U = np.linalg.eigh(H @ H.T)
        s = np.sqrt(np.maximum(squares, 1e-16 * squares[-1]))
        return s**2, s * (U.T @ y), H.T @ U / s, 1e-14
    squares, V = np.linalg.eigh(H.T @ H)
    return np.maximum(squares, 0), V.T @ (H.T @ y), V, 1e-14


def numpy_fit(factorise, neurons, X, y, V, v):
    """The validation error of the best sparsity, each with alpha at the corner of its L-curve."""
    rng = np.random.default_rng(0)
    W, b = rng.standard_normal((X.shape[1], neurons)), rng.standard_normal(neurons)
    keep, centred, errors = rng.random(W.shape), y - y.mean(), []
    for p in SPARSITIES:
        weights = W * (keep >= p)
        squares, moments, basis, floor = factorise(np.exp(X @ weights + b), centred)
        alphas = squares.max() * np.geomspace(floor, 1e-6, 100)
        shifted = squares + alphas[:, None]
        solutions = moments / shifted
        norms = np.sum(solutions**2, axis=1)
        residuals = np.abs(centred @ centred - solutions @ moments - alphas * norms)
        slope, decay = alphas * norms / residuals, 2 * alphas * np.sum(solutions**2 / shifted, axis=1) / norms
        corner = np.argmax(slope * (1 - decay * (1 + slope)) / (decay * (1 + slope**2) ** 1.5))
        predicted = np.exp(V @ weights + b) @ (basis @ solutions[corner]) + y.mean()
        errors.append(np.mean((predicted - v) ** 2) / y.var())
    return min(errors)


def our_fit(inputs, neurons, threads, X, y, V, v):
    return vl.ELM(inputs, neurons, SPARSITIES, threads=threads).fit(X, y, validation=(V, v)).unexplained_[0]


def fits_as_well(ours, peer):
    assert ours <= 2 * peer, (ours, peer)


def numpy_indices(network):
    def mean_exp(t):
        return np.divide(np.expm1(t), t, out=np.ones_like(t), where=t != 0)

    means = mean_exp(network.weights)
    c = network.output_weights[:, 0] * np.exp(network.biases) * means.prod(axis=0)
    ratios = [mean_exp(w[:, None] + w) / np.outer(m, m) for w, m in zip(network.weights, means, strict=True)]
    product = ratios[0].copy()
    for R in ratios[1:]:
        product *= R
    variance = c @ product @ c - c.sum() ** 2
    first = [(c @ R @ c - c.sum() ** 2) / variance for R in ratios]
    return first, [1 - (c @ (product / R) @ c - c.sum() ** 2) / variance for R in ratios]


def our_indices(model):
    result = model.sobol()
    return result.first_order, result.total_order


def numpy_predict(network, X):
    """In place and in blocks that stay in cache, which is NumPy's fastest form."""
    if len(X) > 64:
        return np.concatenate([numpy_predict(network, X[i : i + 64]) for i in range(0, len(X), 64)])
    H = X @ network.weights
    H += network.biases
    return np.exp(H, out=H) @ network.output_weights[:, 0] + network.intercepts


def comparisons(threads):
    agree = partial(np.testing.assert_allclose, atol=1e-6)
    for runs, neurons, dimension in ((200, 300, 8), (3000, 1000, 16), (30_000, 500, 40)):
        inputs, *data = problem(runs, dimension)
        size = f"{runs:,} runs x {neurons:,} neurons, {dimension} inputs"
        ours = partial(our_fit, inputs, neurons, threads, *data)
        peers = {"NumPy, Gram and eigh": by_gram} | ({"NumPy, SVD": by_svd} if runs < 10_000 else {})
        for name, factorise in peers.items():
            peer = partial(numpy_fit, factorise, neurons, *data)
            yield Comparison(f"SW-ELM fit, seven sparsities, {size}", ours, name, peer, fits_as_well)

    for neurons, dimension, sparsity in (
        (100, 4, 0.5),
        (1000, 16, 0.9),
        (1000, 16, 0.6),
        (1000, 16, 0.0),
        (2000, 40, 0.9),
    ):
        inputs, X, y, _, _ = problem(500, dimension)
        model = vl.ELM(inputs, neurons, sparsity, alpha=1e-2, threads=threads).fit(X, y)
        size = f"{neurons:,} neurons, {dimension} inputs, p = {sparsity}"
        peer = partial(numpy_indices, model.network_)
        if sparsity != 0.6:
            yield Comparison(f"ELM indices, {size}", partial(our_indices, model), "NumPy", peer, agree)
        for label, count in (("prediction", 20_000_000 // neurons), ("one-point prediction", 1))[
            : 1 + (sparsity != 0.6)
        ]:
            points = inputs.sample(count, random_state=2)
            ours, peer = partial(model.predict, points), partial(numpy_predict, model.network_, points)
            yield Comparison(f"ELM {label}, {size}", ours, "NumPy", peer, agree, items=count)
