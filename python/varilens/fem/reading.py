"""Reads mesh files through meshio."""

import gzip
import io
from collections import defaultdict
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import meshio
import numpy as np
from numpy.typing import NDArray

from varilens.fem.abaqus import read_abaqus
from varilens.fem.gmsh import read_gmsh
from varilens.fem.groups import Membership, first_copies, listed, tagged
from varilens.fem.mesh import Mesh

MAX_FILE_BYTES = 8 * 2**30
_SIMPLICES = {2: "triangle", 3: "tetra"}
# meshio's readers of these formats wait for ever at the end of a file that was cut short.
_ENDLESS_ON_BYTES = ("ansys", "mdpa", "ply")
_ENDLESS_ON_TEXT = ("off", "tecplot")


class _FileWithEnd(io.FileIO):
    """Raises once a reader has run into its end many times."""

    reads_at_end = 0

    def readinto(self, buffer: Any) -> int | None:
        count = super().readinto(buffer)
        self.reads_at_end += not count
        if self.reads_at_end > 100:
            raise EOFError("it ends too early")
        return count


def read_mesh(path: str | PathLike[str], scale: float, tags: str | None) -> Mesh:
    if not isinstance(path, str | PathLike):
        raise ValueError(f"a mesh file needs a path, not {path!r}")
    if not isinstance(scale, int | float | np.number) or not 0 < scale < np.inf:
        raise ValueError(f"scale must be a positive number, not {scale!r}")
    try:
        with TemporaryDirectory() as scratch:
            source, members = _parse(_unpacked(Path(path), Path(scratch)), Path(scratch), tags)
        return _as_mesh(source, members, scale)
    # meshio's readers check little, so a damaged file can raise nearly anything.
    except Exception as error:
        raise ValueError(f"cannot read the mesh {path}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, ImportError):
        return f"its format needs the package {error.name}"
    if isinstance(error, OSError | EOFError):
        return getattr(error, "strerror", None) or str(error)
    if isinstance(error, ValueError | meshio.ReadError) and str(error):
        return str(error)
    return f"it is damaged, or not in the format that its extension names ({error!r})"


def _unpacked(path: Path, scratch: Path) -> Path:
    """meshio needs a real file, not a stream."""
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as packed, (path := scratch / path.stem).open("wb") as plain:
            while plain.tell() <= MAX_FILE_BYTES and (piece := packed.read(2**20)):
                plain.write(piece)
    if not 0 < path.stat().st_size <= MAX_FILE_BYTES:
        raise ValueError(
            f"it is larger than {MAX_FILE_BYTES // 2**30} GiB" if path.stat().st_size else "it is empty"
        )
    return path


def _parse(path: Path, scratch: Path, tags: str | None) -> tuple[meshio.Mesh, list[Membership]]:
    """Calls the format's own reader, because ``meshio.read`` prints and exits when one fails."""
    file_format = _format(path)
    if file_format == "gmsh":
        source, members = read_gmsh(path, scratch)
    elif file_format == "abaqus":
        source, members = read_abaqus(path)
    else:
        source = _read_format(path, file_format)
        members = list(listed(source.cell_sets))
        if tags is None:
            members += tagged(_default_tags(source))
    if tags is not None:
        if tags not in source.cell_data:
            raise ValueError(f"it has no cell data {tags!r}; it has {list(source.cell_data)}")
        members = [member for member in members if isinstance(member.key, str)]
        members += tagged(source.cell_data[tags])
    return source, members


def _read_format(path: Path, file_format: str) -> meshio.Mesh:
    read = getattr(meshio, file_format.removesuffix("-xml")).read
    if file_format not in _ENDLESS_ON_BYTES + _ENDLESS_ON_TEXT:
        return read(str(path))
    file = io.BufferedReader(_FileWithEnd(path))
    with io.TextIOWrapper(file) if file_format in _ENDLESS_ON_TEXT else file as stream:
        return read(stream)


def _format(path: Path) -> str:
    formats = meshio.extension_to_filetypes.get(path.suffix.lower())
    if not formats or formats[0] in ("svg", "wkt"):  # drawings and maps
        raise ValueError(f"no mesh format has the extension {path.suffix!r}; try .msh, .vtu, .inp or .mesh")
    if "gmsh" in formats:  # Fluent uses the same extension
        with path.open("rb") as file:
            return "ansys" if file.read(1) == b"(" else "gmsh"
    return str(formats[0])


def _default_tags(source: meshio.Mesh) -> list[NDArray[Any]]:
    """Gmsh's physical tags in a converted file, or else the only integer for each cell that there is."""
    if "gmsh:physical" in source.cell_data:
        return list(source.cell_data["gmsh:physical"])
    candidates = [
        blocks
        for blocks in source.cell_data.values()
        if all(tags.dtype.kind in "iu" and tags.size == len(tags) for tags in blocks)
    ]
    return list(candidates[0]) if len(candidates) == 1 else []


def _as_mesh(source: meshio.Mesh, members: list[Membership], scale: float) -> Mesh:
    blocks = source.cells
    dimension = max((block.dim for block in blocks if len(block)), default=0)
    if dimension < 2:
        raise ValueError("it has no triangles or tetrahedra (Gmsh saves only the cells in physical groups)")
    solid = {index: block for index, block in enumerate(blocks) if block.dim == dimension and len(block)}
    if unsupported := sorted({block.type for block in solid.values()} - {_SIMPLICES[dimension]}):
        raise ValueError(
            f"it has {' and '.join(unsupported)} cells, "
            "but only 3-node triangles and 4-node tetrahedra are supported"
        )
    cells = np.concatenate([block.data for block in solid.values()])
    offsets = dict(zip(solid, np.cumsum([0, *map(len, solid.values())]), strict=False))
    # Some formats repeat a cell for each group that it is in.
    kept, renumbered = np.unique(first_copies(cells), return_inverse=True)

    regions, boundaries = defaultdict(list), defaultdict(list)
    tag_dimensions: dict[int, int] = {}
    for key, index, rows in sorted(members, key=lambda member: -blocks[member.block].dim):
        if index in solid:
            regions[key].append(renumbered[offsets[index] + rows])
        # One name in two dimensions means one thing, but tags are counted afresh in each dimension.
        elif isinstance(key, str) or tag_dimensions.setdefault(key, blocks[index].dim) == blocks[index].dim:
            boundaries[key].append(blocks[index].data[rows].ravel())
    for name, nodes in source.point_sets.items():
        boundaries[name].append(np.ravel(nodes))
    return Mesh(
        np.asarray(source.points, dtype=float) * scale,
        cells[kept],
        {key: np.concatenate(parts) for key, parts in regions.items()},
        {key: np.concatenate(parts) for key, parts in boundaries.items()},
    )
