import io
import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import BarycentricInterpolator

import varilens as vl
from varilens._core import sparse_grid as kernels


def cube(inputs):
    return vl.Inputs([(0, 1)] * inputs)


def fitted(inputs, model, level=2, **options):
    grid = vl.Smolyak(inputs, level, **options)
    return grid.fit(grid.nodes, model(grid.nodes))


def wave(X):
    return np.cos(X @ np.arange(1, X.shape[1] + 1))


def clenshaw_curtis(level):
    return (1 - np.cos(np.pi * np.arange(2**level + 1) / 2**level)) / 2 if level else np.array([0.5])


def tensor_interpolant(levels, x):
    axes = [clenshaw_curtis(level) for level in levels]
    values = wave(np.array(list(itertools.product(*axes)))).reshape([len(axis) for axis in axes])
    for axis, coordinate in zip(axes, x, strict=True):
        values = BarycentricInterpolator(axis, values)(coordinate) if len(axis) > 1 else values[0]
    return values


def closure(corners):
    return sorted({index for top in corners for index in itertools.product(*(range(t + 1) for t in top))})


@pytest.mark.parametrize(("level", "count"), [(0, 1), (1, 33), (2, 545), (3, 6049)])
def test_node_counts_in_sixteen_dimensions(level, count):
    nodes = vl.Smolyak(cube(16), level).nodes
    assert len(nodes) == len(np.unique(nodes, axis=0)) == count
    np.testing.assert_allclose(np.unique(nodes), clenshaw_curtis(level), atol=1e-15)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=3))
def test_any_downward_closed_set_gives_the_combination_formula(corners):
    indices = closure(corners)
    x = np.array([0.23, 0.91, 0.58])
    expected = 0
    for index in indices:
        steps = itertools.product((0, 1), repeat=3)
        if sign := sum((-1) ** sum(step) for step in steps if tuple(np.add(index, step)) in indices):
            expected += sign * tensor_interpolant(index, x)
    assert fitted(cube(3), wave, indices=indices).predict([x])[0] == pytest.approx(expected, abs=1e-12)


def test_weights_give_the_set_that_they_describe():
    indices = [index for index in closure([(4, 4, 4)]) if np.dot(index, [1, 1.5, 4]) <= 4]
    expected = vl.Smolyak(cube(3), indices=indices).nodes
    np.testing.assert_array_equal(vl.Smolyak(cube(3), 4, weights=[2, 3, 8]).nodes, expected)
    np.testing.assert_array_equal(vl.Smolyak(cube(3), 4, weights={"x3": 4, "x2": 1.5}).nodes, expected)
    for options in [
        {"weights": pd.Series({"x3": 8, "x1": 2, "x2": 3})},
        {"weights": pd.Series([2, 3, 8])},
        {"indices": set(indices)},
        {"indices": pd.DataFrame(indices, columns=["x1", "x2", "x3"])[["x3", "x1", "x2"]]},
    ]:
        np.testing.assert_array_equal(vl.Smolyak(cube(3), 4, **options).nodes, expected)


def test_new_arguments_give_a_new_grid_and_leave_the_fit():
    grid = fitted(cube(2), wave, 1)
    assert len(grid.set_params(level=2).nodes) == 13
    grid.inputs = cube(3)
    assert grid.nodes.shape == (25, 3)
    assert grid.predict([[0.5, 1]]) == pytest.approx(wave(np.array([[0.5, 1]])))
    assert grid.refine(4).nodes.shape[1] == 2


def test_indices_warn_of_a_grid_that_is_too_coarse():
    ishigami = vl.models.ishigami()
    assert "last level still adds" in str(fitted(ishigami.inputs, ishigami, 3).sobol())
    assert fitted(ishigami.inputs, ishigami, 6).sobol().warnings == []
    assert "never varies x2" in fitted(cube(2), wave, 4, weights=[1, 5]).sobol().warnings[0]
    assert fitted(vl.Inputs([stats.bernoulli(0.5)] * 2), wave).sobol().warnings == []
    assert "over 10%" in fitted(cube(1), lambda X: X**2 + X, 1).sobol().warnings[0]
    assert fitted(cube(1), lambda X: X**2 + X, 2).sobol().warnings == []


