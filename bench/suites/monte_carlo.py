"""monte_carlo beside SALib and SciPy, from the design to the intervals, on the same number of model runs.

The model is plain NumPy and its time counts on both sides. The peers' intervals come from 100 bootstrap
resamples, which is SALib's default and a tenth of SciPy's. At the larger sizes SciPy is spared them.
"""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from SALib.analyze import sobol as salib_analysis
from SALib.sample import sobol as salib_sampling
from scipy import stats

import varilens as vl
from harness import Comparison

RESAMPLES = 100


def product(X):
    """Cheap, so that the methods' own work shows."""
    return X @ 0.8 ** np.arange(X.shape[1]) + X[:, 0] * X[:, 1]


def with_salib(inputs, n):
    problem = {"num_vars": inputs, "names": list(map(str, range(inputs))), "bounds": [[0, 1]] * inputs}
    y = product(salib_sampling.sample(problem, n, calc_second_order=False, seed=1))
    return salib_analysis.analyze(problem, y, calc_second_order=False, num_resamples=RESAMPLES, seed=1)["ST"]


def with_scipy(inputs, n, intervals=True):
    found = stats.sobol_indices(func=lambda x: product(x.T), n=n, dists=[stats.uniform()] * inputs, rng=1)
    if intervals:
        found.bootstrap(n_resamples=RESAMPLES)
    return found.total_order


def comparisons(threads):
    salib, scipy = ("SALib", with_salib), ("scipy.stats.sobol_indices", with_scipy)
    bare = "scipy.stats.sobol_indices, no intervals", partial(with_scipy, intervals=False)
    for inputs, n, (peer_name, peer) in [
        (3, 2**10, salib),
        (3, 2**10, scipy),
        (8, 2**14, salib),
        (8, 2**14, bare),
        (8, 2**17, bare),
    ]:
        yield Comparison(
            f"monte_carlo, {inputs} inputs, n = {n:,}",
            partial(vl.monte_carlo, product, [(0, 1)] * inputs, n),
            peer_name,
            partial(peer, inputs, n),
            lambda ours, theirs: assert_allclose(ours.total_order, theirs, atol=0.02),
        )
