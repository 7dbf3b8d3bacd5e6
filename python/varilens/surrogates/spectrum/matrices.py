"""Learns a small symmetric matrix function that has the eigenvalues of one cluster."""

from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from threading import Event

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray
from varilens._core import spectrum as kernels
from varilens.surrogates._columns import standardized
from varilens.surrogates.spectrum.features import Components

STEPS = 100  # of L-BFGS, for each ridge
UNSEEN_BELOW, UNSEEN_ABOVE = 2, 4
MAX_HELD_OUT = 1000
WIDE_RANGE = 5  # as a ratio of the largest value to the smallest


@dataclass(frozen=True, eq=False)
class Block:
    """A learned matrix: the coefficients of its lower triangle, and which of its eigenvalues are wanted."""

    entries: FloatArray  # (monomials, entries)
    skipped: int
    offset: float
    unit: float  # an eigenvalue, or its logarithm, is offset + unit * the matrix's
    logarithmic: bool
    errors: FloatArray  # for each wanted eigenvalue, the root mean square on held-out runs

    def eigenvalues(self, entries: FloatArray, threads: int = 1) -> FloatArray:
        """The wanted eigenvalues, in the user's units, for each row of entries."""
        values = self.offset + self.unit * kernels.eigenvalues(
            entries, self.skipped, len(self.errors), threads
        )
        with np.errstate(over="ignore"):
            return np.exp(values) if self.logarithmic else values


@dataclass(frozen=True, eq=False)
class _Fit:
    weights: FloatArray  # (components, entries)
    skipped: int
    ridge: float
    error: float  # the mean square, on the held-out runs


def learn_block(
    components: Components,
    values: FloatArray,
    is_lowest: bool,
    generator: np.random.Generator,
    threads: int,
    stop: Event,
) -> Block:
    """Where the values span a wide range, a fit to their logarithms competes: it heeds the small ones too."""
    is_wide = 0 < WIDE_RANGE * values.min() < values.max()
    blocks = [
        _Learner(components, values, logarithmic, generator, threads, stop).learn(is_lowest)
        for logarithmic in (False, True)[: 1 + is_wide]
    ]
    spreads = standardized(values)[2]
    return min(blocks, key=lambda block: np.sum(block.errors[spreads > 0] / spreads[spreads > 0]))


