"""The variance and Sobol' indices of a Smolyak interpolant on (-1, 1)^inputs, in NumPy."""

import numpy as np
from numpy.polynomial import legendre


class Expansion:
    """Turns Newton polynomials into Legendre's, an input at a time, on all lines of a length at once."""

    def __init__(self, smolyak):
        self.surpluses, grid, nodes = smolyak.surpluses_, smolyak.grid_, smolyak.nodes
        count = grid.starts[1]
        knots, scales = grid.knots[:count], grid.scales[:count]
        x, weights = legendre.leggauss(count)
        newton = np.cumprod(np.c_[np.ones(count), (x[:, None] - knots[:-1]) * scales[1:]], axis=1)
        orthonormal = legendre.legvander(x, count - 1) * np.sqrt(2 * np.arange(count) + 1)
        self.change = orthonormal.T * weights / 2 @ newton

        degrees = np.argmax(nodes[..., None] == knots, axis=2)
        self.lines = []
        for k, own in enumerate(degrees.T):
            order = np.lexsort([own, *np.delete(degrees, k, axis=1).T])
            starts = np.flatnonzero(own[order] == 0)
            lengths = np.diff(starts, append=len(order))
            self.lines += [order[starts[lengths == n] + np.arange(n)[:, None]] for n in set(lengths) - {1}]
        self.involves = (degrees > 0) * 1.0

    def squares(self):
        terms = self.surpluses.copy()
        for lines in self.lines:
            n = len(lines)
            terms[lines.ravel()] = (self.change[:n, :n] @ terms[lines].reshape(n, -1)).reshape(lines.size, -1)
        terms[0] = 0
        return np.square(terms, out=terms)

    def variance(self):
        return self.squares().sum(axis=0)

    def indices(self):
        squares, involves = self.squares(), self.involves
        order, whole = involves.sum(axis=1, keepdims=True), squares.sum(axis=0)[:, None]
        pairs = np.flatnonzero(order == 2)
        both = involves[pairs, :, None] * involves[pairs, None] * (1 - np.eye(involves.shape[1]))
        return {
            "first_order": squares.T @ (involves * (order == 1)) / whole,
            "total_order": squares.T @ involves / whole,
            "shapley": squares.T @ (involves / np.maximum(order, 1)) / whole,
            "second_order": squares[pairs].T @ both.reshape(len(pairs), -1) / whole,
        }
