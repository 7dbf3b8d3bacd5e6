"""Gmsh's physical groups, in full.

meshio keys their names without the dimension, keeps only an entity's first group, and fails on a file in
which only some entities have one. So the groups are read here, and meshio gets the rest of the file.
"""

import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import meshio
import numpy as np

from varilens.fem.groups import Membership, tagged

Entities = dict[tuple[int, int], list[int]]  # the physical tags of each (dimension, entity)


def read_gmsh(path: Path, scratch: Path) -> tuple[meshio.Mesh, list[Membership]]:
    content = path.read_bytes()
    header = re.search(rb"\$MeshFormat\s+(\S+)\s+([01])\s+([48])", content)
    if not header:
        raise ValueError("it has no $MeshFormat section")
    if not re.search(rb"\$End\w+\s*\Z", content[-4096:]):
        raise ValueError("its last section is not closed, so it may have been cut short")
    version = b"4.0" if header[1] == b"4" else header[1]  # meshio would take Gmsh's "4" for 4.1
    content, name_lines = _cut(b"$MeshFormat\n%b%b" % (version, content[header.end(1) :]), b"PhysicalNames")
    content, entity_bytes = _cut(content, b"Entities")
    names = {
        (int(dimension), int(tag)): name.decode(errors="backslashreplace")
        for dimension, tag, name in re.findall(rb'(\d+)\s+(\d+)\s+"(.*)"', name_lines)
    }
    rest = scratch / "without_groups.msh"
    rest.write_bytes(content)
    mesh = meshio.gmsh.read(rest)

    if entity_bytes:
        take = (
            _binary_numbers(entity_bytes, int(header[3]))
            if header[2] == b"1"
            else _text_numbers(entity_bytes)
        )
        tags = list(_entity_members(mesh, _entities(take, point_size=6 if version == b"4.0" else 3)))
    else:
        tags = [member for member in tagged(mesh.cell_data.get("gmsh:physical", [])) if member.key != 0]
    named = [(names.get((mesh.cells[tag.block].dim, int(tag.key))), tag) for tag in tags]
    return mesh, [tag._replace(key=name) for name, tag in named if name] + tags


def _cut(content: bytes, section: bytes) -> tuple[bytes, bytes]:
    """The file without a section, and that section's body."""
    found = re.search(rb"\$%b[ \t\r]*\n(.*?)\$End%b\s*" % (section, section), content, re.DOTALL)
    return (content[: found.start()] + content[found.end() :], found[1]) if found else (content, b"")


def _text_numbers(body: bytes) -> Callable[[str, int], list[Any]]:
    words = iter(body.split())
    return lambda kind, count: [(float if kind == "d" else int)(next(words)) for _ in range(count)]


def _binary_numbers(body: bytes, size_bytes: int) -> Callable[[str, int], list[Any]]:
    offset = 0

    def take(kind: str, count: int) -> list[Any]:
        nonlocal offset
        layout = struct.Struct(f"={count}{'I' if kind == 'Q' and size_bytes == 4 else kind}")
        offset += layout.size
        return list(layout.unpack_from(body, offset - layout.size))

    return take


def _entities(take: Callable[[str, int], list[Any]], point_size: int) -> Entities:
    """``take(kind, count)`` gives the next numbers, of a kind as in ``struct``."""
    entities = {}
    for dimension, count in enumerate(take("Q", 4)):
        for _ in range(count):
            (entity,) = take("i", 1)
            take("d", 6 if dimension else point_size)  # its bounding box
            # A minus sign only reverses the entity's orientation within the group.
            entities[dimension, entity] = [abs(tag) for tag in take("i", *take("Q", 1))]
            if dimension:
                take("i", *take("Q", 1))  # the entities that bound it
    return entities


def _entity_members(mesh: meshio.Mesh, entities: Entities) -> Iterator[Membership]:
    for block, (cells, entity) in enumerate(zip(mesh.cells, mesh.cell_data["gmsh:geometrical"], strict=True)):
        if len(entity):
            for tag in entities.get((cells.dim, int(entity[0])), []):
                yield Membership(tag, block, np.arange(len(entity)))
