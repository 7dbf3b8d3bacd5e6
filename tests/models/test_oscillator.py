import numpy as np
import pytest
from scipy.integrate import solve_ivp

import varilens as vl

MODEL = vl.models.oscillator()
NOMINAL = np.array([marginal.mean for marginal in MODEL.inputs.marginals])
NOMINAL_MEAN = 503.1212228883803


def by_scipy(rates):
    """The nine equations as published, with nothing eliminated."""
    aA, aR, bA, bR, gC, gA, tA, gR, tR, dA, dR, dMA, dMR, dC, aa, ar = rates

    def derivative(_, state):
        Pa, PaA, Pr, PrA, mA, mR, A, R, C, _ = state
        u, w, c = gA * Pa * A - tA * PaA, gR * Pr * A - tR * PrA, gC * A * R
        genes = [-u, u, -w, w, aA * (Pa + aa * PaA) - dMA * mA, aR * (Pr + ar * PrA) - dMR * mR]
        return [*genes, bA * mA - u - w - c - dA * A, bR * mR - c + dC * C - dR * R, c - dC * C, R]

    return solve_ivp(derivative, (0, 50), [1, 0, 1] + [0] * 7, "LSODA", rtol=1e-10, atol=1e-10).y[-1, -1] / 50


@pytest.mark.parametrize("rtol", [1e-4, 1e-6, 1e-8, 1e-10])
def test_the_error_follows_the_tolerance(rtol):
    assert vl.models.oscillator(rtol)(NOMINAL) == pytest.approx(NOMINAL_MEAN, rel=3 * rtol)


def test_agrees_with_scipy_far_from_the_nominal_rates():
    X = NOMINAL * np.random.default_rng(0).uniform(0.5, 2, (3, 16))
    np.testing.assert_allclose(MODEL(X), [by_scipy(row) for row in X], rtol=1e-7)


def test_a_row_does_not_depend_on_its_neighbours():
    X = MODEL.inputs.sample(19, random_state=0)
    X[4] = 1e200
    means = vl.models.oscillator(threads=2)(X)
    assert np.flatnonzero(np.isnan(means)).tolist() == [4]
    np.testing.assert_array_equal(means, [MODEL(row) for row in X])
    assert MODEL(X[:0]).shape == (0,)


def test_the_stated_indices_are_the_models():
    X = MODEL.inputs.sample(1000, random_state=0)
    result = vl.ELM(MODEL.inputs, 500, sparsity=0.9).fit(X, vl.models.oscillator(1e-6)(X)).sobol()
    np.testing.assert_allclose(result.first_order, MODEL.first_order, atol=2e-3)
    np.testing.assert_allclose(result.total_order, MODEL.total_order, atol=2e-3)


def test_bad_rates_are_named():
    with pytest.raises(ValueError, match="beta_A is -1 in row 0"):
        MODEL(np.where(np.arange(16) == 2, -1, NOMINAL))
    with pytest.raises(ValueError, match="rtol"):
        vl.models.oscillator(rtol=0)
