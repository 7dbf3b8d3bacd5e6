"""The test functions, beside SALib's where it has them, and else plain NumPy."""

from functools import partial

import numpy as np
from SALib.test_functions import Ishigami, Sobol_G

import varilens as vl
from harness import Comparison

WEIGHTS = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])


def borehole(X):
    rw, r, Tu, Hu, Tl, Hl, L, Kw = X.T
    return 2 * np.pi * Tu * (Hu - Hl) / (np.log(r / rw) * (1 + Tu / Tl) + 2 * L * Tu / (rw**2 * Kw))


def f_delta(X):
    return X.sum(axis=1) + 1e-3 * (1 + X).prod(axis=1)


def g_function(X):
    return ((np.abs(4 * X - 2) + WEIGHTS) / (1 + WEIGHTS)).prod(axis=1)


def comparisons(_):
    for name, model, peer_name, peer, sizes in [
        ("ishigami", vl.models.ishigami(), "SALib", Ishigami.evaluate, (100, 20_000, 200_000)),
        ("g_function", vl.models.g_function(WEIGHTS), "SALib", partial(Sobol_G.evaluate, a=WEIGHTS), (2000,)),
        ("g_function", vl.models.g_function(WEIGHTS), "NumPy", g_function, (100, 20_000, 200_000)),
        ("borehole", vl.models.borehole(), "NumPy", borehole, (20_000,)),
        ("f_delta", vl.models.f_delta(), "NumPy", f_delta, (20_000,)),
    ]:
        for rows in sizes:
            X = model.inputs.sample(rows, random_state=0)
            check = partial(np.testing.assert_allclose, rtol=1e-12, atol=1e-12)
            yield Comparison(f"{name}, {rows:,} rows", partial(model, X), peer_name, partial(peer, X), check)
