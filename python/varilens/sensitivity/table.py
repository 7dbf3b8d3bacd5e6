"""A user's runs as clean arrays, with a note of everything that was set aside or looks wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray, is_constant
from varilens.inputs import Inputs, columns
from varilens.sensitivity import diagnostics, strays
from varilens.sensitivity.repeats import sites_of, without_duplicates
from varilens.sensitivity.verdict import Finding, listed, rows_text
from varilens.surrogates.chaos.basis import IntArray

MAX_INPUTS = 500
_BOUNDS_MARGIN = 1e-4  # of the range, for values that were rounded when saved


@dataclass(frozen=True)
class Table:
    inputs: Inputs
    declared: bool
    X: FloatArray  # all rows, with categories as codes
    Y: FloatArray  # (rows, outputs)
    output_names: list[str] | None
    output_shape: tuple[int, ...]
    usable: NDArray[np.bool_]  # the rows whose inputs are in order; an output may still have failed
    sites: IntArray  # equal for replicates: rows that share their inputs
    curves: IntArray | None  # each row's, if this is a FAST design
    unused: list[int]  # inputs that are constant or only number the rows
    counters: list[int]  # the latter
    findings: list[Finding]


def prepare(
    X: Any,
    Y: Any,
    inputs: Inputs | None,
    groups: Mapping[str, Sequence[str]] | None,
    swept: Sequence[int] = (),
) -> Table:
    """``swept`` are columns that are inputs although they look like row numbers."""
    if columns.column_names(X) is None and _dimensions(X) == 1:
        X = X.to_frame() if hasattr(X, "to_frame") else np.asanyarray(X)[:, None]
    outputs, output_names, output_shape = _outputs(Y)
    shape = [len(column) for column in columns.split_columns(X, None if inputs is None else inputs.names)]
    if not 1 <= len(shape) <= MAX_INPUTS:
        raise ValueError(f"X has {len(shape):,} inputs; analyze takes from 1 to {MAX_INPUTS}")
    if shape[0] != len(outputs):
        raise ValueError(f"X has {shape[0]:,} rows, but Y has {len(outputs):,}")
    if len(outputs) == 0:
        raise ValueError("the table has no rows")
    declared = inputs is not None
    inputs = Inputs.from_data(X) if inputs is None else inputs
    if groups is not None:
        inputs = Inputs(dict(zip(inputs.names, inputs.marginals, strict=True)), groups)
    points = inputs.encode(X)

    findings: list[Finding] = []
    usable = np.asarray(np.isfinite(points).all(axis=1))
    if not usable.all():
        names = listed([inputs.names[k] for k in np.flatnonzero(~np.isfinite(points).all(axis=0))])
        findings.append(
            Finding(f"Left out {rows_text(~usable)} with a missing or infinite value of {names}.")
        )
    if declared:
        usable = _within_bounds(points, usable, inputs, findings)
    if not (usable & np.isfinite(outputs).any(axis=1)).any():
        causes = [finding.text for finding in findings] or ["Every output is missing or infinite."]
        raise ValueError(" ".join(["no usable run is left.", *causes]))

    usable = _without_strays(points, usable, inputs, findings)
    succeeded = np.asarray(np.isfinite(outputs[usable]).any(axis=1))
    constant = [] if declared else _constant_columns(points[usable], succeeded, inputs, findings)
    counters = [] if declared else _counters(points[usable], constant, swept, inputs, findings)
    unused = constant + counters
    sites = np.zeros(len(points), np.int64)
    sites[usable] = sites_of(np.delete(points[usable], unused, axis=1))
    usable = without_duplicates(sites, outputs, usable, findings)
    if not declared and not usable.all():
        inputs = inputs.empirical(points[usable])
    design = points[usable][np.sort(np.unique(sites[usable], return_index=True)[1])]
    if declared:
        findings += diagnostics.contradictions(design, inputs)
    # Along a curve the inputs vary together by design. What that hides shows when whole curves are held out.
    curves = diagnostics.search_curves(np.delete(points, unused, axis=1))
    if curves is None:
        findings += diagnostics.one_at_a_time(design, inputs) or diagnostics.dependences(
            design, inputs, unused
        )
    return Table(
        inputs,
        declared,
        points,
        outputs,
        output_names,
        output_shape,
        usable,
        sites,
        curves,
        unused,
        counters,
        findings,
    )


def _dimensions(values: Any) -> int:
    return values.ndim if hasattr(values, "ndim") else np.asarray(values, dtype=object).ndim


def _outputs(Y: Any) -> tuple[FloatArray, list[str] | None, tuple[int, ...]]:
    """Y as a matrix in which whatever is missing is NaN, its names, and the shape of one run's output."""
    names = columns.column_names(Y)
    dimensions = 2 if names is not None else _dimensions(Y)
    if dimensions == 1:
        name = getattr(Y, "name", None)
        table, names = [np.asanyarray(Y)], [name] if isinstance(name, str) else None
    elif dimensions != 2 or not (table := columns.split_columns(Y)):
        raise ValueError(
            "Y must have a value for each run, or a row for each run and a column for each output"
        )
    encoded = []
    for j, column in enumerate(table):
        try:
            encoded.append(columns.encode_column(column, None))
        except ValueError as error:
            raise ValueError(f"output {names[j] if names else j + 1!r}: {error}") from None
    return np.column_stack(encoded), names, (len(table),) if dimensions == 2 else ()


