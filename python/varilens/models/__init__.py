"""Ready-made models."""

from varilens.models.checkerboard import checkerboard

__all__ = ["checkerboard"]
