"""Sobol' indices as a result: numbers, tables and figures."""

from varilens.indices.result import MainEffect, SobolResult

__all__ = ["MainEffect", "SobolResult"]
