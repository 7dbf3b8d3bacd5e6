"""Abaqus input files, and the places where meshio would misread them without a word.

It keeps only the last *NODE block and the last card of each set, reads only the first name on a line of
set names, and gives the n-th ELSET of the *ELEMENT cards to the n-th block, whether or not they match.
"""

import re
from collections import Counter
from pathlib import Path

import meshio
import numpy as np

from varilens.fem.groups import Membership, listed

_CARD = re.compile(
    r"^\*(node|element|nset|elset)[ \t]*(,.*)?\n((?:(?!\*).*\n?)*)", re.IGNORECASE | re.MULTILINE
)


def read_abaqus(path: Path) -> tuple[meshio.Mesh, list[Membership]]:
    """Sets that cannot be read in full are left out, so that asking for one is an error."""
    text = path.read_text(errors="replace")
    cards = [(card[1].lower(), card[2] or "", card[3]) for card in _CARD.finditer(text)]
    if sum(keyword == "node" for keyword, _, _ in cards) != 1:
        raise ValueError("it must have exactly one *NODE block of its own: merge its parts into one mesh")
    mesh = meshio.abaqus.read(path)
    block_sets = [_option(options, "elset") for keyword, options, _ in cards if keyword == "element"]
    if len(block_sets) != len(mesh.cells):
        raise ValueError("its *ELEMENT blocks must not come from included files")

    sets = [(kind, _option(options, kind), body) for kind, options, body in cards if kind.endswith("set")]
    counts = Counter((kind, name) for kind, name, _ in sets) + Counter(
        ("elset", name) for name in set(block_sets)
    )
    whole = {
        (kind, name)
        for kind, name, body in sets
        if counts[kind, name] == 1 and not re.search(r"[^\d\s,]", body)
    }
    mesh.point_sets = {name: nodes for name, nodes in mesh.point_sets.items() if ("nset", name) in whole}
    members = list(listed({name: rows for name, rows in mesh.cell_sets.items() if ("elset", name) in whole}))
    return mesh, members + [
        Membership(name, block, np.arange(len(mesh.cells[block])))
        for block, name in enumerate(block_sets)
        if name and counts["elset", name] == 1
    ]


def _option(options: str, name: str) -> str:
    found = re.search(rf",\s*{name}\s*=([^,]*)", options, re.IGNORECASE)
    return found[1].strip() if found else ""
