"""Finds a program's outputs in the text that it wrote."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from varilens.runs.outcome import RunError

Outputs = int | Sequence[str] | Mapping[str, str] | None

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|nan|inf(?:inity)?)"
_SEPARATORS = re.compile(r"[\s,;]+")


def check_outputs(outputs: Outputs) -> None:
    if isinstance(outputs, Mapping) and outputs:
        for name, pattern in outputs.items():
            try:
                if re.compile(pattern).groups != 1:
                    raise re.error("it needs one group in parentheses, around the number")
            except (re.error, TypeError) as error:
                raise ValueError(f"outputs.{name} is not a usable regular expression: {error}") from None
    elif isinstance(outputs, list | tuple):
        if (
            not outputs
            or not all(isinstance(name, str) for name in outputs)
            or len(set(outputs)) < len(outputs)
        ):
            raise ValueError(f"outputs must list names that differ, not {outputs!r}")
    elif outputs is not None and (type(outputs) is not int or outputs < 1):
        raise ValueError(f"outputs must be a count, a list of names or a table of patterns, not {outputs!r}")


def read_outputs(text: str, outputs: Outputs) -> Any:
    """By each output's pattern; else as JSON; else after each output's name; else as bare numbers."""
    if isinstance(outputs, Mapping):
        return {name: _last_match(text, name, pattern) for name, pattern in outputs.items()}
    names = outputs if isinstance(outputs, list | tuple) else ()
    count = len(names) or (outputs if isinstance(outputs, int) else 1)
    lines = [line for line in text.splitlines() if line.strip()] or [""]
    values = _json(text) or _json(lines[-1])
    if isinstance(values, dict):
        if missing := [name for name in names if name not in values]:
            raise RunError(f"its JSON has no {missing[0]!r}, only {', '.join(map(repr, values))}")
        return {name: values[name] for name in names} or values
    if values is None:
        labelled = {name: _labelled(text, name) for name in names}
        if names and None not in labelled.values():
            return labelled
        header = [cell.strip("\"'") for cell in _SEPARATORS.split(lines[0].strip())]
        values = _numbers(text)
        if values is None or (len(values) != count and outputs is not None):
            values = _numbers(lines[-1])
        if values and names and len(header) == len(values) and set(names) <= set(header):
            return {name: values[header.index(name)] for name in names}
    if not values:
        wanted = "lines of the form 'name = number' for each output, " if names else ""
        raise RunError(f"its output has no JSON, {wanted}and no last line of numbers: {lines[-1][:200]!r}")
    if len(values) != count:
        raise RunError(f"it gave {len(values)} numbers, not {count}; 'outputs' says how many there are")
    return dict(zip(names, values, strict=True)) if names else values if count > 1 else values[0]


def _json(text: str) -> Any:
    with suppress(ValueError):
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
    return None


def _number(text: str) -> float | None:
    """Fortran writes a D before the exponent."""
    return float(text.lower().replace("d", "e")) if re.fullmatch(_NUMBER, text, re.I) else None


def _numbers(text: str) -> list[Any] | None:
    numbers = [_number(cell) for cell in _SEPARATORS.split(text) if cell]
    return None if None in numbers else numbers


def _labelled(text: str, name: str) -> float | None:
    """The number after the last 'name =' or 'name:' that begins a line or follows a number or a comma."""
    found = re.findall(rf"(?:^|[,;]|\d[ \t])[ \t]*{re.escape(name)}[ \t]*[=:][ \t]*(\S*)", text, re.M)
    return _number(found[-1].rstrip(",;")) if found else None


def _last_match(text: str, name: str, pattern: str) -> float:
    found = re.findall(pattern, text, re.M)
    if not found:
        raise RunError(f"nothing in its output matches the pattern for {name!r}")
    if (number := _number(found[-1].strip())) is None:
        raise RunError(f"the pattern for {name!r} finds {found[-1][:200]!r}, which is not a number")
    return number
