"""A result as a table and as a picture, beside SALib's result with the same numbers."""

import io
from functools import partial

import matplotlib as mpl
import numpy as np
from numpy.testing import assert_allclose
from SALib.analyze import sobol
from SALib.util import ResultDict

import varilens as vl
from harness import Comparison

mpl.use("Agg")


def results(inputs):
    names, total = [f"x{k}" for k in range(inputs)], 0.5 * 0.8 ** np.arange(inputs)
    ours = vl.SobolResult(
        first_order=total / 2,
        total_order=total,
        first_order_interval=np.outer(total, [0.4, 0.6]),
        total_order_interval=np.outer(total, [0.9, 1.1]),
        input_names=names,
    )
    theirs = ResultDict({key: value for key, value in ours.to_salib().items() if key != "names"})
    theirs.problem = {"num_vars": inputs, "names": names}
    theirs.to_df = partial(sobol.to_df, theirs)
    return ours, theirs


def saved(figure):
    """The lengths of the bars, once the figure has been drawn as a PNG."""
    figure.savefig(io.BytesIO(), format="png", dpi=100)
    return figure.axes[0].containers


def salib_plot(result):
    from matplotlib import pyplot as plt

    figure = np.ravel(result.plot())[0].figure
    plt.close(figure)
    return saved(figure)


def comparisons(threads):
    for inputs in (3, 20):
        ours, theirs = results(inputs)
        yield Comparison(
            f"to_frame, {inputs} inputs",
            ours.to_frame,
            "SALib to_df",
            theirs.to_df,
            lambda frame, frames: assert_allclose(frame["total_order"], frames[0]["ST"]),
        )
        yield Comparison(
            f"plot to PNG, {inputs} inputs",
            lambda result=ours: saved(result.plot()),
            "SALib plot",
            partial(salib_plot, theirs),
            lambda bars, their_bars: assert_allclose(bars[0].datavalues, their_bars[-1].datavalues),
        )
