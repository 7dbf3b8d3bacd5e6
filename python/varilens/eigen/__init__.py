"""Symmetric eigenproblems that depend on parameters."""

from varilens.eigen.errors import UnsolvableError
from varilens.eigen.problem import Eigenproblem

__all__ = ["Eigenproblem", "UnsolvableError"]
