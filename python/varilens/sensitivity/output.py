"""The analysis of one output of a table."""

from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from varilens._checks import FloatArray, is_constant
from varilens.indices.text import percent
from varilens.inputs import Marginal
from varilens.sensitivity import diagnostics, strays, verdict
from varilens.sensitivity.extrapolation import doubtful_share
from varilens.sensitivity.intervals import Uncertainty
from varilens.sensitivity.outliers import fit_without_outliers
from varilens.sensitivity.table import Table
from varilens.sensitivity.verdict import Finding, listed, rows_text
from varilens.surrogates.chaos.basis import Basis, IntArray
from varilens.surrogates.chaos.expansion import Expansion
from varilens.surrogates.chaos.fitting import Fit
from varilens.surrogates.chaos.tails import Tails
from varilens.surrogates.chaos.variances import group_members

_LEAST_RUNS = 3
_SOLVER_NOISE = 1e-6  # variation below this share of the value is round-off, if no input explains it
_CURVE_POINTS = 51


@dataclass
class OutputAnalysis:
    """Numbers by their names in SobolResult. Whatever an output lacks is left out."""

    basis: Basis
    expansion: Expansion
    verdict: str
    warnings: list[str]
    numbers: dict[str, Any] = field(default_factory=dict)
    group_numbers: dict[str, Any] = field(default_factory=dict)


