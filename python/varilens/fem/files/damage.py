"""Signs that a file was cut short, or holds more than meshio's reader takes in. It heeds none of them."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import meshio

_CLOSING_LINE = re.compile(rb"\s*([#%].*|[$*]?end.*|\$fin|.*[>)])?\s*", re.IGNORECASE)


def require_last_line(content: bytes, highest: float = np.inf) -> None:
    """A text that breaks off within its last number still parses. ``highest`` is the most that it can be."""
    last_line = re.split(rb"[\r\n]", content[-1024:])[-1]
    number = re.search(rb"[\s,/](\d+)\s*\Z", b" " + last_line)
    has_every_digit = number and 10 * int(number[1]) > highest
    if not (has_every_digit or _CLOSING_LINE.fullmatch(last_line) or b"\0" in content):
        raise ValueError(
            "its last line has no end, so it may have been cut short; if it is whole, add a line break"
        )


def require_whole(file_format: str, content: bytes, mesh: "meshio.Mesh") -> None:
    """Compare what meshio has read with what the file says of itself."""
    ends_with_node = file_format in ("flac3d", "obj", "off", "su2", "tecplot")
    require_last_line(content, len(mesh.points) if ends_with_node else np.inf)
    if check := _CHECKS.get(file_format):
        check(content, mesh)


def _complete(condition: object, sign: str) -> None:
    if not condition:
        raise ValueError(f"{sign}, so it may have been cut short")


def _announced(pattern: bytes, content: bytes, mesh: "meshio.Mesh") -> None:
    announced, found = sum(map(int, re.findall(pattern, content))), sum(map(len, mesh.cells))
    if found < announced:
        raise ValueError(
            f"{announced - found:,} of its {announced:,} cells are cut off, or of an unknown kind"
        )


def _single(pattern: bytes, content: bytes, what: str) -> None:
    if len(re.findall(pattern, b"\n" + content, re.IGNORECASE)) > 1:
        raise ValueError(f"it has several {what}: merge them into one")


def _mdpa(content: bytes, mesh: "meshio.Mesh") -> None:
    _single(rb"\n[ \t]*Begin Nodes", content, "blocks of nodes")
    _complete(content.count(b"Begin ") <= content.count(b"End "), "a block is not closed")
    nodes = content.partition(b"Begin Nodes")[2].partition(b"\n")[2].partition(b"End Nodes")[0]
    if (np.array(nodes.split()[::4], float) != np.arange(1, len(mesh.points) + 1)).any():
        raise ValueError("its nodes must be numbered 1, 2, 3 and so on")


def _nastran(content: bytes, mesh: "meshio.Mesh") -> None:
    if np.any(mesh.point_data.get("nastran:ref", 0)):
        raise ValueError("it has nodes in a local coordinate system: export it in the global one")
    bulk = content.partition(b"BEGIN BULK")[2]
    if re.search(rb"\n *INCLUDE", bulk, re.IGNORECASE):
        raise ValueError("it includes other files: read the one that holds the mesh")
    if re.search(rb"\n(?!CTRIA|CTETRA|CQUAD|CHEXA|CPENTA)(?i:CTRIA|CTETRA|CQUAD|CHEXA|CPENTA)", bulk):
        raise ValueError("it has elements whose cards are not named in capitals")


def _permas(content: bytes, _: "meshio.Mesh") -> None:
    _single(rb"\n\$COOR", content, "blocks of nodes")
    _complete(
        re.search(rb"\n *\$(END STRUCTURE|EXIT|FIN)", content, re.IGNORECASE), "it has no $END STRUCTURE"
    )
    if re.search(rb"\$COOR.*\b(CYL|SPH|RSYS)", content, re.IGNORECASE):
        raise ValueError("it has nodes in a local coordinate system: export it in the global one")


def _stl(content: bytes, mesh: "meshio.Mesh") -> None:
    is_binary = len(content) == 84 + 50 * sum(map(len, mesh.cells))
    _complete(
        is_binary or re.search(rb"\n[ \t]*endsolid.*\s*\Z", content[-1024:]), "it does not end with endsolid"
    )


def _su2(content: bytes, mesh: "meshio.Mesh") -> None:
    _single(rb"\n[ \t]*NPOIN=", content, "zones")
    _announced(rb"\n[ \t]*(?:NELEM|MARKER_ELEMS)=\s*(\d+)", content, mesh)
    markers = re.search(rb"\n[ \t]*NMARK=\s*(\d+)", content)
    _complete(markers and int(markers[1]) <= content.count(b"MARKER_ELEMS="), "it lacks NMARK or a marker")


def _vtk(content: bytes, mesh: "meshio.Mesh") -> None:
    _announced(rb"\nCELL_TYPES +(\d+)", content, mesh)
    _complete(not re.search(rb"\nCELL_DATA\s*\d*\s*\Z", content[-99:]), "its CELL_DATA is empty")


_CHECKS: dict[str, Callable[[bytes, "meshio.Mesh"], None]] = {
    "mdpa": _mdpa,
    "nastran": _nastran,
    "permas": _permas,
    "ply": lambda content, mesh: _announced(rb"\nelement face +(\d+)", content, mesh),
    "stl": _stl,
    "su2": _su2,
    "tecplot": lambda content, _: _single(rb"\n[ \t]*ZONE\b", content, "zones"),
    "vtk": _vtk,
    "vtu": lambda content, mesh: _announced(rb'NumberOfCells="\s*(\d+)', content, mesh),
}
