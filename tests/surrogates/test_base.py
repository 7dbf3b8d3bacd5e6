import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import check_estimator

import varilens as vl
from varilens.surrogates import Surrogate


class Plane(Surrogate):
    def __init__(self, inputs=None, broken=False, threads=None):
        self.inputs = inputs
        self.broken = broken
        self.threads = threads

    def _fit(self, X, Y):
        self.slopes_ = np.linalg.lstsq(np.c_[X, np.ones(len(X))], Y)[0]
        if self.broken:
            raise KeyboardInterrupt

    def _predict(self, X, threads):
        return X @ self.slopes_[:-1] + self.slopes_[-1]


@pytest.fixture
def runs():
    X = pd.DataFrame(np.random.default_rng(0).random((20, 3)), columns=["a", "b", "c"])
    return X, pd.DataFrame({"u": X.a - 2 * X.c, "v": X.b**2})


@pytest.mark.filterwarnings("ignore:Estimator Plane does not inherit")
def test_passes_the_estimator_checks():
    check_estimator(Plane(), on_skip=None)


def test_records_names_and_ranges(runs):
    X, Y = runs
    plane = Plane().fit(X, Y)
    assert (plane.input_names_, plane.output_names_) == (["a", "b", "c"], ["u", "v"])
    np.testing.assert_array_equal(plane.input_range_, [X.min(), X.max()])
    assert Plane().fit(X.to_numpy(), Y.u).input_names_ is None
    assert Plane().fit(X, Y.u).output_names_ == ["u"]


def test_matches_columns_by_name(runs):
    X, Y = runs
    plane = Plane().fit(X, Y.u)
    np.testing.assert_allclose(plane.predict(X[["c", "a", "b"]].assign(note="text")), Y.u)
    with pytest.raises(ValueError, match="no column 'b'"):
        plane.predict(X[["a", "c"]])
    with pytest.raises(ValueError, match="more than one column is named 'a'"):
        plane.predict(X[["a", "a", "b", "c"]])


@pytest.mark.parametrize("rows", [0, 1, 20])
def test_predictions_have_the_shape_of_y(runs, rows):
    X, Y = runs
    points = X.to_numpy()[:rows]
    assert Plane().fit(X, Y.u).predict(points).shape == (rows,)
    assert Plane().fit(X, Y[["u"]]).predict(points).shape == (rows, 1)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_names_the_row_that_is_not_finite(runs, bad):
    X, Y = runs
    plane = Plane().fit(X, Y)
    with pytest.raises(ValueError, match="row 1"):
        plane.predict(np.array([[0, 0, 0], [0, bad, 0]]))
    Y.loc[7, "v"] = bad
    with pytest.raises(ValueError, match=r"Y has .* row 7"):
        plane.fit(X, Y)


def test_an_interrupted_fit_keeps_the_last_one(runs):
    X, Y = runs
    plane = Plane().fit(X, Y.u)
    with pytest.raises(KeyboardInterrupt):
        plane.set_params(broken=True).fit(X[["a"]], Y)
    np.testing.assert_allclose(plane.predict(X), Y.u)


def test_score_is_r_squared_with_outputs_matched_by_name(runs):
    X, Y = runs
    plane = Plane().fit(X, Y)
    assert plane.score(X, Y[["v", "u"]]) == pytest.approx(r2_score(Y, plane.predict(X)))


def test_score_keeps_its_digits_under_an_offset_and_for_a_constant(runs):
    X, Y = runs
    Y = Y.assign(v=Y.v + 1e9, w=0.1)
    plane = Plane().fit(X, Y + 0.01)
    expected = (*r2_score(Y[["u", "v"]], plane.predict(X)[:, :2], multioutput="raw_values"), 0)
    assert plane.score(X, Y) == pytest.approx(np.mean(expected))
    with pytest.raises(ValueError, match="cannot score"):
        plane.score(X, Y.to_numpy()[:, :2])


def test_repr_shows_what_differs_from_the_defaults():
    assert repr(Plane(threads=2)) == "Plane(threads=2)"


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("marginal", [(0, 1), stats.lognorm(0.2)])
def test_kernels_name_the_first_row_that_is_not_finite(bad, marginal):
    inputs = vl.Inputs([marginal] * 11)
    grid = vl.Smolyak(inputs, level=1, threads=2)
    surrogates = grid, vl.ELM(inputs, 5, 0.5, threads=2), vl.ReLUNetwork(3, 1, threads=2)
    for surrogate in surrogates:
        surrogate.fit(grid.nodes, grid.nodes[:, 0])
        for rows, row, column in (1, 0, 3), (65, 64, 0), (40, 39, 10), (50_000, 30_000, 2):
            X = np.ones((rows, 11))
            X[row, column] = X[-1, column] = bad
            with pytest.raises(ValueError, match=f"NaN or infinite value in row {row}$"):
                surrogate.predict(X)
