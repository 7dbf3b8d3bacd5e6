"""The report: one HTML file with no script, and nothing to fetch."""

import base64
import io
import re
import warnings
from collections import Counter
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from varilens._files import FilePath, write_whole
from varilens.indices import SobolResult
from varilens.indices.drawing import settings
from varilens.indices.text import percent
from varilens.report.figures import distributions

_MAX_OPEN = 6  # with more outputs, their sections fold away
_MAX_ILLUSTRATED = 12  # outputs with figures of their own
_LEADING_ROWS = 15  # of a table of indices; the others fold away
_MAX_CELLS = 5_000  # outputs times inputs, beyond which each output lists only its leading inputs
_MAX_FAILURES = 50
_SMALLEST_SHOWN = 0.005
_GRADES = ("Unreliable", "Caution", "Reliable")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_report(
    result: SobolResult,
    path: FilePath,
    *,
    title: str = "Sensitivity analysis",
    X: Any = None,
    failures: Mapping[int, str] | None = None,
    modes: Figure | None = None,
) -> None:
    """Write a self-contained HTML report: the verdict, the ranked indices, and the figures behind them.

    Args:
        result: From ``analyze``, ``monte_carlo`` or a surrogate's ``sobol()``.
        path: The file to write.
        title: The page's heading.
        X: The runs' inputs as a data frame, to show beside the failures.
        failures: Why each failed run failed, by its row.
        modes: A figure from `mode_shapes`.
    """
    outputs = result.by_output()
    few = len(outputs) <= _MAX_OPEN
    listed = None if len(outputs) * len(result.input_names) <= _MAX_CELLS else _LEADING_ROWS
    step = -(-len(outputs) // _MAX_ILLUSTRATED)
    sections = [_section(name, one, j % step == 0, listed) for j, (name, one) in enumerate(outputs.items())]
    has_indices = not np.isnan(result.total_order).all()
    overall = None
    if not few and has_indices and result.variance is not None:
        overall = _section("All outputs together", result.overall, True, None)
    has_fit = has_indices and result.predicted is not None
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8")).render(
        title=title,
        result=result,
        sections=sections,
        few=few,
        grades=Counter(section["grade"] for section in sections),
        doubtful=[section for grade in _GRADES[:2] for section in sections if section["grade"] == grade],
        overall=overall,
        heatmap=len(outputs) > 1 and has_indices and _image(result.plot("heatmap")),
        fit=has_fit and _image(result.plot("fit")),
        distributions=result.actual is not None and _image(distributions(result)),
        modes=modes and _image(modes),
        failed=len(failures or ()),
        failures=_failures(failures or {}, X),
        leading=_LEADING_ROWS,
    )
    write_whole(path, page.encode(errors="replace"))


def _section(name: str, one: SobolResult, illustrated: bool, listed: int | None) -> dict[str, Any]:
    grade = one.verdict.partition(":")[0]
    section = {"name": name, "verdict": one.verdict, "grade": grade if grade in _GRADES else ""}
    if np.isnan(one.total_order).all():
        return section | {"verdict": one.verdict or "Constant: it has no indices."}
    rows = _rows(one, listed)
    pairs = _pairs(one)
    return section | {
        "rows": rows,
        "unlisted": len(one.input_names) - len(rows),
        "leaders": [row for row in rows[:3] if row["total"] >= _SMALLEST_SHOWN],
        "groups": one.groups and _rows(one.groups, listed),
        "unexplained": "" if one.unexplained is None else percent(float(one.unexplained)),
        "moments": one.mean is not None and one.variance is not None and (one.mean, one.variance**0.5),
        "pairs": pairs,
        "interactions": illustrated and len(pairs) > 1 and _image(one.plot("interactions")),
        "effects": illustrated and one.main_effects and _image(one.plot("main_effects")),
    }


def _rows(one: SobolResult, listed: int | None) -> list[dict[str, Any]]:
    def interval(values: np.ndarray | None, k: int) -> Any:
        return None if values is None else values[k].tolist()

    return [
        {
            "name": one.input_names[k],
            "total": one.total_order[k],
            "total_interval": interval(one.total_order_interval, k),
            "first": one.first_order[k],
            "first_interval": interval(one.first_order_interval, k),
        }
        for k in np.argsort(-one.total_order, kind="stable")[:listed]
    ]


def _pairs(one: SobolResult) -> list[tuple[str, str, float]]:
    if one.second_order is None:
        return []
    shares = np.triu(one.second_order, 1)
    strong = sorted(np.argwhere(shares >= _SMALLEST_SHOWN).tolist(), key=lambda pair: -shares[*pair])
    return [(one.input_names[i], one.input_names[j], shares[i, j]) for i, j in strong[:5]]


def _failures(failures: Mapping[int, str], X: Any) -> list[dict[str, Any]]:
    shown = []
    for row in list(failures)[:_MAX_FAILURES]:
        cells = {} if X is None else X.iloc[[row]].to_dict("records")[0]
        values = ", ".join(f"{name} = {value}" for name, value in cells.items())
        reason, _, details = failures[row].partition("\n")
        shown.append({"row": row, "reason": reason, "details": f"{values}\n\n{details}".strip()})
    return shown


def _image(figure: Figure) -> str:
    """A data URL for an <img>, where nothing can run. The browser sets the text, so no glyph is missing."""
    buffer = io.StringIO()
    with (
        settings({"svg.fonttype": "none", "svg.hashsalt": "", "svg.image_inline": True}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", dpi=160, metadata=dict.fromkeys(("Date", "Creator")))
    content = _NOT_IN_XML.sub("", buffer.getvalue()).encode(errors="replace")
    return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"
