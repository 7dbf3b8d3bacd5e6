"""What every reader finds in a mesh file, and the mesh that it makes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from varilens._core import fem as kernels
from varilens.fem.mesh import Mesh
from varilens.fem.selection import number_array, rows_by_tag

SIMPLICES = {2: "triangle", 3: "tetra"}
LOCAL_COORDINATES = "it has nodes in a local coordinate system: export it in the global one"


class Block(NamedTuple):
    """Cells of one kind, as rows of the points. The fields are those of meshio's blocks."""

    type: str
    dim: int
    data: NDArray[np.integer]


class Membership(NamedTuple):
    """Some rows of one block belong to the group with this name or tag."""

    key: str | int
    block: int
    rows: NDArray[np.integer]


def tagged(blocks: Sequence[NDArray[Any]]) -> Iterator[Membership]:
    """The groups that one tag for each cell describes."""
    for block, tags in enumerate(blocks):
        for tag, rows in rows_by_tag(np.ravel(tags)).items():
            yield Membership(tag, block, rows)


def unsupported(kinds: str) -> ValueError:
    return ValueError(f"it has {kinds} cells, but only 3-node triangles and 4-node tetrahedra are supported")


class Labels:
    """The numbers by which a file calls its nodes or cells, which may have gaps and any order."""

    def __init__(self, labels: NDArray[Any], what: str) -> None:
        self._what, self._count = what, len(labels)
        if not (whole := (labels == labels.round()) & (np.abs(labels) < 2.0**53)).all():
            raise ValueError(f"it has {labels[~whole][0]} where the number of a {what} belongs")
        labels = labels.astype(np.int64)
        self._first = int(labels[0]) if len(labels) else 0
        self._order = None
        if not (np.diff(labels) == 1).all():
            self._order = np.argsort(labels, kind="stable")
            self._sorted = labels[self._order]
            if len(repeats := np.flatnonzero(np.diff(self._sorted) == 0)):
                raise ValueError(
                    f"it has more than one {what} {self._sorted[repeats[0]]}, as if of several parts"
                )

    def rows(self, labels: NDArray[np.integer]) -> NDArray[np.integer]:
        if self._order is None:
            rows = np.subtract(labels, self._first, dtype=np.int64)
            known = rows.view(np.uint64) < self._count
        else:
            places = np.searchsorted(self._sorted[:-1], labels)
            rows, known = self._order[places], self._sorted[places] == labels
        if not known.all():
            raise ValueError(f"it refers to {self._what} {labels[~known][0]}, which it does not have")
        return rows


@dataclass
class Source:
    points: NDArray[np.floating]
    blocks: Sequence[Block]
    members: list[Membership]
    point_sets: dict[str, Any] = field(default_factory=dict)
    cell_data: dict[str, list[NDArray[Any]]] = field(default_factory=dict)  # an array for each block

    def retag(self, name: str) -> None:
        """Take the tags from an array of cell data. Named groups stay."""
        if name not in self.cell_data:
            raise ValueError(f"it has no cell data {name!r}; it has {list(self.cell_data)}")
        self.members = [member for member in self.members if isinstance(member.key, str)]
        self.members += tagged(self.cell_data[name])

    def mesh(self, scale: float) -> Mesh:
        blocks = self.blocks
        dimension = max((block.dim for block in blocks if len(block.data)), default=0)
        if dimension < 2:
            raise ValueError(
                "it has no triangles or tetrahedra (Gmsh saves only the cells in physical groups)"
            )
        solid = {k: block for k, block in enumerate(blocks) if block.dim == dimension and len(block.data)}
        if others := sorted({block.type for block in solid.values()} - {SIMPLICES[dimension]}):
            raise unsupported(" and ".join(others))
        parts = [number_array(block.data, "cells", len(self.points)) for block in solid.values()]
        offsets = dict(zip(solid, np.cumsum([0, *map(len, parts)]), strict=False))
        cells = np.concatenate(parts)
        # Some formats repeat a cell for each group that it is in.
        renumbered = kernels.first_copies(cells)
        if not (kept := renumbered == np.arange(len(cells), dtype=np.int32)).all():
            cells, renumbered = cells[kept], (np.cumsum(kept, dtype=np.int32) - 1)[renumbered]

        regions, boundaries = defaultdict(list), defaultdict(list)
        tag_dimensions: dict[int, int] = {}
        for key, k, rows in sorted(self.members, key=lambda member: -blocks[member.block].dim):
            if k in solid:
                regions[key].append(renumbered[offsets[k] :][: len(blocks[k].data)][rows])
            # One name in two dimensions means one thing, but tags are counted afresh in each dimension.
            elif isinstance(key, str) or tag_dimensions.setdefault(key, blocks[k].dim) == blocks[k].dim:
                boundaries[key].append(blocks[k].data[rows].ravel())
        for name, nodes in self.point_sets.items():
            boundaries[name].append(np.ravel(nodes))
        return Mesh(
            np.asarray(self.points, dtype=float) * scale,
            cells,
            {key: np.concatenate(parts) for key, parts in regions.items()},
            {key: np.concatenate(parts) for key, parts in boundaries.items()},
        )
