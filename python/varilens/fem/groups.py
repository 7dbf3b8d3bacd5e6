"""The groups of cells in a mesh file, which meshio hands over block by block."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Membership(NamedTuple):
    """Some rows of one block of cells belong to the group with this name or tag."""

    key: str | int
    block: int
    rows: NDArray[np.integer]


def rows_by_tag(tags: NDArray[Any]) -> dict[Any, NDArray[np.intp]]:
    order = np.argsort(tags, kind="stable")
    distinct, starts = np.unique(tags[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts)[1:], strict=True))


def tagged(blocks: Sequence[NDArray[Any]]) -> Iterator[Membership]:
    """The groups that one tag for each cell describes."""
    for block, tags in enumerate(blocks):
        for tag, rows in rows_by_tag(tags.ravel()).items():
            yield Membership(tag, block, rows)


def listed(cell_sets: Mapping[str, Sequence[Any]]) -> Iterator[Membership]:
    """The groups that a list of rows for each block describes."""
    for name, blocks in cell_sets.items():
        for block, rows in enumerate(blocks):
            if rows is not None and len(rows):
                yield Membership(name, block, np.asarray(rows, dtype=np.intp))


def first_copies(cells: NDArray[np.integer]) -> NDArray[np.intp]:
    """For each cell, the first one that has the same nodes in any order."""
    nodes = np.sort(cells, axis=1)
    order = np.lexsort(nodes.T)
    nodes = nodes[order]
    is_first = np.concatenate([[True], (nodes[1:] != nodes[:-1]).any(axis=1)])
    first = np.empty_like(order)
    first[order] = order[is_first][np.cumsum(is_first) - 1]
    return first
