"""Properties of random sparse pencils, against dense LAPACK."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import varilens as vl

EPS = np.finfo(float).eps


def random_symmetric(random, n, kind):
    edges = sp.random_array((n, n), density=min(1, random.uniform(0.5, 4) / n), rng=random)
    if kind == "whole numbers":  # these give exactly repeated eigenvalues and exactly zero pivots
        edges.data[:] = 1
    edges = edges + edges.T
    if kind == "indefinite":
        return edges + sp.diags_array(random.normal(size=n))
    laplacian = sp.diags_array(edges.sum(axis=1)) - edges
    return laplacian + sp.diags_array(random.uniform(0.1, 1, n)) if kind == "definite" else laplacian


@st.composite
def sweeps(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.sampled_from([1, 2, 5, 16, 45, 70, 130]))
    kind = draw(st.sampled_from(["definite", "singular", "indefinite", "whole numbers"]))
    parameters = draw(st.integers(1, 3))
    K = [random_symmetric(random, n, kind) for _ in range(parameters + 1)]
    M = [random_symmetric(random, n, "definite") for _ in range(parameters + 1)]
    M = draw(st.sampled_from([M, M[:1], [sp.eye_array(n)]]))
    spread = draw(
        st.sampled_from([1, 0.05])
    )  # samples that resemble the first get a shift amid their spectrum
    X = 1 + random.uniform(-spread, spread, (draw(st.sampled_from([1, 3, 10])), parameters))
    return K, M, X.round() if kind == "whole numbers" else X, draw(st.integers(1, min(n, 14)))


def dense_at(terms, x):
    return sum(weight * term.toarray() for weight, term in zip([1, *x], terms, strict=False))


@settings(max_examples=120)
@given(sweeps())
def test_eigenvalues_agree_with_lapack(sweep):
    K, M, X, k = sweep
    for x, values in zip(X, vl.Eigenproblem(K, M).eigenvalues(X, k), strict=True):
        expected = scipy.linalg.eigh(dense_at(K, x), dense_at(M, x), eigvals_only=True)
        np.testing.assert_allclose(
            values, expected[:k], rtol=1e-10, atol=64 * EPS * np.abs(expected).max() + 1e-15
        )


@given(sweeps())
def test_modes_are_mass_orthonormal_solutions(sweep):
    K, M, X, k = sweep
    for x, values, vectors in zip(X, *vl.Eigenproblem(K, M).modes(X, k), strict=True):
        stiffness, mass = dense_at(K, x), dense_at(M, x)
        np.testing.assert_allclose(vectors.T @ mass @ vectors, np.eye(k), atol=1e-8)
        residual = stiffness @ vectors - mass @ vectors * values
        assert np.abs(residual).max() <= 1e-8 * np.abs(stiffness).max() * np.abs(vectors).max() + 1e-14


@given(sweeps(), st.integers(0, 2**32))
def test_massless_unknowns_act_as_if_condensed(sweep, seed):
    K, _, X, k = sweep
    n = K[0].shape[0]
    random = np.random.default_rng(seed)
    K[0] = K[0] + sp.diags_array(random.uniform(0.1, 1, n))
    massive = random.permutation(n) < max(k, n // 2)
    masses = random.uniform(0.5, 2, n) * massive
    for x, values in zip(X, vl.Eigenproblem(K, sp.diags_array(masses)).eigenvalues(X, k), strict=True):
        A = dense_at(K, x)
        coupling = A[~massive][:, massive]
        condensed = A[massive][:, massive] - coupling.T @ np.linalg.solve(A[~massive][:, ~massive], coupling)
        expected = scipy.linalg.eigh(condensed, np.diag(masses[massive]), eigvals_only=True)
        np.testing.assert_allclose(values, expected[:k], rtol=1e-9, atol=1e-12 * np.abs(expected).max())
