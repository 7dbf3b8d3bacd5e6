"""Matrices of a part of a mesh, at a cost that follows the part's size and not the mesh's."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import coo_array, csr_array

from varilens.fem.mesh import Mesh
from varilens.fem.selection import Numbers


def term(mesh: Mesh, cells: Numbers, assemble: Callable[[Mesh], csr_array], numbering: Numbers) -> coo_array:
    """What ``assemble`` gives on the ascending ``cells`` alone, in the unknowns of the whole mesh.

    ``numbering`` has a row for each node and a column for each component. It numbers the free unknowns in
    order, and is -1 at the fixed ones, which are left out. The result is in coordinate form because
    compressed rows would store a pointer for every unknown in every term.
    """
    if len(cells) == len(mesh.cells):
        part, unknowns = mesh, numbering.ravel()
    else:
        nodes, renumbered = np.unique(mesh.cells[cells], return_inverse=True)
        part, unknowns = Mesh(mesh.points[nodes], renumbered, threads=1), numbering[nodes].ravel()
    matrix = assemble(part)
    values, rows, columns = matrix.data, np.repeat(unknowns, np.diff(matrix.indptr)), unknowns[matrix.indices]
    if unknowns.min() < 0:
        free = (rows >= 0) & (columns >= 0)
        values, rows, columns = values[free], rows[free], columns[free]
    size = 1 + int(numbering.max())
    placed = coo_array((values, (rows, columns)), shape=(size, size))
    placed.has_canonical_format = True
    return placed
