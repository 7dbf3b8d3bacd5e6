"""Stiffness and mass matrices, from bare arrays of points and cells, beside scikit-fem."""

from functools import partial

import numpy as np
import skfem
from scipy.spatial import Delaunay
from skfem.models.elasticity import lame_parameters, linear_elasticity
from skfem.models.poisson import laplace, mass

import varilens as vl
from harness import Comparison

PEER_MESHES = {2: skfem.MeshTri, 3: skfem.MeshTet}
YOUNG, POISSON = 2.0, 0.3


def grid(dimension, side):
    mesh = PEER_MESHES[dimension].init_tensor(*[np.linspace(0, 1, side)] * dimension)
    return mesh.p.T.copy(), mesh.t.T.copy()


def scattered(dimension, nodes):
    """The worst case for the cache: neighbours have unrelated numbers."""
    points = np.random.default_rng(0).random((nodes, dimension))
    return points, Delaunay(points).simplices


def size_of(cells):
    return f"{len(cells):,} {'triangles' if cells.shape[1] == 3 else 'tetrahedra'}"


def ours(points, cells, elastic, threads):
    mesh = vl.Mesh(points, cells, threads=threads)
    if elastic:
        plane = "strain" if mesh.dimension == 2 else None
        stiffness = vl.fem.elasticity(mesh, YOUNG, POISSON, plane=plane, threads=threads)
    else:
        stiffness = vl.fem.stiffness(mesh, threads=threads)
    return stiffness, vl.fem.mass(mesh, vector=elastic, threads=threads)


def peer(points, cells, elastic):
    """It gets its arrays in the layout that it keeps."""
    mesh = PEER_MESHES[len(points)](points, cells)
    if not elastic:
        basis = skfem.Basis(mesh, mesh.elem())
        return laplace.assemble(basis), mass.assemble(basis)
    basis = skfem.Basis(mesh, skfem.ElementVector(mesh.elem()))
    vector_mass = skfem.BilinearForm(lambda u, v, _: skfem.helpers.dot(u, v))
    return linear_elasticity(*lame_parameters(YOUNG, POISSON)).assemble(basis), vector_mass.assemble(basis)


def check(our_matrices, peer_matrices):
    for our_matrix, peer_matrix in zip(our_matrices, peer_matrices, strict=True):
        assert abs(our_matrix - peer_matrix).max() <= 1e-9 * abs(peer_matrix).max()


def our_mass(points, cells, threads):
    return [vl.fem.mass(vl.Mesh(points, cells, threads=threads), threads=threads)]


def peer_mass(points, cells):
    mesh = PEER_MESHES[len(points)](points, cells)
    return [mass.assemble(skfem.Basis(mesh, mesh.elem()))]


def peer_volumes(points, cells):
    """Our mesh measures its cells, to refuse the flat ones."""
    return abs(PEER_MESHES[len(points)](points, cells).mapping().detA) / (2 if len(points) == 2 else 6)


def parts(threads):
    for points, cells in (grid(2, 42), grid(3, 21), grid(2, 400)):
        ours, peers = (points, cells), (points.T.copy(), cells.T.copy())
        yield Comparison(
            f"Mesh, with volumes, {size_of(cells)}",
            partial(vl.Mesh, *ours, threads=threads),
            "scikit-fem",
            partial(peer_volumes, *peers),
            lambda mesh, volumes: np.testing.assert_allclose(mesh.volumes, volumes),
        )
        yield Comparison(
            f"Mass alone, {size_of(cells)}",
            partial(our_mass, *ours, threads),
            "scikit-fem",
            partial(peer_mass, *peers),
            check,
        )


def comparisons(threads):
    yield from parts(threads)
    for elastic, make, dimension, size in [
        (False, grid, 2, 42),
        (False, grid, 2, 501),
        (False, scattered, 2, 250_000),
        (False, grid, 3, 10),
        (False, grid, 3, 45),
        (False, scattered, 3, 30_000),
        (True, grid, 2, 501),
        (True, grid, 3, 26),
    ]:
        points, cells = make(dimension, size)
        order = " in random order" if make is scattered else ""
        yield Comparison(
            f"Assembly, {'elasticity' if elastic else 'diffusion'}, {size_of(cells)}{order}",
            partial(ours, points, cells, elastic, threads),
            "scikit-fem",
            partial(peer, points.T.copy(), cells.T.copy(), elastic),
            check,
        )
