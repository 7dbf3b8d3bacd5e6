"""A mesh of triangles or tetrahedra, with named regions and boundaries."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varilens._checks import FloatArray, real_array, require_finite
from varilens._core import fem as kernels
from varilens._execution import thread_count
from varilens._files import FilePath
from varilens.fem.selection import Groups, Numbers, Selector, ascending, number_array, rows_by_tag, select

MAX_CELLS = 100_000_000


class Mesh:
    """Triangles in the plane or tetrahedra in space.

    Parameters
    ----------
    points : (nodes, 2 or 3) array
        Triangles may come with a constant third coordinate, which is dropped.
    cells : (cells, 3 or 4) array
        Rows of ``points``, counted from zero, in either orientation.
    regions : mapping or array, optional
        The cells that each name or integer tag stands for, or one tag for each cell.
    boundaries : mapping, optional
        The nodes that each name or integer tag stands for.
    threads : int, optional

    Attributes
    ----------
    points, cells
        Read-only copies. Nodes that no cell uses are left out, and the others keep their order.
    source_nodes
        The row that each node had in the given ``points``.
    volumes
        Each cell's area or volume.
    regions, boundaries : dict
        Ascending cell numbers and node numbers, by name and by tag.
    """

    _pattern: kernels.Assembler | None = None

    def __init__(
        self,
        points: ArrayLike,
        cells: ArrayLike,
        regions: Mapping[Any, ArrayLike] | ArrayLike | None = None,
        boundaries: Mapping[Any, ArrayLike] | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        points, cells = _checked_arrays(points, cells)
        volumes, used = kernels.measure(points, cells, thread_count(threads))
        _require_volume(points, cells, volumes)

        self.regions = _groups(_cells_by_tag(regions, len(cells)), "region", len(cells))
        self.boundaries = _groups(boundaries, "boundary", len(points))
        self.source_nodes = np.flatnonzero(used)
        if len(self.source_nodes) < len(points):
            renumbered = np.cumsum(used, dtype=np.int32) - 1
            points, cells = points[used], renumbered[cells]
            self.boundaries = {key: renumbered[nodes[used[nodes]]] for key, nodes in self.boundaries.items()}
        self.points: FloatArray = points
        self.cells: Numbers = cells
        self.volumes = volumes
        self._freeze()

    @classmethod
    def read(cls, path: FilePath, *, scale: float = 1.0, tags: str | None = None) -> "Mesh":
        """Read Gmsh's format, Abaqus's, or any other that meshio reads, also compressed as ``.gz``.

        Groups of triangles (2-D) or tetrahedra (3-D) become regions, and groups of lower dimension
        boundaries. ``scale`` multiplies the coordinates: 1e-3 turns millimetres into metres. ``tags`` names
        the cell data that holds the tags, for a file that has several arrays of integers.
        """
        from varilens.fem.files import read_mesh

        return read_mesh(path, scale, tags)

    @property
    def dimension(self) -> int:
        """2 for triangles, 3 for tetrahedra."""
        return int(self.points.shape[1])

    @cached_property
    def centroids(self) -> FloatArray:
        """Each cell's centre of mass."""
        centroids = sum(self.points[corner] for corner in self.cells.T) / np.float64(self.dimension + 1)
        return np.asarray(centroids)

    def region(self, selector: Selector) -> Numbers:
        """The cells that ``selector`` picks, ascending.

        It is a name or tag; a function of the centroids' coordinates, ``f(x, y)`` or ``f(x, y, z)``; a box
        such as ``{"x": [0, 1]}``; a boolean array; True for every cell; or a list of these, for their union.
        """
        return select(selector, "region", self.regions, lambda: (self.centroids, np.arange(len(self.cells))))

    def boundary(self, selector: Selector) -> Numbers:
        """The nodes that ``selector`` picks, ascending.

        The selectors are those of :meth:`region`. A function, a box such as ``{"x": 0}`` and True pick
        among the nodes on the surface; a group or a boolean array may hold inner nodes too.
        """
        return select(selector, "boundary", self.boundaries, lambda: (self.points, self._surface_nodes))

    @cached_property
    def _surface_nodes(self) -> Numbers:
        """The nodes of the facets that belong to one cell only."""
        return np.flatnonzero(kernels.on_surface(self.points, self.cells)).astype(np.int32)

    def _assembler(self, threads: int) -> kernels.Assembler:
        """The sparsity pattern, found on first use."""
        if self._pattern is None:
            self._pattern = kernels.Assembler(self.points, self.cells, threads)
        return self._pattern

    def _freeze(self) -> None:
        for array in (self.points, self.cells, self.volumes):
            array.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._freeze()

    def __repr__(self) -> str:
        kind = "triangles" if self.dimension == 2 else "tetrahedra"
        groups = f"regions {list(self.regions)}, boundaries {list(self.boundaries)}"
        return f"<Mesh: {len(self.points):,} nodes, {len(self.cells):,} {kind}, {groups}>"


