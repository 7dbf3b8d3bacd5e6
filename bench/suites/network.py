"""ReLUNetwork beside a Numba training loop, and NumPy's matrix products."""

import timeit
from functools import partial

import numba
import numpy as np

import varilens as vl
from harness import Comparison
from suites._network import numpy_predictor


def numba_training(sizes, constant_sizes):
    """The same recipe in single precision. Every inner loop runs along the hidden units, and vectorises."""

    @numba.njit(fastmath=True, error_model="numpy")
    def train(first, b, second, c, X, Y, orders, rate):
        inputs, hidden, outputs = sizes if constant_sizes else (len(first), len(b), len(c))
        # Local arrays tell the compiler that nothing overlaps.
        B, C = np.empty((inputs, hidden), np.float32), np.empty((outputs, hidden), np.float32)
        B[:], C[:] = first, second
        zero = np.float32(0)
        b, z, h, back = b.copy(), b.copy(), b.copy(), b.copy()
        loss = 0.0
        for order in orders:
            size, loss = np.float32(rate / outputs), 0.0
            for i in order:
                for u in range(hidden):
                    z[u] = b[u]
                for k in range(inputs):
                    x = X[i, k]
                    for u in range(hidden):
                        z[u] += x * B[k, u]
                for u in range(hidden):
                    h[u], back[u] = max(z[u], zero), zero
                for j in range(outputs):
                    error = c[j] - Y[i, j]
                    for u in range(hidden):
                        error += C[j, u] * h[u]
                    step = np.copysign(size, error)
                    loss += abs(error)
                    c[j] -= step
                    for u in range(hidden):
                        back[u] += step * C[j, u]
                        C[j, u] -= step * h[u]
                for u in range(hidden):
                    back[u] = back[u] if z[u] >= 0 else zero
                    b[u] -= back[u]
                for k in range(inputs):
                    x = X[i, k]
                    for u in range(hidden):
                        B[k, u] -= x * back[u]
            loss /= Y.size
            rate = 0.01 * loss
        return loss

    return train


def runs(inputs, outputs, count):
    generator = np.random.default_rng(0)
    X = generator.random((count, inputs))
    return X, np.abs((X - 0.5) @ generator.normal(size=(inputs, outputs))) / np.sqrt(inputs)


def training(inputs, hidden, outputs, epochs):
    X, Y = runs(inputs, outputs, 3000)
    generator = np.random.default_rng(1)
    shapes = [((inputs, hidden), inputs), (hidden, inputs), ((outputs, hidden), hidden), (outputs, hidden)]
    start = [np.float32(generator.uniform(-1, 1, shape) / np.sqrt(fan_in)) for shape, fan_in in shapes]
    centred = [np.float32(table - table.mean(axis=0)) for table in (X, Y)]
    orders = np.array([generator.permutation(len(X)) for _ in range(epochs)])  # not charged to the peer

    def with_numba(train):
        return lambda: train(*(array.copy() for array in start), *centred, orders, 0.1)

    # Compiling the sizes in helps some shapes and hurts others, so the faster way competes.
    loops = [with_numba(numba_training((inputs, hidden, outputs), constant)) for constant in (True, False)]
    return Comparison(
        f"SGD step, {inputs}-{hidden}-{outputs}",
        lambda: vl.ReLUNetwork(hidden, epochs, recipe="andreev", random_state=0).fit(X, Y).loss_curve_[-1],
        "Numba",
        min(loops, key=lambda loop: min(timeit.repeat(loop, number=1, repeat=2))),
        lambda ours, theirs: np.testing.assert_array_less(ours, 2 * theirs),  # their seeds differ
        epochs * len(X),
    )


def prediction(inputs, hidden, outputs, points, threads):
    X, Y = runs(inputs, outputs, max(points, 100))
    network = vl.ReLUNetwork(hidden, 1, random_state=0, threads=threads).fit(X[:100], Y[:100])
    X = X[:points]
    return Comparison(
        f"Network predict, {inputs}-{hidden}-{outputs}, {points:,} at a time",
        lambda: network.predict(X),
        "NumPy",
        partial(numpy_predictor(network), X),
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-12),
        points,
    )


def comparisons(threads):
    for sizes in [(16, 64, 9, 100), (3, 16, 1, 100), (100, 500, 30, 10)]:
        yield training(*sizes)
    for sizes in [
        (16, 64, 9, 1),
        (16, 64, 9, 1000),
        (16, 64, 9, 100_000),
        (3, 16, 1, 1_000_000),
        (100, 500, 30, 10_000),
    ]:
        yield prediction(*sizes, threads)
