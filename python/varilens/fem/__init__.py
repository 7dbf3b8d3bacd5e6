"""Meshes of triangles or tetrahedra, and their piecewise linear (P1) finite-element matrices."""

from varilens.fem.assembly import elasticity, mass, stiffness
from varilens.fem.mesh import Mesh

__all__ = ["Mesh", "elasticity", "mass", "stiffness"]
