"""The choice of the ridge parameter."""

from dataclasses import dataclass

import numpy as np

from varilens._checks import FloatArray

CORNER_TOLERANCE = 2.0  # how much worse than the best a corner of the L-curve may cross-validate


@dataclass(frozen=True)
class RidgePath:
    """One output's fit at each alpha."""

    alphas: FloatArray
    residual_norms: FloatArray
    weight_norms: FloatArray
    curvature: FloatArray  # of the L-curve, (log residual norm, log weight norm)
    gcv: FloatArray  # the generalised cross-validation estimate of the mean squared error
    cautious_gcv: (
        FloatArray  # counts each degree of freedom 1.4 times, so that it cannot favour interpolation
    )

    def choose(self, rule: str) -> int:
        """The position of the best alpha by "gcv" or "lcurve".

        Runs without noise give an L-curve with several corners, or none. So the corner is sought between
        the alpha of GCV and the largest one that still fits well.
        """
        first = int(np.argmin(self.gcv))
        if rule == "gcv":
            return first
        last = np.flatnonzero(self.cautious_gcv <= CORNER_TOLERANCE * self.cautious_gcv.min())[-1]
        return first + int(np.argmax(self.curvature[first : max(first, last) + 1]))
