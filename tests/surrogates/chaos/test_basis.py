import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import varilens as vl
from varilens._core import chaos as kernels
from varilens.surrogates import BayesianChaos
from varilens.surrogates.chaos.basis import Basis
from varilens.surrogates.chaos.expansion import Expansion

DISTRIBUTIONS = [
    stats.uniform(2, 3),
    stats.norm(1e6, 1e-2),
    stats.lognorm(1),
    stats.loguniform(1e-11, 1e-7),
    stats.expon(-5),
    stats.weibull_min(0.8),
    stats.t(7),
]


@pytest.mark.parametrize("distribution", DISTRIBUTIONS, ids=lambda distribution: distribution.dist.name)
def test_functions_are_orthonormal_under_an_independent_rule(distribution):
    scores = np.linspace(-8, 8, 8001)
    x = np.where(
        scores < 0, distribution.ppf(stats.norm.cdf(scores)), distribution.isf(stats.norm.sf(scores))
    )
    values = Basis.build(vl.Inputs([distribution]), 100).values(x[:, None])
    assert len(values) == 21
    weights = stats.norm.pdf(scores) / stats.norm.pdf(scores).sum()
    assert_allclose(
        (values * weights) @ values.T, np.eye(21), atol=1e-3 if distribution.dist.name == "t" else 1e-4
    )


@pytest.mark.parametrize(
    "distribution", [*DISTRIBUTIONS, stats.poisson(4), stats.randint(0, 40)], ids=lambda d: d.dist.name
)
@pytest.mark.parametrize("count", [20, 500])
def test_functions_are_orthonormal_on_a_column(distribution, count):
    column = distribution.rvs((count, 1), random_state=0).astype(float)
    values = Basis.build(vl.Inputs.from_data(column), count).values(column)
    assert len(values) > 3
    assert_allclose(values @ values.T / count, np.eye(len(values)), atol=1e-6)


def test_the_least_of_a_logarithmic_column_stays_near_the_rest():
    rng = np.random.default_rng(0)
    for offset in (0, -1):
        column = np.sort(10 ** rng.uniform(-4, 0, 1000))[:, None] + offset
        coordinate = Basis.build(vl.Inputs.from_data(column), 1000).values(column)[1]
        assert np.diff(coordinate).max() < 0.05


def test_too_many_categories():
    with pytest.raises(ValueError, match="'x1': it has 201 categories"):
        Basis.build(vl.Inputs([[f"c{i}" for i in range(201)]]), 1000)


def test_the_surrogate_alone():
    X = np.random.default_rng(0).uniform(size=(80, 2))
    Y = np.column_stack([X[:, 0] * X[:, 1], np.full(80, 2.5)])
    surrogate = BayesianChaos().fit(X, Y)
    assert_allclose(surrogate.predict([[0.3, 0.5]]), [[0.15, 2.5]], atol=1e-5)
    assert surrogate.predict(np.zeros((0, 2))).shape == (0, 2)
    assert list(surrogate.sobol().constant) == [False, True]


def test_kernels_refuse_indices_out_of_range():
    basis, X = Basis.build(vl.Inputs([["a", "b"]]), 10), np.zeros((1, 1))
    for factor in (0, 2):
        with pytest.raises(ValueError, match="factor is out of range"):
            Expansion(np.array([[factor, 0, 0, 0, 0, 0]]), np.ones(1), np.zeros(2)).at(basis, X)
    with pytest.raises(ValueError, match="weights need a column"):
        kernels.symmetric_sums(np.ones((3, 5)), np.ones((2, 3)))
    with pytest.raises(ValueError, match="given values do not match"):
        kernels.basis_values((basis.maps, basis.offsets, basis.table), X, [np.ones((1, 2))], 1)
    with pytest.raises(ValueError, match="code is out of range"):
        basis.values(np.array([[np.nan]]))
    with pytest.raises(ValueError, match="offsets do not match"):
        kernels.basis_values((basis.maps, [1, 9], basis.table), X, [], 1)
