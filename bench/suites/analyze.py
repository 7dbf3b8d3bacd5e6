"""analyze, with its cross-validation and intervals, beside OpenTURNS's sparse chaos.

analyze chooses its own terms, for which OpenTURNS needs a search over degrees. In the rows marked "one
fit" OpenTURNS is spared that search, and is handed the basis that the search chooses at 500 runs.
"""

from functools import partial

import numpy as np
import openturns as ot
from scipy import stats

import varilens as vl
from harness import Comparison
from suites import _openturns

EXACT = 1e-6  # smaller errors in an index are all alike


def at_least_as_accurate(model, ours, theirs):
    truth = np.array([model.first_order, model.total_order])
    our_error = np.abs(np.array([ours.first_order, ours.total_order]) - truth).max()
    their_error = np.abs(theirs[0] - truth).max()
    assert our_error <= max(their_error, EXACT) < 0.05, (our_error, their_error)


def comparisons(threads):
    # About three times faster than its default, with the same answers on these problems.
    ot.ResourceMap.Set("LeastSquaresMetaModelSelection-DecompositionMethod", "Cholesky")
    search = "OpenTURNS LARS, degree search", _openturns.search
    one_fit = "OpenTURNS LARS, one fit", partial(_openturns.fit, norm=0.6, terms=185)
    for name, model, runs, (peer_name, peer) in [
        ("borehole", vl.models.borehole(), 100, search),
        ("Ishigami", vl.models.ishigami(), 500, search),
        ("oscillator", vl.models.oscillator(), 500, search),
        ("oscillator", vl.models.oscillator(), 500, one_fit),
        ("oscillator", vl.models.oscillator(), 3000, one_fit),
    ]:
        X = model.inputs.sample(runs, random_state=0)
        y = model(X)
        distributions = [stats.uniform(each.low, each.high - each.low) for each in model.inputs.marginals]
        yield Comparison(
            f"analyze, {name}, {runs:,} runs x {len(model.inputs)} inputs",
            partial(vl.analyze, X, y, model.inputs, threads=threads),
            peer_name,
            partial(peer, X, y, distributions),
            partial(at_least_as_accurate, model),
        )
