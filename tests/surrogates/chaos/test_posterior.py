"""The posterior against a dense solve."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

import varilens as vl
from varilens.surrogates.chaos.basis import Basis
from varilens.surrogates.chaos.posterior import Posterior, Runs
from varilens.surrogates.chaos.search import Search


def test_an_earlier_posterior_changes_nothing():
    inputs = vl.Inputs([(0, 1)] * 4)
    X = inputs.sample(1200, random_state=0)
    runs = Runs(Basis.build(inputs, len(X)), X, np.abs(X @ [1, -2, 1, 0.5]))
    search = Search(runs.basis)
    search.run(runs, 7)
    model = replace(search.model, noise=0.1, variances=np.ones(len(search.model.terms)))
    design, target = model.design(runs)
    ridge = model.noise / np.concatenate([model.variances, model.product_variances, [100]])
    expected = np.linalg.solve(design @ design.T + np.diag(ridge), design @ target)
    earlier = Posterior(replace(model, terms=model.terms[:-20], variances=model.variances[:-20]), runs)
    assert_allclose(Posterior(model, runs, earlier).mean, expected, atol=1e-8)
