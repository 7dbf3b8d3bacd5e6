"""The genetic oscillator beside compiled LSODA. Ours must be at least as accurate.

The peer is numbalsoda, in the `bench` extra. pip builds it from source, which needs gfortran.
"""

from functools import partial

import numpy as np

import varilens as vl
from harness import Comparison


def lsoda_solver():
    import numba
    from numbalsoda import lsoda, lsoda_sig

    @numba.cfunc(lsoda_sig, fastmath=True)
    def derivative(_, y, dy, k):
        # The same eight unknowns as ours: two bound genes, two mRNAs, A, R, C and the integral of R.
        u, w = k[5] * (1 - y[0]) * y[4] - k[6] * y[0], k[7] * (1 - y[1]) * y[4] - k[8] * y[1]
        capture = k[4] * y[4] * y[5]
        dy[0], dy[1] = u, w
        dy[2] = k[0] * (1 + (k[14] - 1) * y[0]) - k[11] * y[2]
        dy[3] = k[1] * (1 + (k[15] - 1) * y[1]) - k[12] * y[3]
        dy[4] = k[2] * y[2] - u - w - capture - k[9] * y[4]
        dy[5] = k[3] * y[3] - capture + k[13] * y[6] - k[10] * y[5]
        dy[6], dy[7] = capture - k[13] * y[6], y[5]

    address = derivative.address

    @numba.njit(parallel=True)
    def solve(X, rtol):
        means = np.empty(len(X))
        for i in numba.prange(len(X)):
            states, _ = lsoda(address, np.zeros(8), np.array([0.0, 50.0]), X[i], rtol, rtol, 1_000_000)
            means[i] = states[-1, -1] / 50
        return means

    return solve


def at_least_as_accurate(exact, ours, peer):
    our_error, peer_error = (np.abs(means[: len(exact)] / exact - 1).max() for means in (ours, peer))
    assert our_error <= peer_error < 1e-4, (our_error, peer_error)


def comparisons(threads):
    solve = lsoda_solver()
    for runs, rtol, our_rtol in (
        (1, 1e-6, 1e-5),
        (3000, 1e-6, 1e-5),
        (30_000, 1e-6, 1e-5),
        (3000, 1e-10, 1e-8),
    ):
        model = vl.models.oscillator(our_rtol, threads)
        X = model.inputs.sample(runs, random_state=0)
        few = X[:100]
        yield Comparison(
            f"Genetic oscillator, {runs:,} at a time, as accurate as LSODA at {rtol:g}",
            partial(model, X),
            "numbalsoda",
            partial(solve, few, rtol),
            partial(at_least_as_accurate, solve(few, 1e-13)),
            items=runs,
            peer_items=len(few),
        )
