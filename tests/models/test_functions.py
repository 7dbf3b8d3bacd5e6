import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import varilens as vl

MODELS = {
    "ishigami": vl.models.ishigami(a=5, b=0.2),
    "g_function": vl.models.g_function([0, 1, 9]),
    "borehole": vl.models.borehole(),
    "f_delta": vl.models.f_delta(0.5, dimension=6),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_indices_agree_with_monte_carlo(model):
    estimate = stats.sobol_indices(
        func=lambda u: model(model.inputs.from_unit(u.T)),
        n=2**14,
        dists=[stats.uniform()] * len(model.inputs),
        rng=0,
    )
    np.testing.assert_allclose(model.first_order, estimate.first_order, atol=3e-3)
    np.testing.assert_allclose(model.total_order, estimate.total_order, atol=3e-3)


@pytest.mark.parametrize(
    ("delta", "first", "total"),
    [
        (1e-8, 0.06666666666649287, 0.06666666666687004),
        (1e-3, 0.06564142660676613, 0.06786647629857542),
        (1e8, 0.05105062841924473, 0.08494167740252298),
    ],
)
def test_f_delta_has_the_reference_indices(delta, first, total):
    model = vl.models.f_delta(delta)
    np.testing.assert_allclose([model.first_order[0], model.total_order[0]], [first, total], rtol=1e-13)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_pickled_model_takes_one_row_or_a_frame(model):
    X = model.inputs.sample(3, random_state=0)
    copy = pickle.loads(pickle.dumps(model))
    assert copy(X[1]) == pytest.approx(model(X)[1])
    np.testing.assert_array_equal(copy(model.inputs.to_frame(X).iloc[:, ::-1]), model(X))


def test_one_row_with_names_is_read_by_name():
    model, row = vl.models.ishigami(), {"x3": 2.0, "x1": 0.5, "x2": 1.0}
    assert model(row) == model(pd.Series(row)) == model(pd.Series([0.5, 1, 2])) == model([0.5, 1, 2])


@pytest.mark.parametrize("value", ["seven", np.nan, 1e300])
@pytest.mark.parametrize("name", ["ishigami", "f_delta", "oscillator"])
def test_a_bad_coefficient_is_named(name, value):
    with pytest.raises(ValueError, match="must be a number from"):
        getattr(vl.models, name)(value)
