"""Sobol' indices from a table of runs, or from a function that is cheap to call."""
