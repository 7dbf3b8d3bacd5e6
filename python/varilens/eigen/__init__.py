"""Symmetric eigenproblems that depend on parameters."""

from varilens.eigen.errors import UnsolvableError
from varilens.eigen.problem import Eigenproblem
from varilens.eigen.reduced import ReducedBasis

__all__ = ["Eigenproblem", "ReducedBasis", "UnsolvableError"]
