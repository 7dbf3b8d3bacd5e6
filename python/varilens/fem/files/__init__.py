"""Reads mesh files: Gmsh's and Abaqus's here, and the others through meshio."""

import gzip
import re
from codecs import BOM_UTF8
from io import BytesIO
from pathlib import Path

import numpy as np

from varilens._files import FilePath, as_path
from varilens.fem.files.abaqus import read_abaqus
from varilens.fem.files.gmsh import read_gmsh
from varilens.fem.files.source import Source
from varilens.fem.mesh import Mesh

MAX_FILE_BYTES = 8 * 2**30


def read_mesh(path: FilePath, scale: float, tags: str | None) -> Mesh:
    path = as_path(path, "a mesh")
    if not isinstance(scale, int | float | np.number) or not 0 < scale < np.inf:
        raise ValueError(f"scale must be a positive number, not {scale!r}")
    try:
        source = _parse(path, tags)
        if tags is not None:
            source.retag(tags)
        return source.mesh(scale)
    # meshio's readers check little, so a damaged file can raise nearly anything.
    except Exception as error:
        raise ValueError(f"cannot read the mesh {path}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, ImportError):
        return f"its format needs the package {error.name}"
    if isinstance(error, OSError | EOFError):
        return getattr(error, "strerror", None) or str(error)
    if (isinstance(error, ValueError) or type(error).__name__ == "ReadError") and str(error):
        return str(error)
    return f"it is damaged, or not in the format that its extension names ({error!r})"


def _parse(path: Path, tags: str | None) -> Source:
    packed = path.suffix.lower() == ".gz"
    suffix = (path.with_suffix("") if packed else path).suffix.lower()
    _require_size(path.stat().st_size)
    content = (_unpacked(path) if packed else path.read_bytes()).removeprefix(BOM_UTF8)
    if not content:
        raise ValueError("it is empty")
    if suffix == ".msh" and not re.match(rb"\s*\(", content):  # Fluent uses the same extension
        return read_gmsh(content, tags)
    if suffix == ".inp":
        return read_abaqus(content)
    from varilens.fem.files.others import read_other

    return read_other(path, suffix, content)


def _unpacked(path: Path) -> bytes:
    with gzip.open(path) as file, BytesIO() as content:
        while piece := file.read(2**20):
            _require_size(content.tell() + content.write(piece))
        return content.getvalue()


def _require_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES // 2**30} GiB")
