"""Sobol' indices from a table of runs, or from a function that is cheap to call."""

from varilens.sensitivity.analysis import analyze
from varilens.sensitivity.sampling import monte_carlo

__all__ = ["analyze", "monte_carlo"]
