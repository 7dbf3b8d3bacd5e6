"""Stiffness and mass matrices of piecewise linear (P1) elements."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from varilens._checks import FloatArray, real_array
from varilens._execution import thread_count
from varilens.fem.mesh import Mesh
from varilens.fem.selection import Numbers, evaluate

Coefficient: TypeAlias = ArrayLike | Callable[..., ArrayLike]


def stiffness(mesh: Mesh, coefficient: Coefficient = 1.0, *, threads: int | None = None) -> csr_array:
    """The matrix of the integrals of ``coefficient * grad(u) . grad(v)``, with one unknown for each node.

    A coefficient is a number, an array with one value for each cell, or a function of the coordinates,
    which is taken at the cells' centroids.
    """
    count = thread_count(threads)
    values = cell_values(mesh, coefficient, "coefficient")
    return _matrix(mesh._assembler(count).stiffness(values, count))


def mass(
    mesh: Mesh, coefficient: Coefficient = 1.0, *, vector: bool = False, threads: int | None = None
) -> csr_array:
    """The consistent mass matrix: the integrals of ``coefficient * u . v``.

    With ``vector``, each node has one unknown for each axis, numbered as in :func:`elasticity`.
    """
    count = thread_count(threads)
    values = cell_values(mesh, coefficient, "coefficient")
    masses = mesh.volumes if values.size == 1 and values[0] == 1 else values * mesh.volumes
    return _matrix(mesh._assembler(count).mass(masses, bool(vector), count))


def elasticity(
    mesh: Mesh,
    young: Coefficient,
    poisson: Coefficient,
    *,
    plane: str | None = None,
    threads: int | None = None,
) -> csr_array:
    """The stiffness matrix of isotropic linear elasticity: the integrals of ``stress(u) : strain(v)``.

    Triangles need ``plane``, "stress" or "strain", and have unit thickness. Unknowns are numbered node by
    node: node i's displacement along axis a is unknown ``i * mesh.dimension + a``.
    """
    count = thread_count(threads)
    modulus = cell_values(mesh, young, "young")
    ratio = cell_values(mesh, poisson, "poisson")
    if mesh.dimension == 3 and plane is not None:
        raise ValueError(f"plane is for triangles only: leave out plane={plane!r} on tetrahedra")
    if mesh.dimension == 2 and plane not in ("stress", "strain"):
        raise ValueError(
            f"triangles need plane='stress' (a thin sheet) or 'strain' (a long body), not {plane!r}"
        )
    valid = (ratio > -1) & (ratio <= 0.5 if plane == "stress" else ratio < 0.5)
    if not valid.all():
        raise ValueError(f"poisson must lie between -1 and 0.5, not {ratio[~valid][0]:g}")
    shear = modulus / (2 * (1 + ratio))
    lame = 2 * shear * ratio / (1 - ratio if plane == "stress" else 1 - 2 * ratio)
    return _matrix(mesh._assembler(count).elasticity(lame, shear, count))


def cell_values(
    mesh: Mesh, coefficient: Coefficient, name: str, cells: Numbers | slice = slice(None)
) -> FloatArray:
    """A coefficient as one finite value for each of ``cells``, or one for all."""
    require_mesh(mesh)
    if callable(coefficient):
        values = real_array(evaluate(coefficient, mesh.centroids[cells], name), name)
    else:
        values = real_array(coefficient, name)
        if values.shape not in ((), (len(mesh.cells),)):
            raise ValueError(
                f"{name} must be a number or hold one value for each of the {len(mesh.cells):,} cells, "
                f"but its shape is {values.shape}"
            )
        values = values[cells] if values.ndim else values[None]
    if not (finite := np.isfinite(values)).all():
        raise ValueError(
            f"{name} is NaN or infinite in cell {np.arange(len(mesh.cells))[cells][finite.argmin()]}"
        )
    return values


def require_mesh(mesh: Any) -> None:
    if not isinstance(mesh, Mesh):
        raise ValueError(f"mesh must come from vl.Mesh or vl.Mesh.read, not be a {type(mesh).__name__}")


def _matrix(rows: tuple[FloatArray, Any, Any]) -> csr_array:
    size = len(rows[2]) - 1
    matrix = csr_array(rows, shape=(size, size))
    matrix.has_canonical_format = True
    return matrix
