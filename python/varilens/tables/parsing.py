"""Splits text into columns of numbers or of text, through Arrow's parser."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from varilens.tables import cells
from varilens.tables.columns import Column, is_empty, is_text
from varilens.tables.layout import Layout

_COMMENT = rb"#(?<![^\r\n]#)[ #][^\r\n]*"  # at the start of a line, and not a cell such as #N/A
_QUOTED = rb'"[^"]*(?:""[^"]*)*"'
_BARE_SEPARATORS = rb'\n(?:[,;|\t ]|\xc2\xa0|" *")+(?=\n|$)'  # a row of NaNs stays: it is a failed run
_INTEGER = re.compile(r"[-+]?\d{1,20}")
_BLANK_LINE = rb"\n[ \t]+(?=\n|$)"
_BLOCK_BYTES, _BYTES_A_CELL = 2**20, 1000  # Arrow needs a row to fit in a block


def parse(content: bytes, layout: Layout) -> list[Column]:
    """The columns below the header."""
    from pyarrow import ArrowInvalid

    content = _as_csv(content, layout.separator)
    with suppress(ArrowInvalid):
        columns = _columns(content, layout)
        if any(not is_text(column) and not is_empty(column).any() for column in columns):  # no row is blank
            return columns
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    content = re.sub(_BARE_SEPARATORS if layout.width > 1 else _BLANK_LINE, b"\n", content)
    return _columns(_padded(content, layout), layout)


def _as_csv(content: bytes, separator: str) -> bytes:
    """Without what Arrow does not know: comments, runs of blanks, and blanks before a quoted cell."""
    has_quotes = b'"' in content
    if has_quotes and (
        (b"#" in content and re.search(_COMMENT, content)) or (separator != " " and b' "' in content)
    ):
        start = rb"(?<!\S)" if separator == " " else rb"(?<![^%b\r\n]) *" % separator.encode()
        content = re.sub(rb"%b(%b)|%b" % (start, _QUOTED, _COMMENT), rb"\1", content)
    elif b"#" in content:
        content = re.sub(_COMMENT, b"", content)
    if separator == " ":
        split: Any = re.compile(rb"%b\S*|\S+" % _QUOTED).findall if has_quotes else bytes.split
        return b"\n".join(b" ".join(split(line)) for line in content.splitlines())
    return content


def _padded(content: bytes, layout: Layout) -> bytes:
    """With empty cells added to the rows that are too short."""
    uneven: list[Any] = []

    def note(row: Any) -> str:
        uneven.append(row)
        return "skip"

    _read(content, layout, layout.textual, note)
    content = b"\n%b\n" % content  # so that each row lies between two line ends
    line = layout.skipped_lines
    pieces = [b"\n".join(content.split(b"\n", line + 1)[: line + 1])]
    end = len(pieces[0])
    for row in uneven:
        text = f"\n{row.text}\n".encode()
        start, end = end, content.index(text, end) + len(text) - 1
        line += content.count(b"\n", start, end)
        _require_paddable(row.text, row.actual_columns, line, layout)
        pieces += [content[start:end], layout.separator.encode() * (layout.width - row.actual_columns)]
    return b"".join([*pieces, content[end:]])[1:]


def _require_paddable(text: str, count: int, line: int, layout: Layout) -> None:
    if count > layout.width:
        raise ValueError(f"line {line} has {count} values, but the lines above it have {layout.width}")
    if text.count('"') % 2 and re.search(f'(^|[{layout.separator}])"[^"]*$', text):
        raise ValueError(f"a stray quotation mark in {text[:40]!r} is never closed")
    width = len(layout.header or ()) or layout.width
    if layout.separator == " " and count < width and cells.is_number(text.split()[count > 2]):
        raise ValueError(
            f"line {line} has {count} of {width} values, and blanks do not show which is missing; "
            "write nan in its place"
        )


def _read(content: bytes, layout: Layout, textual: set[int], on_uneven_row: Any = None) -> Any:
    import pyarrow as pa
    from pyarrow import csv

    return csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(
            column_names=list(map(str, range(layout.width))),
            skip_rows=layout.skipped_lines,
            block_size=min(_BLOCK_BYTES + _BYTES_A_CELL * layout.width, 2**30),
            use_threads=on_uneven_row is None,  # which must see the rows in order
        ),
        csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=b'"' in content, invalid_row_handler=on_uneven_row
        ),
        csv.ConvertOptions(
            column_types={str(k): pa.dictionary(pa.int32(), pa.string()) for k in textual},
            decimal_point=layout.decimal,
            null_values=cells.MISSING,
            true_values=[],
            false_values=[],
        ),
    )


def _columns(content: bytes, layout: Layout) -> list[Column]:
    """Arrow's own ``to_numpy`` would import pandas."""
    import pyarrow as pa

    table = _read(content, layout, layout.textual)
    # Arrow also finds dates, times and hexadecimal numbers. These are labels, and stay as they are written.
    hexadecimal = pa.int64() in table.schema.types and any(
        content.find(b"0" + x, 0, content.rfind(x) + 1) >= 0
        for x in (b"x", b"X")  # rfind only saves time
    )
    if misread := {
        k
        for k, kind in enumerate(table.schema.types)
        if pa.types.is_temporal(kind) or (hexadecimal and kind == pa.int64())
    }:
        table = _read(content, layout, layout.textual | misread)
    columns = []
    for k, column in enumerate(table.columns):
        if column.null_count == len(column):
            columns.append(np.full(len(column), np.nan))
        elif column.type in (pa.float64(), pa.int64()):
            (batch,) = table.select([k]).combine_chunks().to_batches()
            columns.append(batch.to_tensor(null_to_nan=column.null_count > 0).to_numpy().ravel())
        elif pa.types.is_dictionary(column.type):
            coded = column.combine_chunks()
            columns.append(_cells(coded.dictionary)[np.from_dlpack(coded.indices).astype(np.intp)])
        else:
            columns.append(_cells(column))
    return columns


def _cells(array: Any) -> Column:
    """Integers if all are, and otherwise text."""
    texts = [cell.strip().replace("\r\n", "\n") for cell in array.to_pylist()]
    if all(map(_INTEGER.fullmatch, texts)):
        for dtype in (np.int64, np.uint64):
            with suppress(OverflowError):
                return np.array(list(map(int, texts)), dtype)
    return np.array([None if cell in cells.MISSING else cell for cell in texts], object)
