"""The surrogate behind ``analyze``: a Bayesian expansion in orthonormal functions."""

from varilens.surrogates.chaos.estimator import BayesianChaos

__all__ = ["BayesianChaos"]
