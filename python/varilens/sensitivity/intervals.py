"""Intervals for the indices and the main effects of one fit.

Three things are uncertain: the coefficients, drawn from their posterior and widened to match the
cross-validated errors; each distribution that was taken from a column, since the column is only a sample;
and who owns the variance that the fit misses, among the runs and beyond them.
"""

from statistics import NormalDist

import numpy as np

from varilens._checks import FloatArray
from varilens.surrogates.chaos.fitting import Fit
from varilens.surrogates.chaos.variances import Variances

_CAUTION = 1.3  # on the posterior's variance, which takes the learned prior as known
_DRAWS = 128
_PROFILE_ROWS = 8192
_CHUNK_VALUES = 2**21


def _score(confidence: float) -> float:
    return -NormalDist().inv_cdf((1 - confidence) / 2)


class Uncertainty:
    """
    Args:
        randomness: Each input's sampling variance relative to independent draws; 0 if it was declared.
        extrapolated: The variance that is in doubt because it lies beyond the runs, as a share.
    """

    def __init__(self, fit: Fit, randomness: FloatArray, extrapolated: float, seed: int) -> None:
        self._fit, self._basis = fit, fit.basis
        self._point = Variances.of(self._basis, fit.expansion)
        self._extrapolated = extrapolated
        rng = np.random.default_rng(seed)
        widening = np.sqrt(_CAUTION * max(fit.inflation, 1))
        self._deviations, betas, self._shifts = (widening * part for part in fit.deviations(_DRAWS, rng))
        self._coefficients = fit.expansion.coefficients[:, None] + self._deviations
        self._betas = fit.expansion.betas[:, None] + betas
        if randomness.any():
            self._coefficients = self._coefficients * self._resampling(randomness, rng)

    @property
    def variance(self) -> float:
        """The fitted function's, in units of the output's scale."""
        return float(self._point.total[0])

    def indices(self, confidence: float, groups: list[list[int]] | None = None) -> dict[str, FloatArray]:
        """Every index and its interval, by their names in SobolResult."""
        centres = self._point.shares(groups)
        moments = {name: np.zeros((2, *centre.shape[:-1])) for name, centre in centres.items()}
        step = max(_CHUNK_VALUES // self._basis.inputs**2, 1)
        for first in range(0, _DRAWS, step):
            chunk = np.s_[:, first : first + step]
            drawn = Variances(
                self._basis, self._fit.expansion.terms, self._coefficients[chunk], self._betas[chunk]
            )
            for name, shares in drawn.shares(groups).items():
                shares -= centres[name]
                moments[name] += shares.sum(axis=-1) / _DRAWS, np.einsum("...s,...s", shares, shares) / _DRAWS

        missed, found = min(self._fit.unexplained, 1), {}
        idle = np.diff(self._basis.offsets) == 0
        if groups is not None:
            idle = np.array([idle[members].all() for members in groups])
        for name, (shift, square) in moments.items():
            centre = centres[name][..., 0]
            half = _score(confidence) * np.sqrt(np.maximum(square - shift**2, 0))
            margin = np.abs(shift) + half + self._extrapolated
            low = centre - margin - missed * centre
            high = centre + margin + missed * (1 - centre)
            high[idle if centre.ndim == 1 else idle[:, None] | idle | np.eye(len(idle), dtype=bool)] = 0
            found[name], found[f"{name}_interval"] = centre, np.stack([low, high], axis=-1).clip(0, 1)
        return found

    def main_effects(self, grid: FloatArray, confidence: float) -> tuple[FloatArray, FloatArray]:
        """The mean output with each input at its column of ``grid``: (inputs, points), and its intervals."""
        basis, expansion = self._basis, self._fit.expansion
        values, alone = basis.values(grid), np.flatnonzero(expansion.terms[:, 1] == 0)
        curves, halves = expansion.main_effects(basis, values), []
        owners = basis.owners[expansion.terms[alone, 0]]
        for k in range(basis.inputs):
            own = alone[owners == k]
            draws = values[expansion.terms[own, 0]].T @ self._deviations[own] + self._shifts
            halves.append(_score(confidence) * np.sqrt(np.mean(draws**2, axis=1)))
        intervals = curves[..., None] + np.multiply.outer(halves, [-1, 1])
        return expansion.mean + expansion.scale * curves, expansion.mean + expansion.scale * intervals

    def _resampling(self, randomness: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Factors on the coefficients that act like a fresh sample of each column."""
        basis, expansion, runs = self._basis, self._fit.expansion, self._fit.X
        values = basis.values(runs[:_PROFILE_ROWS])
        shares = self._point.shares()
        first, total = (self.variance * shares[name][:, 0] for name in ("first_order", "total_order"))
        # The variance that an input causes is a mean over its column, of about this profile.
        alone = expansion.terms[:, 1] == 0
        joint = np.bincount(
            expansion.terms[~alone].ravel(),
            np.repeat(expansion.coefficients[~alone] ** 2, expansion.terms.shape[1]),
            len(basis.table),
        )
        profiles = expansion.main_effects(basis, values) ** 2
        for k, own in enumerate(map(slice, basis.offsets, basis.offsets[1:])):
            profiles[k] += joint[own] @ values[own] ** 2
        spreads = profiles.std(axis=1) / (profiles.mean(axis=1) + 1e-300) * np.sqrt(randomness / len(runs))
        stretches = np.exp(spreads[:, None] / 2 * rng.standard_normal((basis.inputs, _DRAWS)))
        factors = np.vstack([stretches, np.ones(_DRAWS)])[basis.owners[expansion.terms]].prod(axis=1)
        # A shift in the mean of an input's partner moves part of their interaction into its main effect.
        leaks = np.sqrt(np.minimum((total - first) / (first + 1e-300) * randomness.max() / len(runs), 1))
        shifts = 1 + leaks[:, None] * rng.standard_normal((basis.inputs, _DRAWS))
        factors[alone] *= shifts[basis.owners[expansion.terms[alone, 0]]]
        return factors
