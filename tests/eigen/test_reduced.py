import itertools
import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import scipy.stats

import varilens as vl


def lapack(problem, X, k):
    return np.array([scipy.linalg.eigvalsh(*(A.toarray() for A in problem.matrices(x)))[:k] for x in X])


def corners_and_samples(inputs):
    corners = list(itertools.product(*(marginal.support for marginal in inputs.marginals)))
    return np.concatenate([corners, inputs.sample(20, random_state=5)])


@pytest.fixture(scope="module")
def board():
    return vl.models.checkerboard(nodes=13, blocks=2)


@pytest.mark.parametrize("rtol", [1e-2, 1e-4, 1e-7])
def test_holds_rtol_at_corners_and_crossings(board, rtol):
    reduced = board.reduce(board.inputs, k=6, rtol=rtol)
    X = np.concatenate([corners_and_samples(board.inputs), np.full((1, 4), 0.5)])
    errors = np.abs(reduced.predict(X) / lapack(board, X, 6) - 1)
    assert errors.max() <= rtol
    assert reduced.size_ < board.size / 2
    assert reduced.solves_ <= 300
    estimates = reduced.error_estimate(X)
    assert (estimates + 0.03 * rtol >= errors).all()
    assert (estimates <= 2 * errors + 0.03 * rtol).all()


def test_holds_rtol_at_every_corner_of_a_larger_box():
    problem = vl.models.checkerboard(nodes=16, blocks=3)
    X = corners_and_samples(problem.inputs)
    predicted = problem.reduce(problem.inputs, k=4, rtol=1e-3).predict(X)
    np.testing.assert_allclose(predicted, problem.eigenvalues(X, k=4), rtol=1e-3)


def test_zero_modes_and_an_uncertain_mass(chain):
    left = 1.0 * (np.arange(120) < 50)
    K = [None, chain(left[1:]), chain(1 - left[1:]), None]
    problem = vl.Eigenproblem(K, [sp.eye_array(120), None, None, sp.diags_array(left)])
    inputs = vl.Inputs({"a": (1e9, 5e9), "b": (1e6, 1e8), "m": (-0.5, 3)})
    X = corners_and_samples(inputs)
    predicted = problem.reduce(inputs, k=4, rtol=1e-5).predict(X)
    assert (predicted[:, 0] == 0).all()
    np.testing.assert_allclose(predicted[:, 1:], lapack(problem, X, 4)[:, 1:], rtol=1e-5)


def test_negative_eigenvalues_and_an_unbounded_input(chain):
    problem = vl.Eigenproblem(
        [chain(np.ones(99)) - 5 * sp.eye_array(100), sp.diags_array(np.linspace(0, 1, 100))]
    )
    inputs = vl.Inputs({"tilt": scipy.stats.norm(0, 0.05)})
    X = inputs.sample(50, random_state=1)
    np.testing.assert_allclose(problem.reduce(inputs, 3, 1e-6).predict(X), lapack(problem, X, 3), rtol=1e-6)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_fewer_modes_than_the_body_has_zero_modes(k):
    body = vl.models.elasticity(
        vl.models.checkerboard(nodes=7).mesh, young=(1e11, 2e11), density=(1, 2), poisson=0.3, plane="stress"
    )
    reduced = body.reduce(body.inputs, k)
    X = corners_and_samples(body.inputs)
    assert not reduced.predict(X).any()
    assert not reduced.error_estimate(X).any()


def test_a_support_from_absent_to_rigid(chain):
    left = 1.0 * (np.arange(59) < 25)
    support = sp.diags_array(1.0 * (np.arange(60) == 0))
    problem = vl.Eigenproblem([1e-2 * sp.eye_array(60), chain(left), chain(1 - left), support])
    inputs = vl.Inputs({"a": (1, 2), "b": (1, 2), "support": (0, 1e12)})
    X = corners_and_samples(inputs)
    predicted = problem.reduce(inputs, 3, 1e-4).predict(X)
    np.testing.assert_allclose(predicted, problem.eigenvalues(X, 3), rtol=1e-4)


def test_finds_a_mode_that_is_lowest_only_where_its_part_alone_is_soft(chain):
    parts = 24
    blade = chain(np.ones(6))[1:, 1:]
    problem = vl.Eigenproblem([None, *(sp.kron(np.diag(row), blade) for row in np.eye(parts))])
    lows = 1 + np.arange(parts) / 30
    inputs = vl.Inputs({f"blade{part}": (low, 2) for part, low in enumerate(lows)})
    X = np.where(np.eye(parts, dtype=bool), lows, 2)
    expected = lows * np.linalg.eigvalsh(blade.toarray())[0]
    np.testing.assert_allclose(problem.reduce(inputs, k=1).predict(X)[:, 0], expected, rtol=1e-4)


def test_negative_materials_are_refused(board):
    membrane = vl.models.diffusion(board.mesh, conductivity="c", reaction="r")
    with pytest.raises(ValueError, match="'c' must not be negative, but its range reaches -1"):
        membrane.reduce(vl.Inputs({"r": (-3, 1), "c": (-1, 2)}))


def test_a_problem_too_small_to_reduce():
    problem = vl.Eigenproblem([np.diag([1.0, 2]), [[0, 1], [1, 0]]])
    X = np.linspace(0, 1, 5)[:, None]
    np.testing.assert_allclose(
        problem.reduce(vl.Inputs({"y": (0, 1)}), k=2).predict(X), lapack(problem, X, 2)
    )


def test_inputs_are_matched_by_name_and_keep_their_order(board):
    inputs = vl.Inputs({"y2": (0, 1), "y0": (0, 3), "y3": (0, 1), "y1": (0, 0.1)})
    X = inputs.sample(10, random_state=0)
    reduced = board.reduce(inputs, k=3)
    np.testing.assert_allclose(reduced.predict(X), board.eigenvalues(inputs.to_frame(X), k=3), rtol=1e-4)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(reduced)).predict(X), reduced.predict(X))


def test_says_so_when_rtol_is_out_of_reach():
    problem = vl.models.checkerboard(nodes=16, blocks=3)
    with pytest.warns(RuntimeWarning, match="does not safely reach rtol=1e-08"):
        reduced = problem.reduce(problem.inputs, k=3, rtol=1e-8, max_solves=9)
    assert reduced.error_ > 1e-8
    assert reduced.solves_ <= 9


def test_bad_arguments(board):
    with pytest.raises(ValueError, match="rtol must be at least"):
        board.reduce(board.inputs, rtol=0)
    with pytest.raises(ValueError, match="1 inputs, but the problem has 4"):
        board.reduce(vl.Inputs({"y0": (0, 1)}))
    with pytest.raises(ValueError, match=r"at \{'m': -2.0\}, the mass matrix"):
        vl.Eigenproblem(np.eye(2), [np.eye(2), np.eye(2)]).reduce(vl.Inputs({"m": (-2, 9)}), k=1)
