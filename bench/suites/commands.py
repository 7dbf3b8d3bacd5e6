"""Whole processes: start-up, and the commands beside a script that does the same with the usual libraries."""

import io
import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import varilens as vl
from harness import Comparison

READ_RUNS = """
import sys
import numpy as np
table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
X, y = table[:, :-1], table[:, -1]
bounds = zip(X.min(axis=0), X.max(axis=0))
"""

MAKE_RUNS = """
import sys
from concurrent.futures import ProcessPoolExecutor
import numpy as np
from scipy.stats import qmc
sys.path.append(sys.argv[1])
from model import model
X, bounds = qmc.Sobol(16, rng=0).random(512), [(0, 1)] * 16
with ProcessPoolExecutor(2) as executor:
    y = np.array(list(executor.map(model, X, chunksize=32)))
np.savetxt(sys.argv[1] + "/runs.txt", np.column_stack([X, y]))
"""

FIT_WITH_OPENTURNS = """
import json
import openturns as ot
from scipy import stats
from suites import _openturns
ot.ResourceMap.Set("LeastSquaresMetaModelSelection-DecompositionMethod", "Cholesky")
laws = [stats.uniform(low, high - low) for low, high in bounds]
first, total = _openturns.fit(X, y, laws, norm=0.6, terms=185)[0]
print(json.dumps(total.tolist()))
"""

# The report's figures, with the data at hand standing in for what they show, which costs the peer nothing.
DRAW_WITH_MATPLOTLIB = """
import io
from matplotlib.figure import Figure
bars, effects, fit, spread = (Figure(layout="constrained") for _ in range(4))
bars.subplots().barh([f"x{k}" for k in range(len(total))], total)
for axes, k in zip(effects.subplots(2, 3).flat, np.argsort(-total)):
    axes.plot(np.sort(X[:, k]), np.sort(y))
fit.subplots().scatter(y, y)
spread.subplots().hist(y)
for figure in (bars, effects, fit, spread):
    figure.savefig(io.BytesIO())
"""

FIRST_RUN = """
import numpy as np, varilens as vl
print(vl.run(np.ndarray.sum, np.arange(8000.0).reshape(-1, 8), 2).tolist())
"""

FIRST_POOL = """
from concurrent.futures import ProcessPoolExecutor
import numpy as np
with ProcessPoolExecutor(2) as executor:
    print(list(map(float, executor.map(np.ndarray.sum, np.arange(8000.0).reshape(-1, 8), chunksize=500))))
"""

MODEL = """
import numpy as np
def model(x):
    return float(np.exp(x @ 0.7 ** np.arange(16)))
"""

PREDICT_WITH_NUMPY = """
import sys
import numpy as np, pandas as pd
table, weights = pd.read_csv(sys.argv[2]), np.load(sys.argv[1])
B, b, C, c = weights.values()
table["y"] = (np.maximum(table.to_numpy() @ B + b, 0) @ C + c)[:, 0]
table.to_csv(sys.stdout, index=False)
"""

SAMPLE_WITH_SALIB = """
import sys
import numpy as np
from SALib.sample import latin
from SALib.util import read_param_file
np.savetxt(sys.stdout, latin.sample(read_param_file(sys.argv[1]), int(sys.argv[2]), seed=1), delimiter=",")
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, check=True).stdout


def varilens(*arguments):
    return partial(python, "-m", "varilens", *arguments)


def new_study(folder):
    shutil.rmtree(folder / "study-results", ignore_errors=True)
    return varilens("run", folder / "study.toml", "--runs", 512, "--workers", 2, "--json", "--quiet")()


def both_succeed(ours, theirs):
    """There is no answer to compare, and a failed process has already raised."""


def same_totals(ours, theirs):
    np.testing.assert_allclose(json.loads(ours)["outputs"]["y"]["total_order"], json.loads(theirs), atol=5e-3)


def same_table(ours, theirs):
    np.testing.assert_allclose(*(pd.read_csv(io.BytesIO(text)).to_numpy() for text in (ours, theirs)))


def same_strata(ours, theirs):
    designs = (
        np.loadtxt(io.BytesIO(text), delimiter=",", skiprows=skip) for text, skip in [(ours, 1), (theirs, 0)]
    )
    np.testing.assert_array_equal(*(np.sort(np.floor(X * len(X)), axis=0) for X in designs))


def comparisons(threads):
    scipy_stats = "import scipy.stats", partial(python, "-c", "import scipy.stats")
    yield Comparison("import varilens", partial(python, "-c", "import varilens"), *scipy_stats, both_succeed)
    yield Comparison("varilens --help", varilens("--help"), *scipy_stats, both_succeed)
    yield Comparison(
        "A script with one vl.run of 1,000 quick runs",
        partial(python, "-c", FIRST_RUN),
        "ProcessPoolExecutor, by fork",
        partial(python, "-c", FIRST_POOL),
        np.testing.assert_equal,
    )

    model = vl.models.oscillator()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "inputs.txt").write_text("".join(f"x{k} 0 1\n" for k in range(16)))
        (folder / "model.py").write_text(MODEL)
        (folder / "study.toml").write_text('inputs = "inputs.txt"\nmodel.function = "model.py:model"')
        yield Comparison(
            "varilens run, a study of 512 runs x 16 inputs",
            partial(new_study, folder),
            "ProcessPoolExecutor, OpenTURNS, Matplotlib",
            partial(python, "-c", MAKE_RUNS + FIT_WITH_OPENTURNS + DRAW_WITH_MATPLOTLIB, folder),
            same_totals,
        )

        for runs in (3000, 500):
            X = model.inputs.sample(runs, random_state=0)
            model.inputs.to_frame(X).assign(y=model(X)).to_csv(folder / "runs.csv", index=False)
            yield Comparison(
                f"varilens analyze, {runs:,} runs x 16 inputs",
                varilens("analyze", folder / "runs.csv", "--target", "y", "--json", "--threads", threads),
                "OpenTURNS LARS, one fit",
                partial(python, "-c", READ_RUNS + FIT_WITH_OPENTURNS, folder / "runs.csv"),
                same_totals,
            )
        yield Comparison(
            "varilens analyze --report, 500 runs x 16 inputs",
            varilens(
                "analyze", folder / "runs.csv", "--target", "y", "--json", "--report", folder / "r.html"
            ),
            "OpenTURNS, Matplotlib",
            partial(python, "-c", READ_RUNS + FIT_WITH_OPENTURNS + DRAW_WITH_MATPLOTLIB, folder / "runs.csv"),
            same_totals,
        )

        network = vl.ReLUNetwork(epochs=1, random_state=0).fit(X, model(X))
        network.save(folder / "network.vls")
        np.savez(
            folder / "network.npz", *(part for layer in network.layers_ for part in (layer[:-1], layer[-1]))
        )
        for rows in (100, 100_000):
            points = model.inputs.to_frame(model.inputs.sample(rows, random_state=1))
            points.to_csv(folder / "points.csv", index=False)
            yield Comparison(
                f"varilens predict, {rows:,} points x 16 inputs",
                varilens("predict", folder / "network.vls", folder / "points.csv", "--threads", threads),
                "pandas and NumPy",
                partial(python, "-c", PREDICT_WITH_NUMPY, folder / "network.npz", folder / "points.csv"),
                same_table,
            )
            yield Comparison(
                f"varilens sample, {rows:,} runs x 16 inputs",
                varilens("sample", folder / "inputs.txt", "--runs", rows, "--method", "lhs"),
                "SALib",
                partial(python, "-c", SAMPLE_WITH_SALIB, folder / "inputs.txt", rows),
                same_strata,
            )
