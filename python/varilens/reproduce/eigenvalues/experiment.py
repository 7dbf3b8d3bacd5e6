"""Solves the test and training sets, fits every predictor, and measures its errors."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varilens._checks import FloatArray
from varilens._execution import progress_bar
from varilens.inputs import Inputs
from varilens.models import checkerboard
from varilens.surrogates import ReLUNetwork, Smolyak, SpectrumSurrogate, Surrogate

EIGENVALUES = 9
LEVELS = (2, 3)
HIDDEN_UNITS = (16, 64, 256)
PAPER_COUNTS = {2: 1209, 3: 20_073}  # the paper counts a node once for each tensor grid that holds it
PROBABILITIES = np.linspace(0.002, 0.998, 499)

SMOLYAK, RANDOM, SOBOL, MORE_RANDOM = "Smolyak", "random", "Sobol'", "random, paper's count"
GRID, SPECTRUM, REDUCED = "Smolyak", "SpectrumSurrogate", "Reduced basis"


def network(hidden: int) -> str:
    return f"Network, {hidden} units"


@dataclass(frozen=True)
class Plan:
    mesh_nodes: int
    test_samples: int
    epochs: int
    spectrum_levels: tuple[int, ...]
    designs: tuple[str, ...]


FULL = Plan(42, 100_000, 10_000, LEVELS, (SMOLYAK, RANDOM, SOBOL, MORE_RANDOM))
QUICK = Plan(13, 2000, 200, (2,), (SMOLYAK, RANDOM, SOBOL))


class Predictor(NamedTuple):
    method: str
    design: str
    level: int


@dataclass(frozen=True, eq=False)
class Errors:
    """Of the true eigenvalues minus the sorted predictions, over the test set."""

    runs: int
    bias: FloatArray
    std: FloatArray
    quantiles: FloatArray  # at PROBABILITIES, with the bias removed
    unsorted: float  # the share of predictions that did not ascend

    @classmethod
    def of(cls, predicted: FloatArray, true: FloatArray, runs: int) -> "Errors":
        errors = true - np.sort(predicted)
        bias = errors.mean(axis=0)
        unsorted = float(np.mean((np.diff(predicted) < 0).any(axis=1)))
        return cls(
            runs, bias, errors.std(axis=0), np.quantile(errors - bias, PROBABILITIES, axis=0), unsorted
        )

    @property
    def rmse(self) -> FloatArray:
        return np.hypot(self.bias, self.std)

    @property
    def overall(self) -> float:
        return float(np.sqrt(np.mean(self.rmse**2)))


@dataclass(frozen=True, eq=False)
class Study:
    plan: Plan
    test_mean: FloatArray
    test_std: FloatArray
    crossing: FloatArray  # the eigenvalues at equal steps from y_A to y_B
    errors: dict[Predictor, Errors]
    reduced: Errors


def run_study(plan: Plan, seed: int, threads: int) -> Study:
    problem = checkerboard(nodes=plan.mesh_nodes)
    test_seed, design_seed, fit_seed = np.random.default_rng(seed).spawn(3)
    test = test_seed.random((plan.test_samples, len(problem.inputs)))
    designs = _designs(problem.inputs, plan, design_seed)
    # The designs of level 2 lie within those of level 3, so each distinct point is solved once.
    point_sets = [test, _crossing_path(), *designs.values()]
    points, rows = np.unique(np.concatenate(point_sets), axis=0, return_inverse=True)
    solved = problem.eigenvalues(points, k=EIGENVALUES, threads=threads, progress=True)[rows.ravel()]
    true, crossing, *values = np.split(solved, np.cumsum([len(each) for each in point_sets[:-1]]))
    runs = dict(zip(designs, zip(designs.values(), values, strict=True), strict=True))

    errors = {}
    predictors = list(_predictors(problem.inputs, plan, int(fit_seed.integers(2**32)), threads))
    with progress_bar(True, len(predictors), "fitting", "predictors") as progress:
        for predictor, surrogate in predictors:
            X, Y = runs[predictor.design, predictor.level]
            errors[predictor] = Errors.of(surrogate.fit(X, Y).predict(test), true, len(X))
            if progress:
                progress(len(errors))
    basis = problem.reduce(problem.inputs, k=EIGENVALUES, rtol=1e-4, random_state=seed, threads=threads)
    reduced = Errors.of(basis.predict(test), true, basis.solves_)
    return Study(plan, true.mean(axis=0), true.std(axis=0), crossing, errors, reduced)


def _designs(inputs: Inputs, plan: Plan, generator: np.random.Generator) -> dict[tuple[str, int], FloatArray]:
    from scipy.stats import qmc

    random = generator.random((max(PAPER_COUNTS.values()), len(inputs)))
    sobol = qmc.Sobol(len(inputs), scramble=False).random_base2(13)  # unscrambled, as in the paper
    designs: dict[tuple[str, int], FloatArray] = {}
    for level in LEVELS:
        nodes = Smolyak(inputs, level).nodes
        kinds = {
            SMOLYAK: nodes,
            RANDOM: random[: len(nodes)],
            SOBOL: sobol[: len(nodes)],
            MORE_RANDOM: random[: PAPER_COUNTS[level]],
        }
        designs |= {(kind, level): kinds[kind] for kind in plan.designs}
    return designs


def _crossing_path() -> FloatArray:
    """From y_A, which doubles the conductivity where x_1 > 0, to y_B, which does so where x_2 > 0."""
    row, column = np.divmod(np.arange(16), 4)
    return np.linspace(1.0 * (column >= 2), 1.0 * (row >= 2), 101)


def _predictors(inputs: Inputs, plan: Plan, seed: int, threads: int) -> Iterator[tuple[Predictor, Surrogate]]:
    for level in LEVELS:
        yield Predictor(GRID, SMOLYAK, level), Smolyak(inputs, level, threads=threads)
        for hidden, design in itertools.product(HIDDEN_UNITS, plan.designs):
            literal = ReLUNetwork(hidden, plan.epochs, recipe="andreev", random_state=seed, threads=threads)
            yield Predictor(network(hidden), design, level), literal
        if level in plan.spectrum_levels:
            yield Predictor(SPECTRUM, RANDOM, level), SpectrumSurrogate(random_state=seed, threads=threads)