def _within_bounds(
    X: FloatArray, usable: NDArray[np.bool_], inputs: Inputs, findings: list[Finding]
) -> NDArray[np.bool_]:
    inside = usable.copy()
    for name, marginal, column in zip(inputs.names, inputs.marginals, X.T, strict=True):
        low, high = marginal.support
        margins = _BOUNDS_MARGIN * np.diff(marginal.ppf([0.001, 0.5, 0.999]))
        outside = usable & ((column < low - margins[0]) | (column > high + margins[1]))
        if outside.any():
            findings.append(
                Finding(
                    f"Left out {rows_text(outside)} where {name!r} lies outside its declared bounds, "
                    f"{low:g} to {high:g}; the runs reach from {column[usable].min():g} to "
                    f"{column[usable].max():g}.",
                    f"{name!r} leaves its declared bounds, and the indices hold only within them",
                )
            )
        inside &= ~outside
    return inside


def _without_strays(
    X: FloatArray, usable: NDArray[np.bool_], inputs: Inputs, findings: list[Finding]
) -> NDArray[np.bool_]:
    """A typing error or a row of totals would otherwise take over its column's distribution."""
    kept = usable.copy()
    for name, column in zip(inputs.names, X.T, strict=True):
        low, high = strays.plausible_range(column[usable])
        coded = strays.lone_value(column[usable])
        coded = coded if coded is not None and strays.is_code(coded) else np.nan
        stray = kept & ((column < low) | (column > high) | (column == coded))
        if stray.any():
            where = rows_text(stray)
            findings.append(
                Finding(
                    f"Left out {where} as outliers: {name!r} is {column[stray][0]:g}, far from its "
                    "other values.",
                    f"the indices hold only if the outliers in {name!r} that were left out, "
                    f"{where}, are errors",
                )
            )
        kept &= ~stray
    return kept


def _constant_columns(
    X: FloatArray, succeeded: NDArray[np.bool_], inputs: Inputs, findings: list[Finding]
) -> list[int]:
    """Columns that are constant, at least in the runs that succeeded, as a column of statuses is."""
    constant = []
    for k, (name, column) in enumerate(zip(inputs.names, X.T, strict=True)):
        if is_constant(column):
            findings.append(Finding(f"Input {name!r} is constant, so its indices are 0."))
        elif succeeded.sum() > 1 and is_constant(column[succeeded]):
            findings.append(
                Finding(
                    f"Column {name!r} has one value in all runs that succeeded, so its indices are 0. If it "
                    "is an input, its other values make every run fail."
                )
            )
        else:
            continue
        constant.append(k)
    return constant


def _counters(
    X: FloatArray, constant: list[int], swept: Sequence[int], inputs: Inputs, findings: list[Finding]
) -> list[int]:
    """Columns that number the rows. They would explain any output by which the table is sorted."""
    counters = [k for k, column in enumerate(X.T) if k not in constant and _counts_rows(column)]
    if len(counters) + len(constant) == X.shape[1] or len(counters) > 2:  # a design on whole numbers
        counters = [k for k in counters if inputs.marginals[k].categories or (np.diff(X[:, k]) > 0).all()]
        counters = counters if len(counters) + len(constant) < X.shape[1] else []
    counters = [k for k in counters if k not in swept]
    for k in counters:
        findings.append(
            Finding(
                f"Column {inputs.names[k]!r} only numbers the rows, so it was not used and its indices are "
                "0. If it is an input, declare the inputs."
            )
        )
    return counters


def _counts_rows(column: FloatArray) -> bool:
    """Whole numbers (or labels) that rise in small steps, or that run from 0 or 1 to about the last row."""
    if len(column) < 8 or (column % 1).any():
        return False
    distinct, from_start = len(np.unique(column)), column.min() in (0, 1)
    if (np.diff(column) > 0).all():
        return bool(from_start or np.ptp(column) < 2 * len(column))
    return bool(from_start and distinct >= max(0.8 * column.max(), 0.8 * len(column), min(len(column), 20)))
