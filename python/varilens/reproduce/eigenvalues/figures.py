"""The paper's figures, with SpectrumSurrogate and the reduced basis added."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from varilens.reproduce.eigenvalues.experiment import (
    GRID,
    HIDDEN_UNITS,
    LEVELS,
    PROBABILITIES,
    RANDOM,
    REDUCED,
    SMOLYAK,
    SPECTRUM,
    Errors,
    Predictor,
    Study,
    network,
)

_NETWORK_COLOURS = dict(zip(map(network, HIDDEN_UNITS), ("#9cc3e6", "#3b82c4", "#123a63"), strict=True))
_COLOURS = {GRID: "#d95f02", **_NETWORK_COLOURS, SPECTRUM: "#1b9e77", REDUCED: "#777777"}


def draw_all(study: Study, folder: Path) -> None:
    figures = {
        "crossing": _crossing(study),
        "errors-2-to-5": _distributions(study, range(2, 6)),
        "errors-6-to-9": _distributions(study, range(6, 10)),
        "rmse-and-bias": _summary(study),
    }
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=90)


def _shown(study: Study, level: int) -> list[tuple[Errors, dict[str, str]]]:
    """The errors to draw at a level, each with its line's style."""
    keys = [
        (GRID, SMOLYAK),
        (network(64), SMOLYAK),
        *((name, RANDOM) for name in (*_NETWORK_COLOURS, SPECTRUM)),
    ]
    lines = []
    for method, design in keys:
        if errors := study.errors.get(Predictor(method, design, level)):
            label = method if method == GRID else f"{method}, {design} nodes"
            dashes = "--" if method != GRID and design == SMOLYAK else "-"
            lines.append((errors, {"label": label, "color": _COLOURS[method], "linestyle": dashes}))
    return [*lines, (study.reduced, {"label": REDUCED, "color": _COLOURS[REDUCED], "linestyle": ":"})]


def _add_legend(figure: Figure) -> Figure:
    handles = {line.get_label(): line for axes in figure.axes[::-1] for line in axes.lines}
    named = [line for label, line in handles.items() if not str(label).startswith("_")]
    figure.legend(handles=named, loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure


def _crossing(study: Study) -> Figure:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    steps = np.linspace(0, 1, len(study.crossing))
    everything, *pairs = figure.subplots(1, 4)
    for k, values in enumerate(study.crossing.T):
        everything.plot(steps, values, color=f"C{k}")
    everything.set(title="#1 to #9", ylabel="eigenvalue")
    for axes, first in zip(pairs, (2, 5, 7), strict=True):
        for k in (first - 1, first):
            axes.plot(steps, study.crossing[:, k], color=f"C{k}")
        axes.set_title(f"#{first} and #{first + 1}")
    for axes in figure.axes:
        axes.set_xticks([0, 0.5, 1], ["$y_A$", "", "$y_B$"])
    return figure


def _distributions(study: Study, numbers: range) -> Figure:
    """Each error's cumulative distribution without its bias; the inset has the size of the bias."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    grid = figure.subplots(len(LEVELS), len(numbers), sharey=True)
    for row, level in zip(grid, LEVELS[::-1], strict=True):
        lines = _shown(study, level)
        row[0].set_ylabel(f"level {level}: share of test set")
        for axes, number in zip(row, numbers, strict=True):
            inset = axes.inset_axes((0.68, 0.03, 0.3, 0.25), xticks=[], yticks=[], frame_on=False)
            for i, (errors, style) in enumerate(lines):
                axes.plot(errors.quantiles[:, number - 1], PROBABILITIES, **style)
                filled = style["linestyle"] == "-"
                inset.bar(
                    i,
                    abs(errors.bias[number - 1]),
                    color=style["color"],
                    edgecolor=style["color"],
                    fill=filled,
                )
            largest = max(abs(errors.bias[number - 1]) for errors, _ in lines)
            inset.set_title(f"|bias|\nup to {largest:.2g}", fontsize="x-small", pad=2)
            reach = 2.5 * max(errors.std[number - 1] for errors, _ in lines)
            axes.set(title=f"#{number}", xlim=(-reach, reach), ylim=(0, 1))
    for axes in grid[-1]:
        axes.set_xlabel("error minus bias")
    return _add_legend(figure)


def _summary(study: Study) -> Figure:
    figure = Figure(figsize=(10, 6), layout="constrained")
    grid = figure.subplots(2, len(LEVELS), sharex=True, sharey="row")
    for column, level in zip(grid.T, LEVELS, strict=True):
        for axes, measure in zip(column, ("rmse", "bias"), strict=True):
            for errors, style in _shown(study, level):
                axes.semilogy(range(2, 10), np.abs(getattr(errors, measure)[1:]), marker=".", **style)
        column[0].set_title(f"{study.errors[Predictor(GRID, SMOLYAK, level)].runs:,} runs (level {level})")
        column[1].set_xlabel("eigenvalue")
    grid[0, 0].set_ylabel("RMSE")
    grid[1, 0].set_ylabel("|bias|")
    return _add_legend(figure)