@pytest.mark.parametrize("outputs", [1, 5, 7, 13, 600])
@pytest.mark.parametrize("points", [0, 1, 3, 37, 70])
def test_exact_on_polynomials_with_their_gradients(outputs, points):
    c = np.random.default_rng(0).normal(size=(3, outputs))
    inputs = vl.Inputs([(-1, 2), (3, 4), (0, 1), (-5, 5)])

    def model(X):
        a, b, u, v = X.T
        return np.column_stack([a**8, a * b**2 * v**2, u**4 * v]) @ c

    grid = fitted(inputs, model, 3, threads=2)
    X = inputs.sample(70, random_state=1)[:points]
    np.testing.assert_allclose(grid.predict(X), model(X), atol=1e-10)
    slopes = np.stack([model(X + 1e-30j * step).imag * 1e30 for step in np.eye(4)], axis=-1)
    np.testing.assert_allclose(grid.gradient(X), slopes, atol=1e-9)


@pytest.mark.parametrize(("rule", "level"), [("auto", 12), ("leja", 100)])
def test_high_levels_stay_accurate(rule, level):
    grid = fitted(cube(1), lambda X: np.cos(30 * X[:, 0]), level, rule=rule)
    x = np.linspace(0, 1, 501)
    np.testing.assert_allclose(grid.predict(x[:, None]), np.cos(30 * x), atol=1e-11)
    assert grid.mean() == pytest.approx(math.sin(30) / 30, abs=1e-12)


@pytest.mark.parametrize(
    "law",
    [
        stats.uniform(1e9, 1e8),
        stats.norm(10, 2),
        stats.expon(),
        stats.gamma(0.5),
        stats.lognorm(0.5),
        stats.t(30),
        stats.beta(2, 5),
        stats.triang(0.3),
        stats.truncnorm(-1, 1e6),
        stats.poisson(4),
        stats.randint(1, 4),
    ],
    ids=lambda law: law.dist.name,
)
def test_moments_under_any_distribution(law):
    inputs = vl.Inputs([law, (1, 2)])
    grid = fitted(inputs, lambda X: X[:, 0] ** 2 * X[:, 1])
    points = law.ppf([1e-15, 1 - 1e-15])
    second, fourth = (law.expect(lambda x, n=n: x**n, lb=points[0], ub=points[1]) for n in (2, 4))
    assert grid.mean() == pytest.approx(1.5 * second, rel=1e-6)
    assert grid.variance() == pytest.approx(7 / 3 * fourth - (1.5 * second) ** 2, rel=1e-5)


def test_leja_nodes_are_nested_and_converge():
    inputs = vl.Inputs([stats.norm(), stats.norm()])
    assert len(vl.Smolyak(inputs, 3).missing(vl.Smolyak(inputs, 4).nodes)) == 0
    grid = fitted(inputs, lambda X: np.exp(X.sum(axis=1) / 2), 7)
    assert grid.variance() == pytest.approx(math.e - math.exp(0.5), rel=1e-7)


@pytest.mark.parametrize("law", [stats.cauchy(), stats.t(3), stats.t(4), stats.pareto(3.5)])
def test_refuses_a_distribution_without_the_moments(law):
    with pytest.raises(ValueError, match=r"input 'load'.*moment"):
        vl.Smolyak(vl.Inputs({"load": law}), 1)
    with pytest.raises(ValueError, match=r"input 'load'.*moment"):
        vl.Smolyak(vl.Inputs({"x": (0, 1), "load": law}), 0).adapt(wave, 20)


def test_categories_are_all_run():
    inputs = vl.Inputs({"alloy": ["a", "b", "c", "d"], "x": (0, 1)})
    strength = np.array([3.0, -1, 8, 2])
    grid = fitted(inputs, lambda X: strength[X[:, 0].astype(int)] * X[:, 1])
    np.testing.assert_allclose(grid.predict(pd.DataFrame({"x": [0.3], "alloy": ["c"]})), [2.4])
    assert grid.mean() == pytest.approx(1.5)


