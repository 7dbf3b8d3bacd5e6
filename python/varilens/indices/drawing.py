"""What all figures share: colours, canvases, and labels in which a name stays text."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

DARK, LIGHT, INK = "#1f5f99", "#9cc3e6", "#222222"
_MAX_LABEL = 28
_SETTINGS = RLock()


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Lets a notebook show the figure although pyplot was never loaded."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


@contextmanager
def settings(changes: Any) -> Iterator[None]:
    """Matplotlib's settings are global, so threads that change them must take turns to hand them back."""
    with _SETTINGS, mpl.rc_context(changes):
        yield


def new_figure(width: float, height: float) -> Figure:
    return _Figure(figsize=(width, height), dpi=120, layout="constrained")


def as_label(name: object) -> str:
    """A user's name, shortened, and with no dollar sign left to start Matplotlib's maths."""
    text = str(name)
    return (text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "…").replace("$", r"\$")


def new_panels(count: int, height: float, **shared: Any) -> tuple[Figure, np.ndarray]:
    columns = math.ceil(count / math.ceil(count / 4))
    rows = math.ceil(count / columns)
    figure = new_figure(max(2.7 * columns, 5), max(0.6 + height * rows, 3.4))
    panels = figure.subplots(rows, columns, squeeze=False, **shared).ravel()
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]
