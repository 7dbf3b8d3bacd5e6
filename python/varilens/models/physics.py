"""Eigenvalue problems on a user's mesh, with uncertain materials."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from varilens import fem
from varilens._checks import FloatArray
from varilens._core import fem as kernels
from varilens._files import FilePath
from varilens.fem import Mesh
from varilens.fem.selection import Numbers, Selector
from varilens.fem.terms import place, restrict
from varilens.inputs import Inputs
from varilens.models.materials import Expansion, Materials
from varilens.models.mesh_problem import MeshProblem

# A property, and what makes its matrix from some cells, their own mesh and its values there.
Form = tuple[Expansion, Callable[[Numbers, Mesh, FloatArray], csr_array]]


def diffusion(
    mesh: Mesh | FilePath,
    *,
    conductivity: Any = 1.0,
    reaction: Any = 0.0,
    density: Any = 1.0,
    fixed: Selector | None = None,
    inputs: Inputs | Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> MeshProblem:
    """The problem -div(conductivity grad u) + reaction u = lambda density u.

    It describes heat, membranes and sound: with the squared speed of sound as ``conductivity``, the
    result's ``frequencies`` are those of a room with hard walls.

    Parameters
    ----------
    mesh : Mesh or path
    conductivity, reaction, density
        Each is one of these, or a mapping from regions to them, in which "rest" means all other cells:

        - a constant: a number, an array with a value for each cell, or a function of the coordinates;
        - a distribution, such as ``(low, high)``, which makes an input named like ``density_steel``;
        - the name of an input;
        - a field ``{"base": c0, "terms": {"y1": psi1, ...}}``, meaning c0 + y1 psi1 + ..., whose parts are
          constants or mappings from regions to constants.
    fixed : selector, optional
        Where u = 0; see :meth:`Mesh.boundary`. The rest of the boundary is free.
    inputs : Inputs or mapping, optional
        The distributions of the named inputs. They come first among the columns of X, in this order, and
        the others follow in order of first use.
    threads : int, optional
    """
    materials = Materials(_checked_mesh(mesh))

    def stiffness(_: Numbers, part: Mesh, values: FloatArray) -> csr_array:
        return fem.stiffness(part, values, threads=threads)

    def mass(_: Numbers, part: Mesh, values: FloatArray) -> csr_array:
        return fem.mass(part, values, threads=threads)

    stiffness_forms = [
        (materials.expand(conductivity, "conductivity"), stiffness),
        (materials.expand(reaction, "reaction", signed=True), mass),
    ]
    mass_forms = [(materials.expand(density, "density"), mass)]
    return _problem(materials, stiffness_forms, mass_forms, _numbering(materials.mesh, fixed, [None]), inputs)


def elasticity(
    mesh: Mesh | FilePath,
    *,
    young: Any,
    density: Any,
    poisson: Any,
    plane: str | None = None,
    fixed: Selector | None = None,
    fixed_x: Selector | None = None,
    fixed_y: Selector | None = None,
    fixed_z: Selector | None = None,
    inputs: Inputs | Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> MeshProblem:
    """Free vibration of an isotropic elastic body: -div stress(u) = lambda density u.

    In consistent units (m, Pa and kg/m^3, or mm, MPa and t/mm^3), the result's ``frequencies`` are in Hz.

    Parameters
    ----------
    mesh : Mesh or path
    young, density
        Young's modulus and the mass density, declared like the properties of :func:`diffusion`.
    poisson
        Poisson's ratio: a constant, or a mapping from regions to constants.
    plane : "stress" or "strain"
        For triangles only: a thin sheet, or a cross-section of a long body.
    fixed : selector, optional
        Where the body is clamped; see :meth:`Mesh.boundary`. The rest of the boundary is free.
    fixed_x, fixed_y, fixed_z : selector, optional
        Where just that displacement is zero, as on a roller or a plane of symmetry.
    inputs, threads
        As for :func:`diffusion`.
    """
    materials = Materials(_checked_mesh(mesh))
    dimension = materials.mesh.dimension
    if dimension == 2 and fixed_z is not None:
        raise ValueError("fixed_z needs tetrahedra: triangles move along x and y only")
    ratios = materials.constant(poisson, "poisson")

    def stiffness(cells: Numbers, part: Mesh, values: FloatArray) -> csr_array:
        return fem.elasticity(part, values, ratios[cells], plane=plane, threads=threads)

    def mass(_: Numbers, part: Mesh, values: FloatArray) -> csr_array:
        return fem.mass(part, values, vector=True, threads=threads)

    stiffness_forms = [(materials.expand(young, "young"), stiffness)]
    mass_forms = [(materials.expand(density, "density"), mass)]
    numbering = _numbering(materials.mesh, fixed, [fixed_x, fixed_y, fixed_z][:dimension])
    return _problem(materials, stiffness_forms, mass_forms, numbering, inputs)


def _checked_mesh(mesh: Mesh | FilePath) -> Mesh:
    if not isinstance(mesh, Mesh):
        return Mesh.read(mesh)
    first = kernels.first_copies(mesh.cells)
    if len(copies := np.flatnonzero(first != np.arange(len(first)))):
        raise ValueError(f"cell {copies[0]} repeats cell {first[copies[0]]}, and would count twice")
    return mesh


def _numbering(mesh: Mesh, fixed: Selector | None, fixed_components: Sequence[Selector | None]) -> Numbers:
    """Each node's unknowns, in order, with -1 for those that are fixed."""
    free = np.ones((len(mesh.points), len(fixed_components)), dtype=bool)
    free[_fixed_nodes(mesh, fixed)] = False
    for component, selector in enumerate(fixed_components):
        free[_fixed_nodes(mesh, selector), component] = False
    if not free.any():
        raise ValueError("every node is fixed, so nothing can move: refine the mesh, or fix less of it")
    return np.where(free, np.cumsum(free, dtype=np.int32).reshape(free.shape) - 1, -1)


def _fixed_nodes(mesh: Mesh, selector: Selector | None) -> Numbers:
    if selector is None or selector is False or (isinstance(selector, list | tuple) and not selector):
        return np.empty(0, dtype=np.int32)
    return mesh.boundary(selector)


def _problem(
    materials: Materials,
    stiffness_forms: Sequence[Form],
    mass_forms: Sequence[Form],
    numbering: Numbers,
    inputs: Inputs | Mapping[str, Any] | None,
) -> MeshProblem:
    names, declared = materials.inputs(inputs)
    size = 1 + int(numbering.max())

    def matrix(forms: Sequence[Form], name: str | None) -> coo_array | None:
        total = None
        for expansion, assemble in forms:
            if name in expansion:
                cells, values = expansion[name]
                part, unknowns = restrict(materials.mesh, cells, numbering)
                placed = place(assemble(cells, part, values), unknowns, size)
                total = placed if total is None else (total + placed).tocoo()
        return total

    K, M = ([matrix(forms, name) for name in (None, *names)] for forms in (stiffness_forms, mass_forms))
    return MeshProblem(K, M, names, materials.mesh, numbering, declared, materials.never_negative)