def test_sobol_indices_of_a_polynomial():
    inputs = vl.Inputs({name: stats.norm() for name in "abc"}, groups={"ac": ["a", "c"]})

    def model(X):
        a, b, c = X.T
        return pd.DataFrame({"y": a + 2 * a * c + 3 * a * b * c, "flat": 7.0})

    result = fitted(inputs, model, 3).sobol()
    y = result.output("y")
    assert y.variance == pytest.approx(14)
    for actual, expected in [
        (y.first_order, [1, 0, 0]),
        (y.total_order, [14, 9, 13]),
        (y.shapley, [6, 3, 5]),
        (y.second_order, [[0, 0, 4], [0, 0, 0], [4, 0, 0]]),
        (y.groups.first_order, [5, 0]),
        (y.groups.second_order, [[0, 9], [9, 0]]),
    ]:
        np.testing.assert_allclose(14 * actual, expected, atol=1e-12)
    assert result.constant.tolist() == [False, True]


def test_a_single_node_is_a_constant():
    assert fitted(cube(2), wave, 0).sobol().constant


@pytest.mark.parametrize("digits", [None, "%.6g"])
def test_takes_shuffled_rows_from_a_csv_file(digits):
    inputs = vl.Inputs({"E": (1e9, 3e9), "t": (1e-6, 2e-6), "load": stats.norm(10, 2)})
    grid = fitted(inputs, lambda X: X.prod(axis=1), 4)
    table = inputs.to_frame(grid.nodes).assign(y=grid.nodes.prod(axis=1)).sample(frac=1, random_state=0)
    text = table[["y", "load", "E", "t"]].to_csv(float_format=digits)
    table = pd.read_csv(io.StringIO(text))
    X = inputs.sample(9, random_state=0)
    np.testing.assert_allclose(
        vl.Smolyak(inputs, 4).fit(table, table.y).predict(X), X.prod(axis=1), rtol=1e-4
    )


def test_takes_its_own_nodes_from_a_finer_grid():
    X = vl.Smolyak(cube(2), 9).nodes[::-1]
    coarse = vl.Smolyak(cube(2), 3).fit(X, wave(X))
    np.testing.assert_allclose(coarse.surpluses_, fitted(cube(2), wave, 3).surpluses_, atol=1e-15)


def test_names_missing_and_contradictory_runs():
    grid = vl.Smolyak(cube(2), 1)
    X = grid.nodes
    with pytest.raises(ValueError, match=r"missing 1 of the grid's 5 nodes.*nodes\[4\] \(x1=0.5, x2=1\)"):
        grid.fit(X[:4], np.ones(4))
    np.testing.assert_array_equal(grid.missing(X[:4]), X[4:])
    with pytest.raises(ValueError, match="missing 5"):
        grid.fit(X + 0.01, np.ones(5))
    with pytest.raises(ValueError, match="rows 2 and 5 are the same node"):
        grid.fit(X[[0, 1, 2, 3, 4, 2]], np.arange(6))


def test_adapting_finds_hidden_inputs_and_runs_no_node_twice():
    ishigami, seen = vl.models.ishigami(), []

    def model(X):
        seen.extend(map(tuple, X))
        return ishigami(X)

    grid = vl.Smolyak(ishigami.inputs, 1).adapt(model, 100).adapt(model, 600)
    assert len(seen) == len(set(seen)) == len(grid.nodes) <= 600
    np.testing.assert_allclose(grid.sobol().total_order, ishigami.total_order, atol=1e-6)


def test_adapting_beats_the_total_level_grid():
    def model(X):
        return np.exp(X @ 3.0 ** -np.arange(-1, 15))

    X = cube(16).sample(500, random_state=0)
    grids = fitted(cube(16), model), vl.Smolyak(cube(16), 0).adapt(model, 545)
    plain, adapted = (np.std(grid.predict(X) - model(X)) for grid in grids)
    assert adapted < plain / 100


