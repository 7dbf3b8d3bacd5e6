"""Matrices of a part of a mesh, at a cost that follows the part's size and not the mesh's."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from varilens.fem.mesh import Mesh
from varilens.fem.selection import Numbers, ascending


def restrict(mesh: Mesh, cells: Numbers, numbering: Numbers) -> tuple[Mesh, Numbers]:
    """The mesh of the ascending ``cells`` alone, and the number that each of its unknowns has in the whole.

    ``numbering`` has a row for each node and a column for each component. It numbers the free unknowns in
    order, and is -1 at the fixed ones.
    """
    if len(cells) == len(mesh.cells):
        return mesh, numbering.ravel()
    corners = mesh.cells.take(cells, axis=0)
    nodes = ascending(corners)
    renumbered = np.empty(len(mesh.points), np.int32)  # only the part's entries are ever touched
    renumbered[nodes] = np.arange(len(nodes))
    part = Mesh(mesh.points.take(nodes, axis=0), renumbered.take(corners), threads=1)
    return part, numbering[nodes].ravel()


def place(matrix: csr_array, unknowns: Numbers, size: int) -> coo_array:
    """A part's matrix in the free unknowns of the whole.

    It is in coordinate form because compressed rows would store a pointer for every unknown in every term.
    """
    values, rows, columns = matrix.data, np.repeat(unknowns, np.diff(matrix.indptr)), unknowns[matrix.indices]
    if unknowns.min() < 0:
        free = (rows >= 0) & (columns >= 0)
        values, rows, columns = values[free], rows[free], columns[free]
    placed = coo_array((values, (rows, columns)), shape=(size, size))
    placed.has_canonical_format = True
    return placed
