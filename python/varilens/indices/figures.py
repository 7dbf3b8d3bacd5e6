"""Matplotlib figures of a result. They belong to no pyplot window, so they work without a display."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from varilens.indices.drawing import DARK, INK, LIGHT, as_label, new_figure, new_panels, settings
from varilens.indices.result import SobolResult
from varilens.indices.text import percent

_MAX_BARS = 25
_MAX_HEATMAP_INPUTS = 40
_MAX_PAIRED_INPUTS = 12
_MAX_PANELS = 12


def draw(result: SobolResult, kind: str | None) -> Figure:
    kinds = {
        "indices": _indices,
        "heatmap": _heatmap,
        "interactions": _interactions,
        "main_effects": _main_effects,
        "fit": _fit,
    }
    if len(result.output_names) == 1:
        result = result.output(0)
    kind = kind or ("indices" if result.first_order.ndim == 1 else "heatmap")
    if kind not in kinds:
        raise ValueError(f"kind must be one of {', '.join(kinds)}, not {kind!r}")
    with settings({"axes.spines.top": False, "axes.spines.right": False, "text.usetex": False}):
        if kind != "heatmap" and np.isnan(result.total_order).all():
            figure = new_figure(6, 1.2)
            reason = "is constant" if np.all(result.constant) else "has no indices"
            figure.text(0.5, 0.5, f"{as_label(', '.join(result.output_names))} {reason}", ha="center")
            return figure
        return kinds[kind](result)


def _labels(names: Sequence[str], chosen: Any) -> list[str]:
    return [as_label(names[k]) for k in chosen]


def _leaders(shares: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-shares, kind="stable")[:most]


def _title(subject: str, shown: int, count: int, things: str = "inputs") -> str:
    return subject if shown == count else f"{subject} (the leading {shown} of {count} {things})"


def _indices(result: SobolResult) -> Figure:
    one = result.overall
    order = _leaders(one.total_order, _MAX_BARS)
    figure = new_figure(7, 1.5 + 0.34 * len(order))
    axes = figure.subplots()
    for label, values, interval, offset, color in (
        ("total", one.total_order, one.total_order_interval, -0.2, DARK),
        ("first-order", one.first_order, one.first_order_interval, 0.2, LIGHT),
    ):
        positions = np.arange(len(order)) + offset
        axes.barh(positions, values[order], height=0.4, color=color, label=label)
        if interval is not None:
            level = f"{100 * one.confidence:g}% interval" if one.confidence and offset > 0 else ""
            axes.hlines(positions, *interval[order].T, color=INK, linewidth=1.2, label=level)
    axes.set_yticks(range(len(order)), _labels(one.input_names, order))
    axes.set(ylim=(len(order) - 0.4, -0.6), xlabel="share of variance", axisbelow=True)
    axes.set_title(_title(as_label(one.output_names[0]), len(order), len(one.input_names)))
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _shade(axes: Axes, shares: np.ndarray, label: str) -> None:
    """Draw a matrix of shares, with its numbers if they fit. NaN is grey."""
    top = max(float(np.nan_to_num(shares).max()), 0.01)
    colors = mpl.colormaps["Blues"].with_extremes(bad="#e4e4e4")
    image = axes.imshow(shares, cmap=colors, vmin=0, vmax=top, aspect="auto", interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, label=label)
    axes.spines[:].set_visible(False)
    if shares.shape[1] <= 16:
        for row, column in np.argwhere(shares >= 0.005).tolist():
            color = "white" if shares[row, column] > 0.6 * top else INK
            axes.text(column, row, f"{shares[row, column]:.2f}", ha="center", va="center", size=8, c=color)


def _heatmap(result: SobolResult) -> Figure:
    totals = np.atleast_2d(result.total_order)
    shown = np.sort(_leaders(np.nan_to_num(totals).max(axis=0), _MAX_HEATMAP_INPUTS))
    outputs = len(totals)
    figure = new_figure(min(4 + 0.5 * outputs, 12), 2 + 0.27 * len(shown))
    axes = figure.subplots()
    _shade(axes, totals[:, shown].T, "total index")
    axes.set_yticks(range(len(shown)), _labels(result.input_names, shown))
    ticks = range(0, outputs, math.ceil(outputs / 25))
    axes.set_xticks(
        ticks, _labels(result.output_names, ticks), rotation=45, ha="right", rotation_mode="anchor"
    )
    if outputs <= 40:
        for j in np.flatnonzero(result.constant):
            axes.text(int(j), (len(shown) - 1) / 2, "constant", rotation=90, ha="center", va="center", c=INK)
    axes.set_title(_title("Total indices", len(shown), len(result.input_names)))
    return figure


def _interactions(result: SobolResult) -> Figure:
    one = result.overall
    if one.second_order is None:
        raise ValueError("this result has no second-order indices to draw")
    shown = np.sort(_leaders(one.second_order.max(axis=0), _MAX_PAIRED_INPUTS))
    shares = np.where(np.eye(len(shown), dtype=bool), np.nan, one.second_order[np.ix_(shown, shown)])
    figure = new_figure(4.5 + 0.35 * len(shown), 2.6 + 0.33 * len(shown))
    axes = figure.subplots()
    _shade(axes, shares, "second-order index")
    labels = _labels(one.input_names, shown)
    axes.set_xticks(range(len(shown)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(shown)), labels)
    figure.suptitle(
        _title(f"Interactions in {as_label(one.output_names[0])}", len(shown), len(one.input_names))
    )
    return figure


def _main_effects(result: SobolResult) -> Figure:
    if not result.main_effects:
        raise ValueError("this result has no main effects to draw")
    if result.first_order.ndim == 2:
        raise ValueError("main effects are drawn for one output at a time: pass output=")
    order = _leaders(result.first_order, _MAX_PANELS)
    figure, panels = new_panels(len(order), 2.4, sharey=True)
    for axes, k in zip(panels, order, strict=True):
        effect = result.main_effects[k]
        if effect.x.dtype.kind == "f" and len(effect.x) > 1:
            axes.fill_between(effect.x, *effect.interval.T, color=LIGHT, linewidth=0)
            axes.plot(effect.x, effect.mean, color=DARK)
            axes.locator_params(axis="x", nbins=4)
            if effect.x[0] > 0 and effect.x[-1] > 20 * np.median(effect.x):
                axes.set_xscale("log")
        else:
            positions = np.arange(len(effect.x))
            axes.vlines(positions, *effect.interval.T, color=LIGHT, linewidth=4)
            axes.plot(positions, effect.mean, "o", color=DARK)
            axes.set_xlim(-0.5, len(positions) - 0.5)
            ticks = positions[:: math.ceil(len(positions) / 10)]
            axes.set_xticks(ticks, [as_label(effect.x[tick]) for tick in ticks], rotation=45, ha="right")
        axes.set_xlabel(f"{as_label(result.input_names[k])}\nfirst-order {result.first_order[k]:.2f}")
    figure.supylabel(f"mean of {as_label(result.output_names[0])}", fontsize="medium")
    figure.suptitle(_title("Main effects", len(order), len(result.input_names)))
    return figure


def _fit(result: SobolResult) -> Figure:
    if result.actual is None or result.predicted is None or result.unexplained is None:
        raise ValueError("this result has no cross-validated predictions to draw")
    missed = np.atleast_1d(result.unexplained)
    shown = np.sort(_leaders(missed, min(_MAX_PANELS, np.isfinite(missed).sum())))
    figure, panels = new_panels(len(shown), 2.6)
    for axes, j in zip(panels, shown, strict=True):
        actual, predicted = np.atleast_2d(result.actual)[j], np.atleast_2d(result.predicted)[j]
        axes.plot(actual, predicted, ".", color=DARK, markersize=4, alpha=0.5, rasterized=True)
        axes.axline((np.nanmean(actual),) * 2, slope=1, color=INK, linewidth=0.7)
        axes.locator_params(nbins=4)
        axes.set_title(f"{as_label(result.output_names[j])}\n{percent(missed[j])} unexplained", size="medium")
    figure.supxlabel("actual", fontsize="medium")
    figure.supylabel("cross-validated prediction", fontsize="medium")
    if len(missed) > _MAX_PANELS:
        figure.suptitle(f"The worst {len(shown)} fits of {len(missed)}")
    return figure
