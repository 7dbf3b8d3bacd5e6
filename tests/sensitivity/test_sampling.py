import numpy as np
import pytest
from numpy.testing import assert_allclose

import varilens as vl


def test_ishigami():
    model = vl.models.ishigami()
    result = vl.monte_carlo(model)
    assert_allclose(result.first_order, model.first_order, atol=0.01)
    assert_allclose(result.total_order, model.total_order, atol=0.01)
    assert result.warnings == []


def test_intervals_hold_the_truth():
    model, held = vl.models.g_function([0, 1, 3]), []
    for seed in range(20):
        result = vl.monte_carlo(model, n=1024, random_state=seed)
        for interval, truth in (
            (result.first_order_interval, model.first_order),
            (result.total_order_interval, model.total_order),
        ):
            held.extend((interval[:, 0] <= truth) & (truth <= interval[:, 1]))
            assert np.diff(interval).max() < 0.2
    assert np.mean(held) >= 0.9


def test_groups_many_outputs_and_a_constant_one():
    inputs = vl.Inputs([(-1, 1)] * 3, groups={"pair": ["x1", "x2"]})
    result = vl.monte_carlo(
        lambda X: np.column_stack([1e8 + X[:, 0] * X[:, 1], np.full(len(X), 0.1)]), inputs
    )
    assert_allclose(result.first_order[0], 0, atol=0.01)
    assert_allclose(result.groups.first_order[0], [1, 0], atol=0.01)
    assert list(result.constant) == [False, True]


def test_one_input():
    assert vl.monte_carlo(lambda X: X[:, 0], [(0, 1)]).total_order == pytest.approx(1, abs=0.01)


def test_a_surrogate_brings_its_inputs():
    X = vl.Inputs([(0, 1)] * 2).sample(50, random_state=0)
    result = vl.analyze(X, X[:, 0] * np.exp(X[:, 1]))
    assert_allclose(vl.monte_carlo(result.surrogate).total_order, result.total_order, atol=0.01)


@pytest.mark.parametrize(
    ("function", "inputs", "message"),
    [
        (lambda X: np.where(X[:, 0] > 0.9, np.nan, 1), [(0, 1)], "NaN or infinite value at"),
        (np.sum, [(0, 1)], "must return a value or a row"),
        (np.sum, None, "inputs must be given"),
    ],
)
def test_errors_name_the_cause(function, inputs, message):
    with pytest.raises(ValueError, match=message):
        vl.monte_carlo(function, inputs)
