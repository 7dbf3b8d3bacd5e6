"""Finds the table in a text file, from its first lines: the separator, the header and the decimal mark."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise

from varilens.tables.cells import decimal_mark, is_missing, is_number, is_unit, is_word, unescape

SEPARATORS = "\t;|, "  # rarest in ordinary text first; the space stands for any run of blanks
SAMPLE_ROWS, SAMPLE_CELLS = 300, 20_000
_NO_NAME = re.compile(r"[\[(].*[\])]|-|%")

Rows = dict[int, list[str]]  # the cells of each line that has any, by the number of the line where it ends


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    header: list[str] | None
    skipped_lines: int  # before the first run
    width: int


def find_layout(content: bytes, separator: str | None, decimal: str | None) -> Layout:
    samples = {each: _sample(content, each) for each in separator or SEPARATORS}
    separator = separator or _best_separator(samples)
    rows = samples[separator]
    if not rows:
        raise ValueError("it is empty")
    header_line, first_line = _find_header(rows)
    header = None if header_line is None else _names(rows[header_line], separator)
    runs = [row for line, row in rows.items() if line >= first_line]
    if header is None and separator == "," and first_line > min(rows) and _may_be_split_decimals(runs):
        raise ValueError(
            f"its header is narrower than {','.join(runs[0])!r}, whose commas may mark decimals; "
            "separate the columns with semicolons"
        )
    if header and runs and separator == " " and len(header) > max(map(len, runs)):
        raise ValueError("blanks separate its columns, but its header has more words than there are columns")
    skipped = max((line for line in rows if line < first_line), default=0)
    decimal = decimal or decimal_mark(runs, separator)
    return Layout(separator, decimal, header, skipped, max(map(len, [*runs, header or []])))


def _sample(content: bytes, separator: str) -> Rows:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
    lines = (line.replace("\t", " ").strip() for line in text)
    reader = csv.reader(lines if separator == " " else text, delimiter=separator, skipinitialspace=True)
    rows: Rows = {}
    count = 0
    with suppress(csv.Error):  # a field beyond the module's limit: the wrong separator, on a wide table
        for row in islice((row for row in reader if "".join(row).strip()), SAMPLE_ROWS):
            rows[reader.line_num] = [cell.strip() for cell in row]
            count += len(row)
            if count > SAMPLE_CELLS and len(rows) > 20:
                break
    return rows


def _best_separator(samples: dict[str, Rows]) -> str:
    shares = {}  # of numbers among the cells, for each separator that splits most lines alike
    for separator, rows in samples.items():
        runs = [row for row in rows.values() if not _is_comment(row)][-30:]
        numeric = [row for row in runs if any(map(is_number, row))]
        split = [row for row in numeric if len(row) > 1]
        if split and len(split) >= len(numeric) / 2:
            cells = [cell for row in split for cell in row if not is_missing(cell)]
            shares[separator] = len(split), sum(map(is_number, cells)) / len(cells)
    if not shares:
        return _only_separator(samples)
    most = max(lines for lines, _ in shares.values())
    best = next(separator for separator, (lines, _) in shares.items() if lines > most / 2)
    # Blanks between numbers with decimal commas, or blanks and tabs mixed.
    blanks_do_better = (
        " " in shares and shares[" "][0] >= shares[best][0] and shares[" "][1] == 1 > shares[best][1]
    )
    return " " if best in ",\t" and blanks_do_better else best


def _only_separator(samples: dict[str, Rows]) -> str:
    """For a single column, or a table of labels alone."""
    for separator in SEPARATORS.strip(" "):
        widths = [len(row) for row in samples[separator].values()]
        if sum(width > 1 for width in widths) > len(widths) / 2:
            return separator
    return ";"


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not is_missing(row[0])


def _word_shapes(row: list[str]) -> set[tuple[int, str]]:
    """Each word with its column, and without its digits, so that run_7 resembles run_12."""
    return {(k, re.sub(r"\d+", "0", cell)) for k, cell in enumerate(row) if is_word(cell)}


def _find_header(rows: Rows) -> tuple[int | None, int]:
    """The line of the header, if there is one, and the first line of runs."""
    lines = list(rows)
    plain = [row for row in rows.values() if not _is_comment(row)] or list(rows.values())
    latest = plain[len(plain) // 2 :][-30:]  # surely runs, and so a guide to what runs look like
    numbers = Counter(k for row in latest for k, cell in enumerate(row) if is_number(cell))
    numeric = {k for k, count in numbers.items() if count > len(latest) / 3}
    filled = Counter(sum(map(bool, row)) for row in latest).most_common(1)[0][0]
    shapes = Counter(shape for row in latest for shape in _word_shapes(row))
    labels = {shape for shape, count in shapes.items() if count > 1}

    def is_run(row: list[str]) -> bool:
        cells = [cell for k, cell in enumerate(row) if k in numeric]
        return 2 * len(row) > filled and not any(map(is_word, cells)) and any(map(is_number, cells))

    # Titles and notes may hold numbers too, so the search ends where three runs follow each other.
    runs = [is_run(row) and not _is_comment(row) for row in rows.values()]
    start = next((i for i in range(len(lines)) if all(runs[i : i + 3])), (*runs, True).index(True))
    wide = [line for line in lines[:start] if sum(map(bool, rows[line])) >= max(filled - 1, min(filled, 2))]
    worded = [
        line for line in wide if any(is_word(cell) for k, cell in enumerate(rows[line]) if k in numeric)
    ]
    textual = [  # a failed run may hold no number either, but its words look like those of other runs
        line
        for line in worded
        if not any(map(is_number, rows[line])) and not labels & _word_shapes(rows[line])
    ]
    names = [line for line in textual if not _are_units(rows[line], rows.get(line - 1, []))]
    header = [  # the candidates, likeliest first
        *(() if numeric else wide or lines),
        *(line for line in reversed(names) if not _is_comment(rows[line])),
        *reversed(names),
        *textual,
        *(line for line in worded if not _is_comment(rows[line])),
        *(
            line
            for line, below in pairwise(lines[start : start + 2])
            if _numbers_columns(rows[line], rows[below])
        ),
    ]
    if not header:
        return None, next(iter([line for line in wide if line not in worded] + lines[start:]), lines[0])
    units = [line for line in wide if (line in textual and line not in names) or set(rows[line]) <= {"-", ""}]
    below = [line for line in lines if line > header[0] and line not in units]
    return header[0], below[0] if below else lines[-1] + 1


def _are_units(row: list[str], above: list[str]) -> bool:
    """Whether a row of words cannot be names: some are in brackets or repeat, or they are units of names."""
    cells = [cell for cell in row if cell]
    if len(set(cells)) < len(cells) or any(map(_NO_NAME.fullmatch, cells)):
        return True
    below_names = len(above) == len(row) > 1 and all(map(is_word, above)) and not _is_comment(above)
    return below_names and sum(map(is_unit, cells)) > len(cells) / 2


def _numbers_columns(row: list[str], following: list[str]) -> bool:
    """Whether this is the header 0, 1, 2... that pandas writes for unnamed columns."""
    cells = row[1:] if row[0] == "" else row
    counted = cells == [str(k) for k in range(len(cells))]
    return counted and (row[0] == "" or (len(cells) > 1 and not any(map(str.isdigit, following))))


def _may_be_split_decimals(runs: list[list[str]]) -> bool:
    return all(re.fullmatch(r"-?\d+([eE][-+]?\d+)?", cell) for row in runs for cell in row)


def _names(row: list[str], separator: str) -> list[str]:
    """A header's names, without the comment sign that NumPy puts before them."""
    if separator == " " and row[0] in ("#", "%"):
        row = row[1:]
    first = re.sub(r"^#\s*(?=\S)", "", row[0])
    return [" ".join(unescape(name).split()) for name in (first, *row[1:])]