class Analyst:
    """What the outputs of a table share."""

    def __init__(self, table: Table, confidence: float, seed: int, threads: int, stop: Event) -> None:
        self._table, self._confidence, self._seed = table, confidence, seed
        self._threads = max(threads // table.Y.shape[1], 1)  # for each output
        X = table.X[table.usable]
        self._tails = Tails(table.inputs, X, seed, stop, table.unused)
        self._basis = self._tails.basis
        self._randomness = np.zeros(X.shape[1]) if table.declared else diagnostics.randomness(X)
        self.grids = [
            marginal.ppf([0.5]) if k in table.unused else _grid(marginal)
            for k, marginal in enumerate(table.inputs.marginals)
        ]
        points = max(map(len, self.grids))
        self._grid = np.column_stack([np.resize(grid, points) for grid in self.grids])

    def analyse(self, y: FloatArray) -> OutputAnalysis:
        table = self._table
        y, findings = self._without_code(y)
        findings += self._failures(y)
        rows = np.flatnonzero(table.usable & np.isfinite(y))
        shortage = verdict.shortage(len(np.unique(table.sites[rows])), self._basis.varying)
        if len(rows) > 1 and is_constant(y[rows]):
            return _constant(self._basis, y[rows], findings)
        if len(rows) < _LEAST_RUNS or not self._basis.varying:
            text = shortage or "Unreliable: no input varies, so the indices mean nothing."
            mean = float(np.median(y[rows])) if len(rows) else np.nan
            return OutputAnalysis(
                self._basis, Expansion.constant(mean), text, [*(f.text for f in findings), text]
            )

        def fit_rows(chosen: IntArray) -> Fit:
            return self._tails.fit(
                table.X[rows[chosen]], y[rows[chosen]], table.sites[rows[chosen]], self._threads
            )

        fit, wild = fit_without_outliers(fit_rows, table.X[rows], y[rows])
        if (
            fit.unexplained > 0.5
            and fit.expansion.scale < _SOLVER_NOISE * abs(fit.expansion.mean)
            and not shortage
        ):
            return _constant(self._basis, y[rows], findings)
        if len(wild):
            where = rows_text(np.isin(np.arange(len(y)), rows[wild]))
            values = ", ".join(f"{value:g}" for value in y[rows[wild]])
            findings.append(
                Finding(
                    f"Left out {where} as outliers: no fit to the other runs comes near {values}.",
                    f"the indices hold only if the outliers that were left out, {where}, are errors",
                )
            )
        rows = np.delete(rows, wild)
        if table.curves is not None:
            # Only the error is judged on whole curves: a search that starts without one often ends worse.
            check = self._tails.fit_in(fit.basis, table.X[rows], y[rows], table.curves[rows], self._threads)
            fit = fit.doubted(check.unexplained)
        return self._described(fit, y, rows, findings + _dominance(y, rows, fit), shortage)

    def _without_code(self, y: FloatArray) -> tuple[FloatArray, list[Finding]]:
        """Mark as failed the runs that share a value such as -999, unless it may be a regime of the model."""
        table = self._table
        known = table.usable & np.isfinite(y)
        if (value := strays.lone_value(y[known])) is None:
            return y, []
        marked = known & (y == value)
        text = f"The value {value:g} stands in {rows_text(marked)}, far from all others."
        causes = diagnostics.clustered_by(table.X[known], marked[known], table.inputs, table.unused)
        if causes and not strays.is_code(value):
            return y, [Finding(f"{text} It was kept. If it marks failed runs, replace it by NaN.")]
        caveat = f"the indices hold only if {value:g} marks failed runs"
        return np.where(marked, np.nan, y), [Finding(f"{text} It was taken to mark failed runs.", caveat)]

    def _failures(self, y: FloatArray) -> list[Finding]:
        table = self._table
        failed = table.usable & ~np.isfinite(y)
        if not failed.any():
            return []
        text = f"Left out {rows_text(failed)} that failed: the output is missing or infinite."
        causes = diagnostics.clustered_by(
            table.X[table.usable], failed[table.usable], table.inputs, table.unused
        )
        if not causes:
            return [Finding(text)]
        return [
            Finding(
                f"{text} The failures cluster: they depend on {listed(causes)}.",
                f"the failed runs cluster in a region set by {listed(causes)}, so the indices rest on a "
                "guess at the output there, where it may not even exist",
            )
        ]

    def _described(
        self, fit: Fit, y: FloatArray, rows: IntArray, findings: list[Finding], shortage: str | None
    ) -> OutputAnalysis:
        expansion, extrapolated = fit.expansion, doubtful_share(fit, self._tails)
        uncertainty = Uncertainty(fit, self._randomness, extrapolated, self._seed)
        numbers: dict[str, Any] = uncertainty.indices(self._confidence)
        members = group_members(self._table.inputs)
        group_numbers = uncertainty.indices(self._confidence, members) if members else {}
        widest = max(np.diff(numbers[f"{name}_order_interval"]).max() for name in ("first", "total"))
        text, bad = verdict.judge(fit.unexplained, extrapolated, widest, [*self._table.findings, *findings])
        text = shortage or text
        if text.startswith("Unreliable"):
            for found in (numbers, group_numbers):
                for name in [name for name in found if name.endswith("_interval")]:
                    found[name][:] = 0, 1

        actual, predicted = np.full((2, len(y)), np.nan)
        actual[rows], predicted[rows] = y[rows], y[rows] - expansion.scale * fit.errors
        numbers["curves"], numbers["curve_intervals"] = uncertainty.main_effects(self._grid, self._confidence)
        numbers |= {
            "mean": expansion.mean,
            "variance": expansion.scale * expansion.scale * uncertainty.variance,
            "unexplained": fit.unexplained,
            "actual": actual,
            "predicted": predicted,
        }
        warnings = [finding.text for finding in findings] + [text] * bool(bad or shortage)
        return OutputAnalysis(fit.basis, expansion, text, warnings, numbers, group_numbers)


def _grid(marginal: Marginal) -> FloatArray:
    """Where to draw an input's main effect."""
    nodes, weights = marginal.fine_rule()
    if len(nodes) <= _CURVE_POINTS or marginal.categories:
        return nodes[weights > 0]
    return np.unique(marginal.ppf(np.linspace(0.005, 0.995, _CURVE_POINTS)))


def _dominance(y: FloatArray, rows: IntArray, fit: Fit) -> list[Finding]:
    """A run that was kept although it holds most of the variance."""
    squares = ((y[rows] - fit.expansion.mean) / fit.expansion.scale) ** 2
    share, row = squares.max() / squares.sum(), rows[squares.argmax()]
    if share < 0.5 or len(rows) < 20:
        return []
    fact = f"{y[row]:g} in row {row} (counted from 0) holds {percent(share)} of the variance among the runs"
    return [
        Finding(f"The value {fact}: it is an outlier, or the output has a heavy tail.", f"the value {fact}")
    ]


def _constant(basis: Basis, y: FloatArray, findings: list[Finding]) -> OutputAnalysis:
    value = float(np.median(y))
    rounded = "" if (y == value).all() else ", apart from round-off"
    text = f"Constant: it is {value:.9g} in every run{rounded}, so it has no indices."
    warnings = [*(finding.text for finding in findings), text]
    return OutputAnalysis(basis, Expansion.constant(value), text, warnings, {"mean": value, "variance": 0.0})
