"""The compiled search, against dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import varilens as vl
from varilens._core import chaos as kernels
from varilens.surrogates.chaos.basis import Basis
from varilens.surrogates.chaos.expansion import Expansion


def kinked_runs(count):
    inputs = vl.Inputs([(0, 1)] * 4)
    X = inputs.sample(count, random_state=0)
    basis, y = Basis.build(inputs, count), np.abs(X @ [1, -2, 1, 0.5]) * (1 + X[:, 3])
    return basis, basis.values(X), (y - y.mean()) / y.std()


def linearised(basis, terms, about, values, y):
    """The design, with a row for each unknown, and the target."""
    mains = np.zeros((basis.inputs, len(y)))
    for term, coefficient in zip(about.terms, about.coefficients, strict=True):
        mains[basis.owners[term[0]]] += (term[1] == 0) * coefficient * values[term[0]]

    def sums(factors):
        return np.array([np.poly(-column) for column in factors.T]).T

    slopes = np.array([about.betas[1:] @ sums(np.delete(mains, k, axis=0)) for k in range(basis.inputs)])
    rows = values[terms].prod(axis=1) * (1 + (terms[:, 1:2] == 0) * slopes[basis.owners[terms[:, 0]]])
    return np.vstack([rows, sums(mains)[2:], np.ones(len(y))]), y + np.sum(slopes * mains, axis=0)


@pytest.mark.parametrize(("count", "searched"), [(23, 23), (97, 48), (700, 500)])
def test_the_posterior_is_that_of_a_ridge_regression(count, searched):
    basis, values, y = kinked_runs(count)
    search, rows = kernels.Search(basis.owners, basis.degrees), np.arange(count)
    search.improve(values, y, rows[:searched], 7, 1, None)
    about = Expansion(*search.summary()[:4])
    search.conclude(1)
    search.add(values, y, rows[searched:], 1)
    search.solve(1)
    terms, coefficients, betas, mean, noise, uncertain_variance = search.summary()
    design, target = linearised(basis, terms, about, values, y)

    root = search.deviations(np.eye(len(design)))
    covariance, gram = root.T @ root, design @ design.T
    ridge = (noise * np.linalg.inv(root) @ np.linalg.inv(root).T - gram).diagonal()
    assert ridge.min() > 0
    inverse = np.linalg.inv(gram + np.diag(ridge))
    assert_allclose(covariance, noise * inverse, atol=1e-8 * covariance.max())
    solution = inverse @ design @ target
    assert_allclose([*coefficients, *betas[2:], mean], solution, atol=1e-8)
    assert uncertain_variance == pytest.approx(covariance.diagonal()[: len(terms)].sum())
    residuals, leverages = search.residuals(values, y, rows, 1)
    assert_allclose(residuals, target - solution @ design, atol=1e-8)
    assert_allclose(leverages, np.sum(design * (inverse @ design), axis=0), atol=1e-8)


def test_threads_change_no_digit():
    basis, values, y = kinked_runs(1200)
    found = []
    for threads in (1, 3):
        search = kernels.Search(basis.owners, basis.degrees)
        search.improve(values, y, np.arange(1200), 8, threads, None)
        found.append(search.summary()[1])
    assert len(found[0]) > 500  # enough for every step to be shared out
    assert_array_equal(*found)


def test_misuse_is_refused():
    basis, values, y = kinked_runs(30)
    with pytest.raises(ValueError, match="order of their inputs"):
        kernels.Search([1, 0, 1], [0, 1, 1])
    search = kernels.Search(basis.owners, basis.degrees)
    for call in (search.summary, lambda: search.solve(1), lambda: search.add(values, y, [0], 1)):
        with pytest.raises(ValueError, match="nothing has been fitted"):
            call()
    with pytest.raises(ValueError, match="run is out of range"):
        search.improve(values, y, [30], 1, 1, None)
    with pytest.raises(ValueError, match="do not match the basis"):
        search.improve(values[1:], y, [0], 1, 1, None)
    with pytest.raises(ValueError, match="not finite"):
        search.improve(values * np.nan, y, [0, 1], 1, 1, None)