def test_adapting_goes_past_levels_that_symmetry_makes_zero():
    def model(X):
        return np.sin(3 * X @ 0.6 ** np.arange(1, 6))

    inputs = vl.Inputs([(-1, 1)] * 5)
    X = inputs.sample(500, random_state=0)
    grid = vl.Smolyak(inputs, 1, rule="leja").adapt(model, 1500)
    assert np.std(grid.predict(X) - model(X)) < 1e-3


def test_a_failing_model_keeps_the_finished_rounds():
    batches = []

    def model(X):
        if len(batches) == 3:
            raise RuntimeError
        batches.append(X)
        return pd.Series(wave(X), name="y")

    grid = vl.Smolyak(cube(3), 1)
    with pytest.raises(RuntimeError):
        grid.adapt(model, 1000)
    X = np.concatenate(batches)
    np.testing.assert_allclose(grid.predict(X), wave(X), atol=1e-13)
    assert (len(grid.nodes), grid.output_names_) == (len(X), ["y"])


def test_adapting_takes_one_output_in_either_shape():
    grid = fitted(cube(2), wave, 1).adapt(lambda X: wave(X)[:, None], 30)
    np.testing.assert_allclose(grid.predict(grid.nodes), wave(grid.nodes), atol=1e-13)
    with pytest.raises(ValueError, match="2 outputs a run, but 1 before"):
        grid.adapt(lambda X: X, 60)


def test_adapting_stops_when_every_value_has_been_run():
    grid = vl.Smolyak(vl.Inputs([stats.randint(0, 4)] * 2), 0).adapt(wave, 100)
    assert len(grid.nodes) == 16


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (1000, {"level": 2}, "has 2,002,001 nodes"),
        (1, {"level": 40}, "has 1,099,511,627,777 nodes"),
        (1000, {"level": 100}, r"has more than \d\.\d\de\+\d+ nodes"),
        (50, {"level": 30, "weights": np.sqrt(np.arange(2, 52))}, r"has more than [\d,]+ nodes"),
        (2, {"level": 13}, "8,193 nodes"),
        (2, {"level": -1}, "level must be"),
        (2, {"weights": [1, 0]}, "positive"),
        (2, {"rule": "gauss"}, "rule must be"),
        (2, {"indices": [[0, 0], [0, 2]]}, r"have \[0, 2\] and not \[0, 1\]"),
        (2, {"indices": [[0, 0.5]]}, "whole numbers"),
    ],
)
def test_refuses_bad_grids(inputs, options, message):
    with pytest.raises(ValueError, match=message):
        vl.Smolyak(cube(inputs), **options)


def test_pickles_and_does_not_depend_on_threads():
    grid = fitted(cube(5), wave, 3, threads=1)
    X = cube(5).sample(20_003, random_state=0)
    copy = pickle.loads(pickle.dumps(grid)).set_params(threads=2)
    np.testing.assert_array_equal(copy.predict(X), grid.predict(X))


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 6)), max_size=6))
def test_kernels_survive_any_tree(members):
    depths, factors = np.array([(0, 0), *members]).T
    basis = kernels.Basis([0, 3, 6], depths, factors, [0, 1, 2, 0, 1, 2], np.ones(6))
    values, X = np.ones((len(depths), 2)), np.ones((33, 2))
    for call, shape in [
        (lambda: basis.evaluate(values, X, 1), (33, 2)),
        (lambda: basis.differentiate(values, X, 1), (33, 4)),
        (lambda: basis.hierarchize(values), values.shape),
        (lambda: basis.orthonormalize(np.ones(6), values, values[:, 0])[0], values.shape),
        (lambda: basis.sum_by_group([1, 0], 2, values, True)[3], (4, 2)),
        (lambda: basis.sum_over_factors(np.ones(6)), (len(values),)),
        (lambda: basis.refined_indices([0, 1, 1, 2, 0, 1], values[:, 0], [1, 0], 5)[:2], (2,)),
        (lambda: basis.locate([1, 1], X)[0], (33,)),
    ]:
        try:
            assert call().shape == shape
        except ValueError as error:
            assert "grid" in str(error)
