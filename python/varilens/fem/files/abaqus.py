"""The nodes, elements and sets of an Abaqus input file.

Without a word, meshio keeps only the last *NODE block and the last card of each set, ends a block at a
comment, and can give an ELSET to the wrong block.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray
from varilens._core import fem as kernels
from varilens.fem.files.source import (
    LOCAL_COORDINATES,
    SIMPLICES,
    Block,
    Labels,
    Membership,
    Source,
    unsupported,
)

# Element types by dimension, each with its number of nodes. A beam's varies, so its first line tells.
_TYPES = {3: r"[AD]?C3D(\d+)\w*", 2: r"(?:CP[SE]|STRI|S|[MR]3D|[AD]C2D)(\d+)\w*", 1: r"(?:T[23]D|B[23])\d\w*"}
_GENERATORS = {"ngen", "nfill", "ncopy", "nmap", "elgen", "elcopy"}


class _Card(NamedTuple):
    keyword: str
    options: dict[str, str]
    data: NDArray[np.uint8]

    def text(self) -> str:
        return self.data.tobytes().decode(errors="backslashreplace")


def read_abaqus(content: bytes) -> Source:
    cards = _cards(content)
    _require_plain_mesh(cards)
    node_cards = [card for card in cards if card.keyword == "node"]
    if not node_cards:
        raise ValueError("it has no *NODE card")
    card_labels, points = zip(*map(_nodes, node_cards), strict=True)
    node_labels = np.concatenate(card_labels)
    nodes = Labels(node_labels, "node")
    element_cards = [card for card in cards if card.keyword == "element" and (card.data > ord(" ")).any()]
    elements = [_elements(card, nodes) for card in element_cards]
    block_labels = [labels for labels, _ in elements]

    members = [
        Membership(name, block, rows)
        for name, chosen in _sets(cards, "elset", zip(element_cards, block_labels, strict=True)).items()
        for block, labels in enumerate(block_labels)
        if len(rows := np.flatnonzero(np.isin(labels, chosen)))
    ]
    point_sets = {
        name: np.flatnonzero(np.isin(node_labels.astype(int), chosen))
        for name, chosen in _sets(cards, "nset", zip(node_cards, card_labels, strict=True)).items()
    }
    return Source(np.concatenate(points), [block for _, block in elements], members, point_sets)


def _cards(content: bytes) -> list[_Card]:
    """Keyword lines begin with one star, and comments with two."""
    headers: list[str] = []
    bodies: list[list[memoryview]] = [[]]
    content, end = content.replace(b"\r", b"\n"), 0
    while (star := content.find(b"*", end)) >= 0:
        line_start = content.rfind(b"\n", 0, star) + 1
        line_end = content.find(b"\n", star) % (len(content) + 1)  # the last line may have no break
        is_data = bool(content[line_start:star].strip())
        bodies[-1].append(memoryview(content)[end : line_end if is_data else star])
        if not is_data and content[star + 1 : star + 2] != b"*":
            headers.append(content[star + 1 : line_end].decode(errors="backslashreplace"))
            bodies.append([])
        end = line_end
    bodies[-1].append(memoryview(content)[end:])

    cards = []
    for header, body in zip(headers, bodies[1:], strict=True):
        keyword, *options = header.split(",")
        pairs = (option.partition("=") for option in options)
        cards.append(
            _Card(
                " ".join(keyword.lower().split()),
                {key.strip().lower(): value.strip(' \t"') for key, _, value in pairs},
                np.frombuffer(body[0] if len(body) == 1 else b"".join(body), np.uint8),
            )
        )
    return cards


def _require_plain_mesh(cards: list[_Card]) -> None:
    keywords = [card.keyword for card in cards]
    if "include" in keywords or any("input" in card.options for card in cards):
        raise ValueError("it includes other files: read the one that holds the mesh")
    if keywords.count("instance") > 1:
        raise ValueError("it has several parts or instances: merge them into one mesh")
    for level in ("part", "assembly", "instance"):
        if keywords.count(level) > keywords.count(f"end {level}"):
            raise ValueError(f"its *{level.upper()} is not closed, so it may have been cut short")
    if generators := _GENERATORS.intersection(keywords):
        raise ValueError(f"it has *{min(generators).upper()}: export it with all nodes and elements listed")
    # One *SYSTEM for all nodes only places the part, as an instance does.
    system, systems = "", set()
    for card in cards:
        if card.keyword == "system":
            system = card.text().strip()
        elif card.keyword == "node":
            systems.add(system)
            if len(systems) > 1 or card.options.get("system", "r").lower() != "r":
                raise ValueError(LOCAL_COORDINATES)


def _nodes(card: _Card) -> tuple[FloatArray, FloatArray]:
    """A line holds a label and up to three coordinates, and perhaps a normal."""
    numbers, counts = kernels.parse_reals(card.data)
    starts = np.cumsum(counts) - counts
    axes = [np.where(counts > axis, numbers.take(starts + axis, mode="clip"), 0) for axis in (1, 2, 3)]
    return numbers[starts], np.column_stack(axes)


def _elements(card: _Card, nodes: Labels) -> tuple[NDArray[np.int64], Block]:
    """An element's label and nodes may run over several lines."""
    kind = card.options.get("type", "").upper()
    numbers, counts = kernels.parse_integers(card.data)
    for dimension, pattern in _TYPES.items():
        if found := re.fullmatch(pattern, kind):
            size = int(found[1]) if dimension > 1 else counts[0] - 1
            if len(numbers) % (1 + size):
                raise ValueError(f"its {kind} elements do not all have a label and {size} nodes")
            rows = numbers.reshape(-1, 1 + size)
            name = SIMPLICES.get(dimension, kind) if size == dimension + 1 else kind
            return rows[:, 0], Block(name, dimension, nodes.rows(rows[:, 1:]))
    raise unsupported(kind or "untyped")


def _sets(
    cards: list[_Card], kind: str, blocks: Iterable[tuple[_Card, NDArray[Any]]]
) -> dict[str, NDArray[Any]]:
    """The labels in each set. Names are alike in any letter case, and keep their first spelling."""
    spellings: dict[str, str] = {}
    sets: dict[str, NDArray[Any]] = {}

    def add(card: _Card, parts: list[Any]) -> None:
        name = spellings.setdefault(card.options[kind].lower(), card.options[kind])
        sets[name] = np.concatenate([sets.get(name, np.empty(0, int)), *parts])

    def members(card: _Card) -> list[Any]:
        if "generate" in card.options:
            lines = (
                map(int, line.replace(",", " ").split())
                for line in card.text().split("\n")
                if line.strip(", \t")
            )
            return [np.arange(first, min(last, highest) + 1, *step) for first, last, *step in lines]
        with suppress(ValueError):
            return [kernels.parse_integers(card.data)[0]]
        words = re.findall(r'"[^"]*"|[^\s,]+', card.text())
        names = [word.strip('"') for word in words if not word.isdecimal()]
        if unknown := [name for name in names if name.lower() not in spellings]:
            raise ValueError(
                f"its set {card.options[kind]!r} refers to {unknown[0]}, which is no earlier set"
            )
        labels = np.array([int(word) for word in words if word.isdecimal()], int)
        return [labels, *(sets[spellings[name.lower()]] for name in names)]

    highest = 0
    for card, labels in blocks:
        highest = max(highest, int(labels.max(initial=0)))
        if kind in card.options:
            add(card, [labels.astype(int)])
    for card in cards:
        if card.keyword == kind:
            add(card, members(card))
    return sets
