"""The genetic oscillator of Darges's study."""

from functools import partial

import numpy as np

from varilens._checks import FloatArray, real_number, require_finite
from varilens._execution import thread_count
from varilens.inputs import Inputs
from varilens.models.functions import KnownModel

DURATION = 50.0

# Each rate's nominal value, first-order index and total index. The indices, good to about 1e-5, come from
# a Legendre expansion of degree 4 fitted to 32,768 runs.
_RATES = {
    "alpha_A": (50, 0.151813, 0.152144),
    "alpha_R": (0.01, 0.052658, 0.053205),
    "beta_A": (50, 0.151812, 0.152143),
    "beta_R": (5, 0.052657, 0.053203),
    "gamma_C": (20, 0.000784, 0.000843),
    "gamma_A": (1, 0.004583, 0.004679),
    "theta_A": (50, 0.004435, 0.004526),
    "gamma_R": (1, 0.000422, 0.000431),
    "theta_R": (100, 0.000437, 0.000446),
    "delta_A": (1, 0.014059, 0.014148),
    "delta_R": (0.2, 0.048761, 0.049801),
    "delta_MA": (10, 0.149035, 0.149393),
    "delta_MR": (0.5, 0.099906, 0.100106),
    "delta_A_prime": (1, 0.044244, 0.044573),
    "alpha_a": (10, 0.168818, 0.169308),
    "alpha_r": (5000, 0.053074, 0.053631),
}


def _mean_repressor(rates: FloatArray, rtol: float, threads: int | None) -> FloatArray:
    from varilens._core import oscillator as kernels

    require_finite(rates, "X")
    for row, k in np.argwhere(rates < 0):
        raise ValueError(f"rates cannot be negative, but {list(_RATES)[k]} is {rates[row, k]:g} in row {row}")
    return kernels.mean_repressor(rates, DURATION, rtol, thread_count(threads))


def oscillator(rtol: float = 1e-8, threads: int | None = None) -> KnownModel:
    """The mean amount of repressor R over 50 hours, in the circadian clock of Vilar et al. (2002).

    Its 16 rates are uniform within 5% of their nominal values. Darges's slides give neither equations nor
    rates: gamma_C = 20 (Vilar's model has 2), theta_R = 100 and the 50 hours were identified by matching
    the slides' total indices, which these meet within 7e-4.

    ``rtol`` bounds the stiff solver's error in each step. A solve that breaks down gives NaN.
    """
    rtol = real_number(rtol, "rtol", 1e-13, 1e-2)
    inputs = Inputs({name: (0.95 * row[0], 1.05 * row[0]) for name, row in _RATES.items()})
    _, first_order, total_order = np.array(list(_RATES.values())).T
    return KnownModel(partial(_mean_repressor, rtol=rtol, threads=threads), inputs, first_order, total_order)
