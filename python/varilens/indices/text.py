"""A result as ranked tables, in plain text or HTML."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from varilens.indices.result import SobolResult

_MAX_FULL_TABLES = 12  # with more outputs, each gets one line
_PAIRS_SHOWN = 3
_SMALLEST_SHOWN = 0.005  # of a pair, or of an input in an output's one line
_BAR_WIDTH = 20


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[list[str]]  # the header first
    notes: list[str]


def percent(share: float) -> str:
    """A share as a percentage with two significant digits."""
    if 0 <= share < 1e-6:
        return "less than 0.0001%"
    return f"{float(f'{100 * share:.2g}'):g}%"


def missed_share(unexplained: float) -> str:
    """Cross-validation can find more than the whole variance unexplained."""
    return percent(unexplained) if unexplained < 1 else "all"


def as_text(result: SobolResult) -> str:
    blocks = []
    for section in _sections(result):
        widths = [max(map(len, column)) for column in zip(*section.rows, strict=True)]
        table = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in section.rows]
        blocks.append("\n".join([section.title, *table, *(f"  {note}" for note in section.notes)]))
    return "\n\n".join(blocks)


def as_html(result: SobolResult) -> str:
    parts = []
    for section in _sections(result):
        parts.append(f"<p><strong>{escape(section.title)}</strong></p><table>")
        for number, row in enumerate(section.rows):
            tag = "td" if number else "th"
            cells = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)
            parts.append(f"<tr>{cells}</tr>")
        parts += ["</table>", *(f"<p>{escape(note)}</p>" for note in section.notes)]
    parts += [f"<p>Warning: {escape(warning)}</p>" for warning in result.warnings]
    return f"<div>{''.join(parts)}</div>"


def _sections(result: SobolResult) -> Iterator[Section]:
    outputs = result.by_output()
    if len(outputs) > _MAX_FULL_TABLES:
        yield _summary(outputs)
        outputs = {} if result.variance is None else {"All outputs, weighted by variance": result.overall}
    for name, one in outputs.items():
        if np.isnan(one.total_order).all():
            yield Section(name, [], [one.verdict or "Constant: it has no indices."])
            continue
        title = name if one.runs is None else f"{name} ({one.runs:,} runs)"
        yield Section(title, _ranked_rows(one, "input"), list(_notes(one)))
        if one.groups:
            yield Section(f"{name}, by group", _ranked_rows(one.groups, "group"), [])


def _ranked_rows(one: SobolResult, label: str) -> list[list[str]]:
    columns = [[label, *one.input_names]]
    for title, values, interval in (
        ("total", one.total_order, one.total_order_interval),
        ("first-order", one.first_order, one.first_order_interval),
    ):
        columns.append([title, *(f"{value:.4f}" for value in values)])
        if interval is not None:
            level = "" if one.confidence is None else f"{100 * one.confidence:g}% "
            columns.append([f"{level}interval", *(f"[{low:.4f}, {high:.4f}]" for low, high in interval)])
    columns.append(
        ["", *("#" * round(_BAR_WIDTH * share) for share in np.nan_to_num(one.total_order.clip(0, 1)))]
    )
    order = np.argsort(-one.total_order, kind="stable")
    return [[column[row] for column in columns] for row in (0, *(order + 1))]


def _notes(one: SobolResult) -> Iterator[str]:
    if one.second_order is not None:
        rows, columns = np.triu_indices(len(one.input_names), 1)
        shares = one.second_order[rows, columns]
        pairs = [
            f"{one.input_names[rows[pair]]} with {one.input_names[columns[pair]]} {shares[pair]:.3f}"
            for pair in np.argsort(-shares)[:_PAIRS_SHOWN]
            if shares[pair] >= _SMALLEST_SHOWN
        ]
        if pairs:
            yield f"Strongest interactions: {', '.join(pairs)}"
    if one.unexplained is not None:
        missed = missed_share(float(one.unexplained))
        yield f"Cross-validated fit error: {missed} of the variance is unexplained"
    yield from filter(None, one.verdicts)


def _summary(outputs: dict[str, SobolResult]) -> Section:
    rows = [["output", "largest total indices", "unexplained", "verdict"]]
    for name, one in outputs.items():
        leaders = [k for k in np.argsort(-one.total_order)[:3] if one.total_order[k] >= _SMALLEST_SHOWN]
        ranking = ", ".join(f"{one.input_names[k]} {one.total_order[k]:.3f}" for k in leaders)
        missed = percent(float(one.unexplained)) if leaders and one.unexplained is not None else ""
        rows.append([name, "constant" if one.constant else ranking, missed, one.verdict.partition(":")[0]])
    return Section(f"{len(outputs)} outputs", rows, [])
