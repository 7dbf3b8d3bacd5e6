import numpy as np
import pytest
import scipy.sparse as sp

import varilens as vl


@pytest.fixture(scope="session")
def chain():
    """The stiffness matrix of springs in a row, free at both ends."""

    def matrix(springs):
        stretch = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(len(springs), len(springs) + 1))
        return sp.csr_array(stretch.T @ sp.diags_array(np.asarray(springs, dtype=float)) @ stretch)

    return matrix


@pytest.fixture(scope="session")
def expect_spectrum():
    """Checks the first len(expected) modes of (K, M) as one solve, in a short sweep and in a full one.

    The sweeps scale K, and then M, so that the expected values carry over exactly.
    """

    def check(K, M, expected, floor=0.0):
        expected = np.asarray(expected, dtype=float)
        k = len(expected)
        values, vectors = vl.Eigenproblem(K, M).modes(k=k)
        np.testing.assert_allclose(values, expected, rtol=1e-10, atol=floor)
        np.testing.assert_allclose(vectors.T @ (M @ vectors), np.eye(k), atol=1e-8)
        factors = 2.0 ** np.arange(-5, 6)[:, None]
        for problem, scale in (
            (vl.Eigenproblem([None, K], M), factors),
            (vl.Eigenproblem([K, None], [None, M]), 1 / factors),
        ):
            for rows in (2, len(factors)):
                swept = problem.eigenvalues(factors[:rows], k) / scale[:rows]
                np.testing.assert_allclose(swept, np.tile(expected, (rows, 1)), rtol=1e-10, atol=floor)

    return check
