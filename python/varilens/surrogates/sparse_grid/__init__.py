"""Polynomial interpolation on sparse grids."""