class _Learner:
    """Fits to the eigenvalues of one cluster. The last rows are held out until the final descent."""

    def __init__(
        self,
        components: Components,
        values: FloatArray,
        logarithmic: bool,
        generator: np.random.Generator,
        threads: int,
        stop: Event,
    ) -> None:
        self.given, self.logarithmic = values, logarithmic
        values = np.log(values) if logarithmic else values
        _, means, spreads = standardized(values)
        self.offset = float(means.mean())
        self.unit = float(spreads.max() or np.ptp(means))  # 0 for a constant, which then comes back exactly
        self.values = (values - self.offset) / (self.unit or np.inf)
        self.components, self.generator, self.threads, self.stop = components, generator, threads, stop
        self.held_from = len(values) - min(len(values) // 5, MAX_HELD_OUT)

    def learn(self, is_lowest: bool) -> Block:
        """Try a matrix of the cluster's size, and one with room for the neighbours that bend it."""
        best = self._relax(0, 0)
        if 1e-6 < best.error < 0.8:  # neither exact already, nor mere noise
            roomy = self._relax(0 if is_lowest else UNSEEN_BELOW, UNSEEN_ABOVE)
            best = min(best, roomy, key=lambda fit: fit.error)
        weights = self._descend(best.weights, best.skipped, best.ridge, len(self.values), 2 * STEPS).weights
        entries = self.components.to_monomials[:, : len(weights)] @ weights
        block = Block(
            entries, best.skipped, self.offset, self.unit, self.logarithmic, np.zeros(self.values.shape[1])
        )
        missed = block.eigenvalues(self._held_entries(best.weights)) - self.given[self.held_from :]
        return replace(block, errors=np.hypot.reduce(missed, initial=0) / np.sqrt(len(missed)))

    def _held_entries(self, weights: FloatArray) -> FloatArray:
        return self.components.scores[self.held_from :, : len(weights)] @ weights

    def _relax(self, below: int, above: int) -> _Fit:
        """Lower the ridge while that helps. Stiff entries are nearly affine, and have few local minima."""
        ridge = self.components.variances[1:].max(initial=1e-3) / 1000
        start = self._shaken(self._diagonal(below, above, ridge), 0.1)
        best = fit = self._descend(start, below, ridge, self.held_from, STEPS)
        failures = 0
        while failures < 2 and fit.ridge > self.components.variances[-1] / 1e6:
            # A coupling that the last ridge switched off is at a saddle, and needs a push.
            start = self._shaken(fit.weights, np.sqrt(fit.error))
            fit = self._descend(start, below, fit.ridge / 10, self.held_from, STEPS)
            failures = 0 if fit.error < 0.95 * best.error else failures + 1 + (fit.error > 1.1 * best.error)
            best = min(best, fit, key=lambda each: each.error)
        return best

    def _descend(self, start: FloatArray, skipped: int, ridge: float, rows: int, steps: int) -> _Fit:
        """Minimise the squared misfit on the first rows, plus the ridge penalty, by L-BFGS."""
        from scipy.optimize import minimize

        count = self.components.count(ridge)
        scores, targets = self.components.scores[:rows, :count], self.values[:rows]
        penalties = ridge / self.components.variances[:count, None]
        # In these units the curvature is about even. An entry off the diagonal stands twice in its matrix.
        shrink = 1 / np.sqrt(1 + 2 * penalties)
        units = shrink * np.where(_on_diagonal(start.shape[1]), 1, 0.5**0.5)
        stiffness = penalties * shrink**2

        def loss(flat: FloatArray) -> tuple[float, FloatArray]:
            if self.stop.is_set():
                raise CancelledError
            z = flat.reshape(count, -1)
            entries = (scores @ (units * z).astype(np.float32)).astype(float)
            values, gradient = kernels.misfit_gradient(entries, skipped, targets, self.threads)
            total = np.sum((values - targets) ** 2) + np.sum(stiffness * z**2)
            return total, 2 * (units * (scores.T @ gradient.astype(np.float32)) + stiffness * z).ravel()

        first = np.pad(start, ((0, count - len(start)), (0, 0))) / units
        options = {"maxiter": steps, "ftol": 1e-6, "gtol": 0}
        result = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options=options)
        weights = units * result.x.reshape(count, -1)
        predicted = kernels.eigenvalues(self._held_entries(weights), skipped, targets.shape[1], self.threads)
        return _Fit(weights, skipped, ridge, float(np.mean((predicted - self.values[self.held_from :]) ** 2)))

    def _diagonal(self, below: int, above: int, ridge: float) -> FloatArray:
        """The weights of a diagonal matrix: a fit to the sorted values, with unseen ones around them."""
        count, values = self.components.count(ridge), self.values[: self.held_from]
        scores, variances = self.components.scores[: len(values), :count], self.components.variances[:count]
        gap = np.diff(values).mean() if values.shape[1] > 1 else 1.0
        lower, upper = -gap * np.arange(1, below + 1), gap * np.arange(1, above + 1)
        diagonal = np.hstack([values[:, :1] + lower, values, values[:, -1:] + upper])
        means, size = diagonal.mean(axis=0), diagonal.shape[1]
        damping = len(self.values) / len(values) / (1 + ridge / variances[:, None])
        fit = damping * (scores.T @ (diagonal - means))
        fit[0] = means * np.sqrt(len(self.values))
        weights = np.zeros((count, size * (size + 1) // 2))
        weights[:, _on_diagonal(weights.shape[1])] = fit
        return weights

    def _shaken(self, weights: FloatArray, size: float) -> FloatArray:
        """Add to each entry a random, nearly affine function with about this root mean square."""
        shape = np.sqrt(np.append(0, self.components.variances[1 : len(weights)]))[:, None]
        scale = size * np.sqrt(len(self.values)) / (np.linalg.norm(shape) or 1)
        return weights + scale * shape * self.generator.standard_normal(weights.shape)


def _on_diagonal(entries: int) -> NDArray[np.bool_]:
    rows, columns = np.tril_indices(int(np.sqrt(2 * entries)))
    return rows == columns
