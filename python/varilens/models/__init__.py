"""Ready-made models."""

from varilens.models.checkerboard import checkerboard
from varilens.models.functions import KnownModel, borehole, f_delta, g_function, ishigami

__all__ = ["KnownModel", "borehole", "checkerboard", "f_delta", "g_function", "ishigami"]
