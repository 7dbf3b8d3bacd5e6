"""Finds the table in a text file, from its first lines: the separator, the header and the decimal mark."""

import re
from typing import NamedTuple

from varilens.tables.cells import decimal_mark, is_word, unescape
from varilens.tables.header import find_header
from varilens.tables.lines import first_rows

_ODD_INTEGER = re.compile(r"\+\d+|\d{19,20}")  # Arrow would make floats of these


class Layout(NamedTuple):
    separator: str
    decimal: str
    header: list[str] | None
    skipped_lines: int  # before the first run
    width: int
    textual: set[int]  # the columns whose cells Arrow must not interpret


def find_layout(content: bytes, separator: str | None, decimal: str | None) -> Layout:
    rows, separator = first_rows(content, separator)
    if not rows:
        raise ValueError("it is empty")
    header_line, first_line = find_header(rows)
    header = None if header_line is None else _names(rows[header_line], separator)
    runs = [row for line, row in rows.items() if line >= first_line]
    if not runs:
        raise ValueError("it has no rows below its header")
    if header is None and separator == "," and first_line > min(rows) and _may_be_split_decimals(runs):
        raise ValueError(
            f"its header is narrower than {','.join(runs[0])!r}, whose commas may mark decimals; "
            "separate the columns with semicolons"
        )
    if header and separator == " " and len(header) > max(map(len, runs)):
        raise ValueError("blanks separate its columns, but its header has more words than there are columns")
    skipped = max((line for line in rows if line < first_line), default=0)
    decimal = decimal or decimal_mark(runs, separator)
    textual = {k for row in runs[:5] for k, cell in enumerate(row) if is_word(cell)}
    textual |= {k for row in runs for k, cell in enumerate(row) if _ODD_INTEGER.fullmatch(cell)}
    return Layout(separator, decimal, header, skipped, max(map(len, [*runs, header or []])), textual)


def _may_be_split_decimals(runs: list[list[str]]) -> bool:
    return all(re.fullmatch(r"-?\d+([eE][-+]?\d+)?", cell) for row in runs for cell in row)


def _names(row: list[str], separator: str) -> list[str]:
    """A header's names, without the comment sign that NumPy puts before them."""
    if separator == " " and row[0] in ("#", "%"):
        row = row[1:]
    first = re.sub(r"^#\s*(?=\S)", "", row[0])
    return [" ".join(unescape(name).split()) for name in (first, *row[1:])]
