"""The study's tables, with the paper's figures beside them, as Markdown that also reads well as text."""

import numpy as np

from varilens.reproduce._table import table
from varilens.reproduce.eigenvalues.experiment import (
    FULL,
    GRID,
    LEVELS,
    MORE_RANDOM,
    RANDOM,
    REDUCED,
    SMOLYAK,
    Predictor,
    Study,
    network,
)
from varilens.reproduce.eigenvalues.verdicts import judge

PAPER_MEAN = (1, 4.55, 4.68, 8.24, 5.24, 15.47, 18.77, 19.62, 29.6)  # as printed: 5.24 stands for 15.24
PAPER_STD = (0, 0.2, 0.2, 0.39, 0.74, 0.73, 0.97, 0.98, 1.47)
PAPER_UNSORTED = {  # per cent, at levels 2 and 3
    (GRID, SMOLYAK): (71.5, 63.5),
    (network(16), SMOLYAK): (3, 2.8),
    (network(64), SMOLYAK): (0.6, 0.15),
    **{(network(16), design): (0.31, 0.02) for design in (RANDOM, MORE_RANDOM)},
    **{(network(64), design): (1.3, 0.01) for design in (RANDOM, MORE_RANDOM)},
}
NUMBERS = [f"#{number}" for number in range(1, 10)]


def as_markdown(study: Study) -> str:
    plan = study.plan
    setting = f"Mesh of {plan.mesh_nodes} x {plan.mesh_nodes} nodes, {plan.test_samples:,} test samples, "
    setting += f"{plan.epochs:,} epochs."
    if plan != FULL:
        setting += " This is the quick version: its figures and verdicts do not test the paper."
    sections = {
        "The test set": _test_set(study),
        "From y_A to y_B": _crossing(study),
        "RMSE of the sorted predictions": _errors(study, "rmse"),
        "Bias": _errors(study, "bias"),
        "Unsorted predictions": _unsorted(study),
        "The paper's observations": _verdicts(study),
    }
    parts = [f"## {title}\n\n{body}" for title, body in sections.items()]
    return "\n\n".join(["# Learning stochastic eigenvalues", setting, *parts]) + "\n"


def _test_set(study: Study) -> str:
    rows = {
        "Mean": study.test_mean,
        "Mean, paper": np.array(PAPER_MEAN),
        "Std": study.test_std,
        "Std, paper": np.array(PAPER_STD),
    }
    return table(["", *NUMBERS], ([name, *(f"{x:.2f}" for x in row)] for name, row in rows.items()))


def _crossing(study: Study) -> str:
    rows = {
        "y_A": study.crossing[0],
        "Midway": study.crossing[len(study.crossing) // 2],
        "y_B": study.crossing[-1],
    }
    return table(["", *NUMBERS], ([name, *(f"{x:.3f}" for x in row)] for name, row in rows.items()))


def _errors(study: Study, measure: str) -> str:
    named = [(key.method, key.design, errors) for key, errors in study.errors.items()]
    overall = measure == "rmse"
    rows = []
    for method, design, errors in [*named, (REDUCED, "its own", study.reduced)]:
        figures = [*getattr(errors, measure)[1:], *[errors.overall] * overall]
        rows.append([method, design, f"{errors.runs:,}", *(f"{x:.2g}" for x in figures)])
    return table(["Predictor", "Nodes", "Runs", *NUMBERS[1:], *["All nine"] * overall], rows)


def _unsorted(study: Study) -> str:
    rows = []
    for (method, design), paper in PAPER_UNSORTED.items():
        if design in study.plan.designs:
            ours = [100 * study.errors[Predictor(method, design, level)].unsorted for level in LEVELS]
            rows.append(
                [method, design, *(f"{x:.3g}%" for pair in zip(ours, paper, strict=True) for x in pair)]
            )
    return table(["Predictor", "Nodes", "Level 2", "Paper", "Level 3", "Paper"], rows)


def _verdicts(study: Study) -> str:
    lines = []
    for name, verdict in judge(study.errors).items():
        checks = verdict.checks
        tally = f"{sum(checks.values())} of {len(checks)} comparisons"
        lines.append(f"- Observation {name}: **{verdict.outcome}** ({tally}). {verdict.claim}.")
        # A long list shows only its exceptions.
        shown = {label: passed for label, passed in checks.items() if len(checks) <= 6 or not passed}
        lines += [f"  - {'yes' if passed else 'no'}: {label}" for label, passed in shown.items()]
    return "\n".join(lines)
