import itertools
import signal

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import varilens as vl
from varilens._core import network as kernels


def descend(first, second, x, y, rate):
    """One step of the paper's scheme, and the discrepancy before it."""
    x = np.append(x, 1)
    z = x @ first
    h = np.append(np.maximum(z, 0), 1)
    error = h @ second - y
    slope = np.where(error >= 0, 1, -1) / len(y)
    back = (second[:-1] @ slope) * (z >= 0)
    return first - rate * np.outer(x, back), second - rate * np.outer(h, slope), np.abs(error).mean()


def kinked(X):
    return np.column_stack([np.abs(X[:, 0] - X[:, 1]), X[:, 0] * X[:, 2]])


@pytest.mark.parametrize("sizes", [(1, 1, 1), (16, 64, 9), (3, 17, 4), (5, 115, 2), (40, 33, 21)])
def test_steps_match_an_independent_implementation(sizes):
    inputs, hidden, outputs = sizes
    generator = np.random.default_rng(0)
    first = generator.uniform(-0.3, 0.3, (inputs + 1, hidden))
    second = generator.uniform(-0.3, 0.3, (hidden + 1, outputs))
    X, Y = generator.normal(size=(2, inputs)), generator.normal(size=(2, outputs))
    trained = kernels.train(first, second, X, Y, 3, 0.1, 0.01, 7, None)

    def distance(orders):
        B, C, rate, losses = first, second, 0.1, []
        for i, j in orders:
            B, C, one = descend(B, C, X[i], Y[i], rate)
            B, C, other = descend(B, C, X[j], Y[j], rate)
            losses.append((one + other) / 2)
            rate = 0.01 * losses[-1]
        return max(np.abs(ours - theirs).max() for ours, theirs in zip(trained, (B, C, losses), strict=True))

    assert min(map(distance, itertools.product([(0, 1), (1, 0)], repeat=3))) < 2e-6


def test_derivatives_are_right_continuous():
    first, second = np.zeros((2, 1)), np.array([[2.0], [0.0]])
    first, second, _ = kernels.train(first, second, [[1.0]], [[0.0]], 1, 0.25, 0.01, 0, None)
    assert (first.tolist(), second.tolist()) == ([[-0.5], [-0.5]], [[2], [-0.25]])


def test_the_literal_recipe_starts_uniform_around_the_means():
    X = np.random.default_rng(0).random((50, 16))
    network = vl.ReLUNetwork(400, 0, standardize=False, random_state=0).fit(X, 100 + X[:, :9])
    for weights, bound in (network.first_layer_[:-1], 1 / 4), (network.second_layer_[:-1], 1 / 20):
        assert 0.99 * bound < np.abs(weights).max() <= bound
        assert weights.std() == pytest.approx(bound / np.sqrt(3), rel=0.05)
    assert np.abs(network.first_layer_[-1] + X.mean(axis=0) @ network.first_layer_[:-1]).max() <= 1 / 4
    assert np.abs(network.second_layer_[-1] - 100 - X[:, :9].mean(axis=0)).max() <= 1 / 20


@pytest.mark.parametrize("points", [0, 1, 5, 33, 100])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (16, 64, 9), (70, 131, 14)])
def test_prediction_is_the_formula(sizes, points):
    generator = np.random.default_rng(0)
    X, Y = generator.random((100, sizes[0])), generator.random((100, sizes[2]))
    network = vl.ReLUNetwork(sizes[1], 1, random_state=0).fit(X, Y)
    B, C = network.first_layer_, network.second_layer_
    expected = np.maximum(X @ B[:-1] + B[-1], 0) @ C[:-1] + C[-1]
    np.testing.assert_allclose(network.predict(X[:points]), expected[:points], atol=1e-13)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), ([1e9, 1e-3, 1], [1e-6, 1e5]), (1e-200, 1e200)])
def test_trains_well_in_any_units(x_unit, y_unit):
    X = np.random.default_rng(0).random((1000, 3))
    network = vl.ReLUNetwork(epochs=1000, random_state=0).fit(
        (5 + X[:500]) * x_unit, kinked(X[:500]) * y_unit
    )
    errors = network.predict((5 + X[500:]) * x_unit) / y_unit - kinked(X[500:])
    assert (errors.std(axis=0) < 0.03 * kinked(X).std(axis=0)).all()
    assert network.loss_curve_.shape == (1000,)


def test_constant_columns_do_no_harm():
    X = np.column_stack([np.linspace(0, 1, 99), np.full(99, 0.1)])
    Y = np.column_stack([X[:, 0], np.full(99, 0.7)])
    network = vl.ReLUNetwork(epochs=300, random_state=0).fit(X, Y)
    assert network.predict([[0.5, 9]])[0].tolist() == [pytest.approx(0.5, abs=0.01), 0.7]


def test_labels_have_no_order():
    inputs = vl.Inputs({"alloy": list("abcde"), "x": (0, 1)})
    X = inputs.sample(200, random_state=0)
    y = np.array([3.0, -1, 8, 2, 5])[X[:, 0].astype(int)] + X[:, 1]
    network = vl.ReLUNetwork(epochs=500, inputs=inputs, random_state=0).fit(inputs.to_frame(X), y)
    assert network.predict(pd.DataFrame({"x": [0.5], "alloy": ["c"]})) == pytest.approx([8.5], abs=0.05)


@pytest.mark.parametrize("unit", [1e2, 1e9, 1e60])
def test_divergence_is_an_error(unit):
    X = np.random.default_rng(0).random((100, 3))
    with pytest.raises(ValueError, match="diverged: use standardize=True"):
        vl.ReLUNetwork(epochs=50, standardize=False, random_state=0).fit(unit * X, kinked(X))


@pytest.mark.parametrize("options", [{"hidden": 0}, {"hidden": 10**12}, {"epochs": -1}, {"rate_share": 0}])
def test_refuses_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        vl.ReLUNetwork(**options).fit([[0], [1]], [0, 1])


def test_shows_progress(capsys):
    vl.ReLUNetwork(epochs=20, progress=True).fit([[0], [1]], [0, 1])
    assert "20/20" in capsys.readouterr().err


def test_an_interrupt_stops_the_training():
    X = np.random.default_rng(0).random((10_000, 3))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            vl.ReLUNetwork(epochs=10**6).fit(X, kinked(X))
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.filterwarnings("ignore:Estimator ReLUNetwork does not inherit")
def test_passes_the_estimator_checks():
    check_estimator(vl.ReLUNetwork(epochs=100), on_skip=None)
