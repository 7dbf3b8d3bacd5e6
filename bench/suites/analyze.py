"""analyze, with its cross-validation and intervals, beside OpenTURNS's sparse chaos.

analyze chooses its own terms, for which OpenTURNS needs a search over degrees. In the rows marked "one
fit" OpenTURNS is spared that search, and is handed the basis that the search chooses at 500 runs. At
30,000 runs it is given a fifteenth of them, and of many outputs two; those times are per run and per output.
"""

from functools import partial

import numpy as np
import openturns as ot
from numpy.testing import assert_allclose
from scipy import stats

import varilens as vl
from harness import Comparison
from suites import _openturns

BASIS = {"norm": 0.6, "terms": 185}
EXACT = 1e-6  # smaller errors in an index are all alike


def at_least_as_accurate(model, ours, theirs):
    truth = np.array([model.first_order, model.total_order])
    our_error = np.abs(np.array([ours.first_order, ours.total_order]) - truth).max()
    their_error = np.abs(theirs[0] - truth).max()
    assert our_error <= max(their_error, EXACT) < 0.05, (our_error, their_error)


def distributions_of(model):
    return [stats.uniform(each.low, each.high - each.low) for each in model.inputs.marginals]


def runs_of(model, count, seed=0):
    X = model.inputs.sample(count, random_state=seed)
    return X, model(X)


def one_output(threads):
    search = "OpenTURNS LARS, degree search", _openturns.search
    one_fit = "OpenTURNS LARS, one fit", partial(_openturns.fit, **BASIS)
    for name, model, runs, peer_runs, (peer_name, peer) in [
        ("borehole", vl.models.borehole(), 100, None, search),
        ("Ishigami", vl.models.ishigami(), 500, None, search),
        ("oscillator", vl.models.oscillator(), 500, None, search),
        ("oscillator", vl.models.oscillator(), 500, None, one_fit),
        ("oscillator", vl.models.oscillator(), 3000, None, one_fit),
        ("oscillator", vl.models.oscillator(), 30_000, 2000, one_fit),
    ]:
        X, y = runs_of(model, runs)
        yield Comparison(
            f"analyze, {name}, {runs:,} runs x {len(model.inputs)} inputs" + ", per run" * bool(peer_runs),
            partial(vl.analyze, X, y, model.inputs, threads=threads),
            peer_name,
            partial(peer, X[:peer_runs], y[:peer_runs], distributions_of(model)),
            partial(at_least_as_accurate, model),
            runs if peer_runs else 1,
            peer_runs,
        )


def many_outputs(threads):
    model = vl.models.borehole()
    X, y = runs_of(model, 100)
    Y = y[:, None] ** np.linspace(1, 0.2, 50)

    def agree(ours, theirs):
        assert_allclose(ours.total_order[:2], [found[0][1] for found in theirs], atol=0.01)

    yield Comparison(
        "analyze, borehole, 100 runs x 50 outputs, per output",
        partial(vl.analyze, X, Y, model.inputs, threads=threads),
        "OpenTURNS LARS, degree search",
        lambda: [_openturns.search(X, y, distributions_of(model)) for y in Y.T[:2]],
        agree,
        50,
        2,
    )


def predictions(threads):
    """Each side predicts with its own fit to the same runs; ours has more terms, and a smaller error."""
    model = vl.models.oscillator()
    X, y = runs_of(model, 500)
    ours = vl.surrogates.BayesianChaos(model.inputs, threads=threads).fit(X, y)
    theirs = _openturns.chaos(X, y, distributions_of(model), **BASIS).getMetaModel()

    def agree(our_values, their_values):
        assert_allclose(our_values[: len(their_values)], np.ravel(their_values), atol=0.3 * y.std())

    for count in (1, 10_000, 100_000):
        points = model.inputs.sample(count, random_state=1)
        yield Comparison(
            f"BayesianChaos.predict, 16 inputs, {count:,} point{'s' * (count > 1)}, per point",
            partial(ours.predict, points),
            "OpenTURNS metamodel",
            partial(theirs, ot.Sample(points[:10_000])),
            agree,
            count,
            min(count, 10_000),
        )


def comparisons(threads):
    # About three times faster than its default, with the same answers on these problems.
    ot.ResourceMap.Set("LeastSquaresMetaModelSelection-DecompositionMethod", "Cholesky")
    for rows in (one_output, many_outputs, predictions):
        yield from rows(threads)
