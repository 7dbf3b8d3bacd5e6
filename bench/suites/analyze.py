"""analyze, with its cross-validation and intervals, beside OpenTURNS's sparse chaos.

analyze chooses its own terms, for which OpenTURNS needs a search over degrees. Here OpenTURNS is spared
that search: it makes one fit, on the basis that ``_openturns.search`` would choose or a smaller one.
"""

from functools import partial

import numpy as np
from scipy import stats

import varilens as vl
from harness import Comparison
from suites import _openturns


def at_least_as_accurate(model, ours, theirs):
    truth = np.array([model.first_order, model.total_order])
    our_error = np.abs(np.array([ours.first_order, ours.total_order]) - truth).max()
    their_error = np.abs(theirs[0] - truth).max()
    assert our_error <= their_error < 0.05, (our_error, their_error)


def comparisons(threads):
    for name, model, runs, norm, terms in [
        ("borehole", vl.models.borehole(), 100, 1.0, 165),
        ("borehole", vl.models.borehole(), 500, 1.0, 1287),
        ("g-function", vl.models.g_function(), 500, 0.6, 1000),
        ("f_delta", vl.models.f_delta(1e-3), 3000, 1.0, 816),
    ]:
        X = model.inputs.sample(runs, random_state=0)
        y = model(X)
        distributions = [stats.uniform(each.low, each.high - each.low) for each in model.inputs.marginals]
        yield Comparison(
            f"analyze, {name}, {runs:,} runs x {len(model.inputs)} inputs",
            partial(vl.analyze, X, y, model.inputs, threads=threads),
            f"OpenTURNS LARS, one fit of {terms:,} terms",
            partial(_openturns.fit, X, y, distributions, norm, terms),
            partial(at_least_as_accurate, model),
        )