def _checked_arrays(points: ArrayLike, cells: ArrayLike) -> tuple[FloatArray, Numbers]:
    points = real_array(points, "points")
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise ValueError(f"points must have shape (nodes, 2) or (nodes, 3), not {points.shape}")
    require_finite(points, "points")
    shape = real_array(cells, "cells").shape if isinstance(cells, list | tuple) else np.shape(cells)
    if len(shape) != 2 or shape[1] not in (3, 4) or not 0 < shape[0] <= MAX_CELLS:
        raise ValueError(
            f"cells must hold 1 to {MAX_CELLS:,} rows of 3 nodes (triangles) or 4 (tetrahedra), "
            f"but its shape is {shape}"
        )
    cells = number_array(cells, "cells", len(points))
    dimension = shape[1] - 1
    if points.shape[1] < dimension:
        raise ValueError(
            "cells of 4 nodes are tetrahedra and need 3 coordinates; quadrilaterals are not supported"
        )
    if points.shape[1] > dimension:
        extent = np.ptp(points[cells.ravel()], axis=0)
        if extent[2] > 1e-9 * extent.max():
            raise ValueError(
                "the triangles do not lie in a plane z = constant: shells are not supported, "
                "and a solid needs tetrahedra"
            )
    return np.array(points[:, :dimension], order="C"), cells


def _require_volume(points: FloatArray, cells: Numbers, volumes: FloatArray) -> None:
    if 0 < volumes.min() <= volumes.max() < np.inf:
        return
    bad = np.flatnonzero(~((volumes > 0) & (volumes < np.inf)))
    kind, size = ("triangle", "area") if cells.shape[1] == 3 else ("tetrahedron", "volume")
    others = f", and so are {len(bad) - 1:,} more" if len(bad) > 1 else ""
    raise ValueError(
        f"{kind} {bad[0]} is degenerate{others}: its corners {points[cells[bad[0]]].tolist()} "
        f"enclose no {size} that can be measured"
    )


def _cells_by_tag(regions: Any, cells: int) -> Mapping[Any, ArrayLike] | None:
    if regions is None or isinstance(regions, Mapping):
        return regions
    tags = np.asarray(regions)
    if tags.shape != (cells,):
        raise ValueError(f"regions must be a mapping, or hold one tag for each of the {cells:,} cells")
    return rows_by_tag(tags)


def _groups(members: Mapping[Any, ArrayLike] | None, kind: str, count: int) -> Groups:
    if members is not None and not isinstance(members, Mapping):
        raise ValueError(f"give each {kind} in a mapping from its name or tag to its members")
    groups: Groups = {}
    for key, numbers in (members or {}).items():
        if not isinstance(key, str) and not (isinstance(key, int | float | np.integer) and key % 1 == 0):
            raise ValueError(f"a {kind} needs a name or an integer tag, not {key!r}")
        numbers = np.asarray(numbers)
        if numbers.dtype == bool and numbers.shape == (count,):
            numbers = np.flatnonzero(numbers)
        groups[key if isinstance(key, str) else int(key)] = ascending(
            number_array(numbers, f"{kind} {key!r}", count)
        )
    return groups
