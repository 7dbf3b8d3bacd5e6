"""The outputs' distributions, and mode shapes, as Matplotlib figures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from varilens._checks import FloatArray, is_constant
from varilens.indices import SobolResult
from varilens.indices.drawing import DARK, INK, LIGHT, as_label, new_figure, new_panels

_MAX_HISTOGRAMS = 12
_WARP = 0.1  # the largest displacement drawn, as a share of the mesh's size
_VIEW = np.array([[0.866, 0.5, 0.0], [-0.211, 0.366, 0.906], [0.453, -0.785, 0.423]])  # right, up, towards us


def distributions(result: SobolResult) -> Figure:
    """Each output's values over the runs: histograms, or for many outputs a band of percentiles."""
    if result.actual is None:
        raise ValueError("this result has no runs to draw")
    runs = [values[np.isfinite(values)] for values in np.atleast_2d(result.actual)]
    if len(runs) > _MAX_HISTOGRAMS:
        return _bands(runs, list(result.output_names))
    figure, panels = new_panels(len(runs), 2.1)
    for axes, name, values in zip(panels, result.output_names, runs, strict=True):
        axes.set_xlabel(as_label(name))
        axes.spines[["top", "right"]].set_visible(False)
        if len(values) == 0 or is_constant(values):
            axes.text(0.5, 0.5, f"always {values[0]:g}" if len(values) else "no values", ha="center")
            axes.set(xticks=[], yticks=[])
        else:
            axes.hist(values, int(np.clip(np.sqrt(len(values)), 5, 50)), color=LIGHT, edgecolor=DARK, lw=0.5)
            axes.locator_params(nbins=4)
    figure.supylabel("runs", fontsize="medium")
    return figure


def _bands(runs: list[FloatArray], names: list[str]) -> Figure:
    levels = [5, 25, 50, 75, 95]
    bands = np.array([np.percentile(values, levels) if len(values) else [np.nan] * 5 for values in runs]).T
    figure = new_figure(9, 4)
    axes, places = figure.subplots(), np.arange(len(runs))
    axes.fill_between(places, bands[0], bands[4], color=LIGHT, linewidth=0, label="90% of the runs")
    axes.fill_between(places, bands[1], bands[3], color=DARK, alpha=0.5, linewidth=0, label="half of them")
    axes.plot(places, bands[2], color=INK, linewidth=1, label="median")
    ticks = places[:: -(-len(places) // 20)]
    axes.set_xticks(
        ticks, [as_label(names[k]) for k in ticks], rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def mode_shapes(problem: Any, x: Any = None, k: int = 6) -> Figure:
    """The first ``k`` modes of a problem on a mesh, at the row ``x``, or with each input at its median.

    Displacements are exaggerated, and coloured by their size. Of a solid, the surface is drawn.
    """
    if x is None and problem.names:
        x = problem.inputs.from_unit(np.full((1, len(problem.names)), 0.5))
    values, vectors = problem.modes(None if x is None else np.atleast_2d(x), k=k)
    shapes = np.moveaxis(problem.on_nodes(vectors.reshape(vectors.shape[-2:])), -1, 0)
    points, cells = problem.mesh.points, problem.mesh.cells
    faces = cells if cells.shape[1] == 3 else _surface(cells)
    width, height = np.ptp(_seen(points), axis=0)[:2] + 2 * _WARP * np.ptp(points, axis=0).max()
    columns = min(k, 3)
    rows = -(-k // columns)
    figure = new_figure(3.1 * columns, rows * (0.45 + 3 * min(height / width, 1.2)))
    for number, (value, shape) in enumerate(zip(np.ravel(values), shapes, strict=True), 1):
        axes = figure.add_subplot(rows, columns, number)
        _draw_mode(axes, points, faces, shape)
        frequency = np.sign(value) * np.sqrt(abs(value)) / (2 * np.pi)
        measure = f"frequency {frequency:.4g}" if shape.ndim == 2 else f"eigenvalue {value:.4g}"
        axes.set_title(f"Mode {number}: {measure}", size="medium")
    return figure


def _surface(tetrahedra: np.ndarray) -> np.ndarray:
    """The faces that only one cell has."""
    faces = np.sort(tetrahedra, axis=1)[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3)
    faces = faces[np.lexsort(faces.T)]
    repeats = np.pad((faces[1:] == faces[:-1]).all(axis=1), 1)
    return faces[~(repeats[1:] | repeats[:-1])]


def _seen(points: FloatArray) -> FloatArray:
    return points @ _VIEW.T if points.shape[1] == 3 else points


def _draw_mode(axes: Axes, points: FloatArray, faces: np.ndarray, shape: FloatArray) -> None:
    from matplotlib import colormaps

    size = np.linalg.norm(shape, axis=1) if shape.ndim == 2 else shape
    peak = np.abs(size).max()
    if shape.ndim == 2:
        points = points + _WARP * np.ptp(points, axis=0).max() / peak * shape
        colors = colormaps["viridis"](size[faces].mean(axis=1) / peak)
    else:
        colors = colormaps["coolwarm"](0.5 + size[faces].mean(axis=1) / (2 * peak))
    corners = _seen(points)[faces]
    if corners.shape[2] == 3:  # shade by slope, and paint from back to front
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        colors[:, :3] *= 0.55 + 0.45 * np.abs(normals[:, 2:]) / np.linalg.norm(normals, axis=1, keepdims=True)
        order = np.argsort(corners[:, :, 2].mean(axis=1))
        corners, colors = corners[order, :, :2], colors[order]
    painted: Any = corners
    axes.add_collection(
        PolyCollection(painted, facecolors=colors, edgecolors="face", lw=0.3, rasterized=True)
    )
    axes.autoscale_view()
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
