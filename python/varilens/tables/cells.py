"""What one cell of text means: a number in some spelling, a missing value, or a label."""

import re
from collections.abc import Iterable

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "<NA>")
# Among numbers these mean "no value" too, but elsewhere they may be labels.
_NO_NUMBER = re.compile(
    r"|[-+]?nan(\(ind\))?|n/?a|<na>|null|none|missing|[-\u2013\u2014.?]|#[a-z/0]+[!?]?", re.I
)
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_SPELLINGS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)
_ACCOUNTING_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
_PLAIN = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d{1,4})?")  # the usual spellings, which are quick to tell
_NUMBER = {
    mark: re.compile(
        rf"(?P<sign>[-+]?)(?=[{mark}]?\d)(?P<whole>\d*|[1-9]\d{{0,2}}(?:[{groups}'\s]\d{{3}})+)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?:[eEdD](?P<exponent>[-+]?\d{{1,4}}))?\s?(?P<percent>%?)"
    )
    for mark, groups in ((".", ","), (",", "."))
}


def is_missing(cell: str) -> bool:
    return _NO_NUMBER.fullmatch(cell) is not None


def _value(cell: str, mark: str) -> float | None:
    cell = cell.translate(_SPELLINGS).replace("\N{FULLWIDTH FULL STOP}", ".")
    match = _NUMBER[mark].fullmatch(_ACCOUNTING_MINUS.sub(r"-\1\2", cell))
    if match is None:
        return float(cell) if re.fullmatch(r"[-+]?inf(inity)?", cell, re.I) else None
    whole, exponent = (
        re.sub(r"\D", "", match["whole"]),
        int(match["exponent"] or 0) - 2 * len(match["percent"]),
    )
    return float(f"{match['sign']}{whole}.{match['fraction'] or 0}e{exponent}")


def number(cell: str, mark: str = ".") -> float | None:
    """The number in a cell, if any. The decimal ``mark`` settles spellings such as 1,234."""
    value = _value(cell, mark)
    return _value(cell, "," if mark == "." else ".") if value is None else value


def is_number(cell: str) -> bool:
    return _PLAIN.fullmatch(cell) is not None or number(cell) is not None


def shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that is a number with only one of the two."""
    for cell in cells:
        if "," in cell or "." in cell:
            point, comma = _value(cell, "."), _value(cell, ",")
            if (point is None) != (comma is None):
                return "." if comma is None else ","
    return None


def decimal_mark(cells: list[str], separator: str) -> str:
    """The decimal mark of a table. Semicolons separate columns where commas mark decimals."""
    if mark := shown_mark(cells):
        return mark
    doubtful = next((cell for cell in cells if "," in cell and is_number(cell)), None)
    if doubtful and separator != ";":
        raise ValueError(
            f"the comma in {doubtful!r} may mark decimals or thousands; "
            "name the decimal mark with --decimal (in Python, decimal=)"
        )
    return "," if doubtful else "."


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
