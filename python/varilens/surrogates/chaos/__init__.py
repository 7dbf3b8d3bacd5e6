"""The surrogate behind ``analyze``: a Bayesian expansion in orthonormal functions. See docs/sensitivity.md."""

from varilens.surrogates.chaos.estimator import BayesianChaos

__all__ = ["BayesianChaos"]
