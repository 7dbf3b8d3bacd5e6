"""The result type of ``analyze``, ``monte_carlo`` and every surrogate's ``sobol()``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray, real_array
from varilens._names import numbered_inputs, numbered_outputs
from varilens.indices import exports, text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# The axes of each array, after the axis of outputs if there is one: inputs, interval ends, rows.
_AXES = {
    "first_order": "i",
    "total_order": "i",
    "shapley": "i",
    "second_order": "ii",
    "first_order_interval": "ie",
    "total_order_interval": "ie",
    "shapley_interval": "ie",
    "second_order_interval": "iie",
    "mean": "",
    "variance": "",
    "unexplained": "",
    "actual": "r",
    "predicted": "r",
}


@dataclass(frozen=True, eq=False)
class MainEffect:
    """The output's mean when one input is held at each of the values ``x``, with an interval."""

    x: NDArray[Any]  # (points,): numbers, or the labels of a categorical input
    mean: FloatArray  # (points,), or (outputs, points)
    interval: FloatArray  # the same, plus a last axis (low, high)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SobolResult:
    """Shares of each output's variance, by input. Print it for a ranked table.

    Arrays keep the order of the columns. They have a first axis of outputs unless Y was one-dimensional.
    Intervals add a last axis (low, high). What a method does not give is None. The indices of a constant
    output are NaN.

    Attributes:
        first_order: the share that each input causes alone.
        total_order: the share that each input causes alone or with others. Near 0, it can be fixed.
        second_order: symmetric (inputs, inputs); the share that a pair causes beyond its first-order shares.
        shapley: each interaction split equally among its inputs, so that the shares sum to 1.
        groups: the same kind of result for the groups of inputs, if any were declared.
        main_effects: for each input, the output's mean as a function of that input.
        mean, variance: the output's, under the inputs' distributions.
        unexplained: the share of variance that the fit misses on runs that it did not see.
        actual, predicted: each run's value and its cross-validated prediction; NaN if it was left out.
        verdicts: for each output, whether its indices can be trusted; ``verdict`` has them as one text.
        warnings: everything that deserves attention. A sound table gives none.
        surrogate: the fitted model that the indices describe.
    """

    first_order: FloatArray
    total_order: FloatArray
    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    first_order_interval: FloatArray | None = None
    total_order_interval: FloatArray | None = None
    second_order: FloatArray | None = None
    second_order_interval: FloatArray | None = None
    shapley: FloatArray | None = None
    shapley_interval: FloatArray | None = None
    groups: SobolResult | None = None
    main_effects: Sequence[MainEffect] = ()
    mean: FloatArray | float | None = None
    variance: FloatArray | float | None = None
    unexplained: FloatArray | float | None = None
    actual: FloatArray | None = None
    predicted: FloatArray | None = None
    confidence: float | None = None
    runs: int | None = None
    verdicts: Sequence[str] = ()
    warnings: Sequence[str] = ()
    surrogate: Any = None

    def __post_init__(self) -> None:
        shape = np.shape(self.first_order)
        if len(shape) not in (1, 2):
            raise ValueError(f"first_order must have shape (inputs,) or (outputs, inputs), not {shape}")
        sizes = {"i": shape[-1], "e": 2, "r": 0 if self.actual is None else np.shape(self.actual)[-1]}
        settled: dict[str, Any] = {
            name: _frozen(getattr(self, name), name, (*shape[:-1], *(sizes[axis] for axis in axes)))
            for name, axes in _AXES.items()
            if getattr(self, name) is not None
        }
        outputs = numbered_outputs(shape[:-1])
        settled["input_names"] = _names(self.input_names, numbered_inputs(shape[-1]), "input")
        settled["output_names"] = _names(self.output_names, outputs, "output")
        for name in ("main_effects", "verdicts"):
            settled[name] = tuple(getattr(self, name))
        settled["warnings"] = list(self.warnings)
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    @property
    def verdict(self) -> str:
        """Whether the indices can be trusted, in plain words: a line for each output."""
        if len(self.verdicts) == 1:
            return self.verdicts[0]
        return "\n".join(
            f"{name}: {line}" for name, line in zip(self.output_names, self.verdicts, strict=False)
        )

    @property
    def constant(self) -> NDArray[np.bool_] | np.bool_:
        """Whether each output is constant, and so has no indices."""
        return np.isnan(self.total_order).all(axis=-1) & (self.variance is None or self.variance == 0)

    def output(self, which: int | str) -> SobolResult:
        """The result for one output, given by name or position, without the axis of outputs."""
        names = self.output_names
        known = names if isinstance(which, str) else range(-len(names), len(names))
        if not isinstance(which, str | int | np.integer) or which not in known:
            raise ValueError(f"there is no output {which!r}; the outputs are {', '.join(names)}")
        if self.first_order.ndim == 1:
            return self
        j = names.index(which) if isinstance(which, str) else int(which)
        return replace(
            self,
            **{name: getattr(self, name)[j] for name in _AXES if getattr(self, name) is not None},
            output_names=[names[j]],
            groups=self.groups and self.groups.output(j),
            main_effects=[MainEffect(each.x, each.mean[j], each.interval[j]) for each in self.main_effects],
            verdicts=self.verdicts and [self.verdicts[j]],
        )

    def by_output(self) -> dict[str, SobolResult]:
        """Each output's own result, by name."""
        return {name: self.output(j) for j, name in enumerate(self.output_names)}

    @property
    def overall(self) -> SobolResult:
        """The indices of all outputs together: each output's, weighted by its variance.

        That suits outputs in one unit, such as a time series. Each interval is the weighted mean of the
        outputs' intervals, which allows for their errors all having the same sign.
        """
        if self.first_order.ndim == 1:
            return self
        if self.variance is None:
            raise ValueError("overall indices need the outputs' variances, which this result lacks")
        known = ~np.isnan(self.total_order).all(axis=-1)
        variances = np.asarray(self.variance)[known]
        averaged: dict[str, Any] = {
            name: np.average(values[known], axis=0, weights=variances) if known.any() else values[0]
            for name, axes in _AXES.items()
            if (values := getattr(self, name)) is not None and ("i" in axes or name == "unexplained")
        }
        return SobolResult(
            **averaged,
            input_names=self.input_names,
            output_names=["overall"],
            groups=self.groups and self.groups.overall,
            variance=variances.sum(),
            confidence=self.confidence,
            runs=self.runs,
        )

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as plain lists and dicts, with None for NaN."""
        return exports.as_dict(self)

    def to_json(self, indent: int | None = None) -> str:
        """The text that ``varilens analyze --json`` prints."""
        return exports.as_json(self, indent)

    def to_frame(self) -> pd.DataFrame:
        """A data frame with a row for each input, or for each output and input."""
        return exports.as_frame(self)

    def to_salib(self, output: int | str | None = None) -> dict[str, Any]:
        """The dict that SALib's ``sobol.analyze`` returns; for many outputs, a dict of them by name.

        As in SALib, ``S1_conf`` is a half-width, ``S2`` is NaN except above the diagonal, and declared
        groups take the place of the inputs.
        """
        if output is None and len(self.output_names) > 1:
            return {name: exports.as_salib(one) for name, one in self.by_output().items()}
        return exports.as_salib(self.output(0 if output is None else output))

    def plot(self, kind: str | None = None, output: int | str | None = None) -> Figure:
        """Draw a Matplotlib figure: show it in a notebook, or call its ``savefig``.

        Args:
            kind: "indices" (ranked bars with intervals; the default for one output), "heatmap" (total
                indices; the default for many), "interactions", "main_effects" or "fit".
            output: the output to draw. Without it, "indices" and "interactions" show the overall indices.
        """
        from varilens.indices.figures import draw

        return draw(self if output is None else self.output(output), kind)

    def __repr__(self) -> str:
        return text.as_text(self)

    def _repr_html_(self) -> str:
        return text.as_html(self)


def _frozen(values: Any, name: str, shape: tuple[int, ...]) -> FloatArray | float:
    array = np.array(real_array(values, name))
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    array.flags.writeable = False
    return array if shape else float(array)


def _names(given: Sequence[str] | None, default: list[str], kind: str) -> list[str]:
    names = default if given is None or len(given) == 0 else [str(name) for name in given]
    if len(names) != len(default) or len(set(names)) != len(names):
        raise ValueError(f"expected {len(default)} different {kind} names, not {names}")
    return names
