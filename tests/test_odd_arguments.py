"""Every public call that takes arrays, given them in odd layouts, and given nonsense."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import varilens as vl

# Small whole numbers, so that every type holds them exactly.
RANDOM = np.random.default_rng(0)
X = RANDOM.integers(1, 30, (40, 2)) * 1.0
Y = np.sort(X, axis=1) * [1, 2]
INPUTS = vl.Inputs({"a": (0, 30), "b": (0, 30)})
K = np.diag([4.0, 5, 6, 7]) - np.eye(4, k=1) - np.eye(4, k=-1)
POINTS = np.array([[0.0, 0], [2, 0], [2, 2], [0, 2], [1, 1]])
CELLS = np.array([[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]])
MESH = vl.Mesh(POINTS, CELLS)
PER_CELL = np.arange(1.0, 5)
PROBLEM = vl.Eigenproblem([K, np.diag([1.0, 0, 0, 0]), np.eye(4)])
GRID = vl.Smolyak(INPUTS, level=1)

SURROGATES = {
    "ELM": lambda: vl.ELM(INPUTS, neurons=8, sparsity=0.5, alpha=1e-3).fit(X, Y),
    "ReLUNetwork": lambda: vl.ReLUNetwork(5, 2, random_state=0).fit(X, Y),
    "Smolyak": lambda: vl.Smolyak(INPUTS, level=1).fit(GRID.nodes, Y[:5]),
    "SpectrumSurrogate": lambda: vl.SpectrumSurrogate().fit(X, Y),
    "BayesianChaos": lambda: vl.analyze(X, Y).surrogate,
    "ReducedBasis": lambda: PROBLEM.reduce(INPUTS, k=2),
}


@cache
def fitted(name):
    return SURROGATES[name]()


def elm(X, Y, neurons, sparsity, alpha, threads):
    return vl.ELM(None, neurons, sparsity, alpha, threads=threads).fit(X, Y).sobol().total_order


def network(X, Y, hidden, epochs, seed):
    return vl.ReLUNetwork(hidden, epochs, random_state=seed).fit(X, Y).loss_curve_


# Each call, with arguments that are valid.
CALLS = {
    "Inputs": (
        lambda bounds, n, seed: vl.Inputs(bounds).sample(n, "lhs", seed),
        POINTS[:2] + np.arange(2) * 5,
        5,
        0,
    ),
    "Inputs.from_data": (lambda X: vl.Inputs.from_data(X).sample(3, random_state=0), X),
    "Inputs.encode": (INPUTS.encode, X),
    "analyze": (lambda X, y, seed: vl.analyze(X, y, None, seed).total_order, X[:20], Y[:20, 0], 0),
    "monte_carlo": (lambda n, seed: vl.monte_carlo(lambda X: X[:, 0], INPUTS, n, seed).total_order, 64, 0),
    "ELM": (elm, X, Y, 8, 0.5, 1e-3, 2),
    "ReLUNetwork": (network, X, Y, 5, 2, 0),
    "Smolyak": (lambda level, weights: vl.Smolyak(INPUTS, level, weights=weights).nodes, 2, PER_CELL[:2]),
    "Smolyak indices": (
        lambda indices: vl.Smolyak(INPUTS, indices=indices).nodes,
        np.array([[0, 0], [1, 0]]),
    ),
    "Smolyak.fit": (lambda X, Y: vl.Smolyak(INPUTS, 1).fit(X, Y).variance(), GRID.nodes.round(), Y[:5]),
    "Smolyak.gradient": (lambda X: fitted("Smolyak").gradient(X), X),
    "SpectrumSurrogate": (lambda X, Y: vl.SpectrumSurrogate().fit(X, Y).errors_, X[:20], X[:20, :1]),
    **{f"{name}.predict": (lambda X, name=name: fitted(name).predict(X), X) for name in SURROGATES},
    "error_estimate": (lambda X: fitted("ReducedBasis").error_estimate(X), X),
    "Eigenproblem": (lambda K, M, k: vl.Eigenproblem(K, M).eigenvalues(k=k), K, np.eye(4), 2),
    "eigenvalues": (lambda X, k, threads: PROBLEM.eigenvalues(X, k, threads=threads), X, 2, 2),
    "modes": (lambda X, k: PROBLEM.modes(X, k)[1], X, 2),
    "derivatives": (PROBLEM.derivatives, X, 2),
    "track": (lambda X, k, x: PROBLEM.track(X, k, reference=x).eigenvalues, X, 2, X[0]),
    "reduce": (lambda k, rtol, most: PROBLEM.reduce(INPUTS, k, rtol, max_solves=most).size_, 2, 1e-3, 9),
    "Mesh": (lambda points, cells: vl.fem.stiffness(vl.Mesh(points, cells)).toarray(), POINTS, CELLS),
    "mass": (lambda coefficient: vl.fem.mass(MESH, coefficient).toarray(), PER_CELL),
    "elasticity": (lambda E, nu: vl.fem.elasticity(MESH, E, nu, plane="stress").toarray(), PER_CELL, 0.3),
    "diffusion": (lambda c: vl.models.diffusion(MESH, conductivity=c).eigenvalues(k=2), PER_CELL),
    "checkerboard": (lambda nodes, blocks: vl.models.checkerboard(nodes, blocks).size, 5, 2),
    "ishigami": (vl.models.ishigami(), np.tile(X, 2)[:, :3]),
    "oscillator": (vl.models.oscillator(1e-4), np.ones((2, 16))),
}


def read_only(array):
    return np.broadcast_to(array, array.shape)


def unaligned(array):
    return np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = [
    np.asfortranarray,
    np.ma.masked_array,
    read_only,
    unaligned,
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    lambda array: array[::-1].copy()[::-1],
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: array.astype(np.float32 if array.dtype.kind == "f" else np.uint8),
    lambda array: array.astype(np.int16),
]

NONSENSE = st.one_of(
    st.sampled_from(
        [None, "text", b"", -1, 0, 1.5, np.nan, np.inf, 1j, 10**12, 10**30, [], {}, [[1], [2, 3]]]
    ),
    st.sampled_from([object(), sp.eye_array(2), np.empty((0, 2)), np.empty((2, 0))]),
    arrays.arrays(
        arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
    ),
)


@pytest.fixture(autouse=True)
def _allow_verdicts():
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


@pytest.mark.parametrize("name", CALLS)
def test_layout_and_type_do_not_matter(name):
    call, *arguments = CALLS[name]
    expected = call(*arguments)

    def answer(layout):
        return call(*(layout(each) if isinstance(each, np.ndarray) else each for each in arguments))

    for layout in LAYOUTS:
        np.testing.assert_allclose(answer(layout), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", CALLS)
def test_calls_from_several_threads_agree(name):
    call, *arguments = CALLS[name]
    expected = call(*arguments)
    with ThreadPoolExecutor(3) as pool:
        for answer in pool.map(lambda _: call(*arguments), range(3)):
            np.testing.assert_allclose(answer, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=25)
@given(st.data())
def test_nonsense_gets_an_answer_or_a_value_error(name, data):
    call, *arguments = CALLS[name]
    place = data.draw(st.integers(0, len(arguments) - 1))
    valid = np.asarray(arguments[place])
    same_shape = arrays.arrays(valid.dtype, valid.shape) if valid.ndim else st.nothing()
    arguments[place] = data.draw(NONSENSE | same_shape)
    try:
        assert call(*arguments) is not None
    except ValueError as error:
        assert str(error)
