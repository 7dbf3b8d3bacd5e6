"""A fitted ReLUNetwork with one hidden layer, in NumPy."""

import numpy as np


def numpy_predictor(network):
    """In place and in blocks that stay in cache, which is NumPy's fastest form."""
    (B, b), (C, c) = ((layer[:-1], layer[-1]) for layer in network.layers_)
    block = 64_000 // len(b)

    def predict(X):
        if len(X) > block:
            return np.concatenate([predict(X[i : i + block]) for i in range(0, len(X), block)])
        h = X @ B
        h += b
        y = np.maximum(h, 0, out=h) @ C
        y += c
        return y

    return predict
