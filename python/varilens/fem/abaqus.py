"""The sets of an Abaqus input file, in full.

Without a word, meshio keeps only the last *NODE block and the last card of each set, ends a block at a
comment, and can give an ELSET to the wrong block. So it gets just the nodes and elements, tidied.
"""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import meshio
import numpy as np

from varilens.fem.groups import Membership


class _Card(NamedTuple):
    keyword: str
    options: dict[str, str]
    data: str

    def words(self) -> list[str]:
        return re.findall(r'"[^"]*"|[^\s,]+', self.data)

    def first_column(self) -> list[int]:
        return [int(number) for number in re.findall(r"^\s*(\d+)", self.data, re.MULTILINE)]


def read_abaqus(path: Path) -> tuple[meshio.Mesh, list[Membership]]:
    cards = _cards(path.read_text(encoding="utf-8-sig", errors="backslashreplace"))
    if any(card.keyword == "include" or "input" in card.options for card in cards):
        raise ValueError("it includes other files: read the one that holds the mesh")
    nodes = [card for card in cards if card.keyword == "node"]
    elements = [card for card in cards if card.keyword == "element" and card.data.strip()]
    node_labels = [label for card in nodes for label in card.first_column()]
    if len(set(node_labels)) < len(node_labels) or sum(card.keyword == "instance" for card in cards) > 1:
        raise ValueError("it has several parts or instances: merge them into one mesh")

    tidy = ["*NODE", *(card.data for card in nodes)]
    for card in elements:
        kind = card.options.get("type", "").upper()
        tidy += [f"*ELEMENT, TYPE={'CPS3' if kind == 'CPE3' else kind}", card.data]
    mesh = meshio.abaqus.read(io.StringIO("\n".join(tidy)))

    node_sets = _sets(cards, "nset", [(card, card.first_column()) for card in nodes])
    mesh.point_sets = {
        name: np.flatnonzero(np.isin(node_labels, labels)) for name, labels in node_sets.items()
    }
    # An element's label and nodes may run over several lines.
    blocks = [
        (card, list(map(int, card.words()[:: 1 + cells.data.shape[1]])))
        for card, cells in zip(elements, mesh.cells, strict=True)
    ]
    block_labels = [np.array(labels) for _, labels in blocks]
    return mesh, [
        Membership(name, block, rows)
        for name, members in _sets(cards, "elset", blocks).items()
        for block, labels in enumerate(block_labels)
        if len(rows := np.flatnonzero(np.isin(labels, members)))
    ]


def _cards(text: str) -> list[_Card]:
    cards = []
    without_comments = re.sub(r"^\*\*.*\n?", "", text, flags=re.MULTILINE)
    for card in re.split(r"^\*", without_comments, flags=re.MULTILINE)[1:]:
        header, _, data = card.partition("\n")
        keyword, *options = header.split(",")
        pairs = (option.partition("=") for option in options)
        cards.append(
            _Card(
                keyword.strip().lower(),
                {key.strip().lower(): value.strip(' \t"') for key, _, value in pairs},
                data,
            )
        )
    return cards


def _sets(cards: list[_Card], kind: str, blocks: Iterable[tuple[_Card, list[int]]]) -> dict[str, np.ndarray]:
    """The labels in each set. Names are alike in any letter case, and keep their first spelling."""
    spellings: dict[str, str] = {}
    sets: dict[str, set[int]] = {}

    def members(card: _Card) -> set[int]:
        name = card.options[kind]
        return sets.setdefault(spellings.setdefault(name.lower(), name), set())

    highest = 0
    for card, labels in blocks:
        highest = max(highest, max(labels, default=0))
        if kind in card.options:
            members(card).update(labels)
    for card in cards:
        if card.keyword == kind and "generate" in card.options:
            for line in filter(str.strip, card.data.splitlines()):
                first, last, *step = map(int, line.replace(",", " ").split())
                members(card).update(range(first, min(last, highest) + 1, *step))
        elif card.keyword == kind:
            for word in card.words():
                name = word.strip('"').lower()
                if not word.isdecimal() and name not in spellings:
                    raise ValueError(
                        f"its set {card.options[kind]!r} refers to {word}, which is no earlier set"
                    )
                members(card).update([int(word)] if word.isdecimal() else sets[spellings[name]])
    return {name: np.fromiter(labels, int) for name, labels in sets.items()}
