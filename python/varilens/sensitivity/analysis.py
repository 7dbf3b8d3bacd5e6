"""``analyze``: from a table of runs to indices, intervals and a verdict."""

from collections.abc import Mapping, Sequence
from threading import Event
from typing import Any

import numpy as np

from varilens._checks import FloatArray, RandomState
from varilens._execution import blas_threads, for_each, progress_bar, thread_count
from varilens._names import numbered_outputs
from varilens.indices import MainEffect, SobolResult
from varilens.sensitivity.arguments import as_inputs, checked_confidence
from varilens.sensitivity.output import Analyst, OutputAnalysis
from varilens.sensitivity.sweeps import swept_columns
from varilens.sensitivity.table import Table, prepare
from varilens.sensitivity.verdict import listed
from varilens.surrogates.chaos import BayesianChaos
from varilens.surrogates.chaos.fitting import draw_seed


def analyze(
    X: Any,
    Y: Any,
    inputs: Any = None,
    random_state: RandomState = 0,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    confidence: float = 0.95,
    threads: int | None = None,
    progress: bool = False,
) -> SobolResult:
    """Which inputs cause the variance of each output, from runs that already exist.

    Any design will do. A surrogate is fitted to each output and cross-validated, and its indices are
    computed in closed form. Read ``verdict`` and ``warnings`` before the numbers: failed runs, duplicates
    and wild outliers are left out, and dependent inputs are named.

    Args:
        X: The inputs, a row for each run: an array or a data frame. Text columns are categories.
        Y: The outputs, paired with X by position: a vector, a matrix or a data frame. NaN marks a failure.
        inputs: The inputs' distributions: ``Inputs`` or what it takes, a SALib problem, or a file's path.
            By default each column's own distribution is used.
        random_state: Seeds the cross-validation folds and the draws behind the intervals.
        groups: Names of groups, each with its inputs' names, for ``result.groups``.
        confidence: The level of the intervals.
        threads: The most threads to use.
        progress: Whether to draw a bar, which counts outputs, on standard error.
    """
    confidence, seed, count = checked_confidence(confidence), draw_seed(random_state), thread_count(threads)
    declared = None if inputs is None else as_inputs(inputs)

    def attempt(swept: list[int]) -> tuple[Table, Analyst, list[OutputAnalysis]]:
        table, stop = prepare(X, Y, declared, groups, swept), Event()
        analyst = Analyst(table, confidence, seed, count, stop)
        with progress_bar(progress, table.Y.shape[1], "Fitting", "outputs") as advance:
            return table, analyst, for_each(analyst.analyse, list(table.Y.T), count, advance, stop)

    with blas_threads(1, with_scipy=False):
        table, analyst, outputs = attempt([])
        if swept := swept_columns(table, [output.numbers.get("unexplained", 0) for output in outputs], seed):
            table, analyst, outputs = attempt(swept)

    surrogate = BayesianChaos(table.inputs if table.declared else None, random_state, threads)
    fits = [(output.basis, output.expansion) for output in outputs]
    surrogate.adopt(table.X[table.usable], fits, table.inputs, table.output_names, table.output_shape)
    result = _assembled(table, analyst, outputs, confidence, surrogate)
    return result if table.output_shape else result.output(0)


def _assembled(
    table: Table, analyst: Analyst, outputs: list[OutputAnalysis], confidence: float, surrogate: BayesianChaos
) -> SobolResult:
    inputs, numbers = table.inputs, [output.numbers for output in outputs]
    names = table.output_names or numbered_outputs(table.output_shape)
    shared: dict[str, Any] = {
        "output_names": names,
        "confidence": confidence,
        "runs": int(np.sum(table.usable & np.isfinite(table.Y).any(axis=1))),
        "verdicts": [output.verdict for output in outputs],
        **{name: _stacked(numbers, name, ()) for name in ("mean", "variance", "unexplained")},
    }
    groups = None
    if inputs.groups:
        by_group = _indices([output.group_numbers for output in outputs], len(inputs.groups))
        groups = SobolResult(**by_group, **shared, input_names=list(inputs.groups))

    shape = len(inputs), max(map(len, analyst.grids))
    curves, bands = _stacked(numbers, "curves", shape), _stacked(numbers, "curve_intervals", (*shape, 2))
    effects = []
    for k, (marginal, grid) in enumerate(zip(inputs.marginals, analyst.grids, strict=True)):
        x = grid if marginal.categories is None else np.array(marginal.categories)[grid.astype(int)]
        effects.append(MainEffect(x, curves[:, k, : len(x)], bands[:, k, : len(x)]))
    return SobolResult(
        **_indices(numbers, len(inputs)),
        **shared,
        input_names=inputs.names,
        groups=groups,
        main_effects=effects,
        actual=_stacked(numbers, "actual", (len(table.X),)),
        predicted=_stacked(numbers, "predicted", (len(table.X),)),
        warnings=[finding.text for finding in table.findings] + _warnings(names, outputs),
        surrogate=surrogate,
    )


def _stacked(numbers: list[dict[str, Any]], name: str, shape: tuple[int, ...]) -> FloatArray:
    missing = np.full(shape, np.nan)
    return np.array([one.get(name, missing) for one in numbers])


def _indices(numbers: list[dict[str, Any]], count: int) -> dict[str, Any]:
    shapes = {
        "first_order": (count,),
        "total_order": (count,),
        "shapley": (count,),
        "second_order": (count, count),
    }
    shapes |= {f"{name}_interval": (*shape, 2) for name, shape in shapes.items()}
    return {name: _stacked(numbers, name, shape) for name, shape in shapes.items()}


def _warnings(names: list[str], outputs: list[OutputAnalysis]) -> list[str]:
    """Each text once, after the outputs that it concerns."""
    concerned: dict[str, list[str]] = {}
    for name, output in zip(names, outputs, strict=True):
        for text in output.warnings:
            concerned.setdefault(text, []).append(name)
    return [f"Output{'s' * (len(some) > 1)} {listed(some)}: {text}" for text, some in concerned.items()]
