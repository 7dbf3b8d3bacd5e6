"""Carries out a study: runs, analyses, and grows the design until it is enough."""

import json
import math
import sys
from collections.abc import Callable, Container
from dataclasses import dataclass, replace

import numpy as np

from varilens._checks import FloatArray
from varilens._names import numbered_outputs
from varilens.indices import SobolResult
from varilens.runs.design import Design
from varilens.runs.identity import fingerprint
from varilens.runs.job import Job
from varilens.runs.noise import SHARED_NOISE
from varilens.runs.results import Results, summary
from varilens.runs.runner import Runner
from varilens.runs.store import Store, open_store
from varilens.runs.study.file import Study
from varilens.runs.study.plan import labelled
from varilens.sensitivity.analysis import analyze
from varilens.tables import write_table
from varilens.tables.columns import Columns

_GROWTH = 1.5


@dataclass(frozen=True)
class Findings:
    result: SobolResult
    X: Columns
    failures: dict[int, str]  # by row


def conduct(study: Study, retry_failed: bool, same_model: bool, progress: bool) -> Findings:
    """Leaves the store and the table of runs in the study's folder."""
    model, plan, inputs = study.model, study.plan, study.model.inputs
    if plan.interval_width and plan.max_runs is None:
        raise ValueError(
            "design.interval_width needs design.max_runs (or --max-runs), the most runs that it may spend"
        )
    if plan.max_runs and plan.runs > plan.max_runs:
        raise ValueError(
            f"design.runs is {plan.runs:,}, which is more than design.max_runs, {plan.max_runs:,}"
        )
    runner = Runner(study.workers, study.scheduler, study.timeout, progress, model.watch)
    job = Job.of(model.call, Design.of(labelled(inputs, inputs.sample(1, "random", 0))), model.vectorized)
    say: Callable[[str], object] = (lambda line: print(line, file=sys.stderr)) if progress else str

    with open_store(study.folder / "runs.db") as store:
        laws = fingerprint([marginal.to_dict() for marginal in inputs.marginals])
        store.claim(inputs.names, same_model, model=model.fingerprint, inputs=laws)
        kept = _KeptDesign(store, study, laws)
        runs, budget = plan.runs, plan.max_runs or plan.runs
        if plan.interval_width:  # go on from where it had grown to
            runs = max(runs, min(len(kept.X), budget))
        shared_noise = False
        while True:
            X = labelled(inputs, kept.first(runs))
            results = runner.run(job, Design.of(X), store, retry_failed)
            retry_failed, shared_noise = False, shared_noise or results.shared_noise
            say(f"{runs:,} runs: {results.reused:,} from the store, {runs - results.reused:,} new")
            Y, failures = _outputs(results, study), results.failures()
            write_table(_table(X | Y, failures, runs), study.folder / "runs.csv")
            result = analyze(X, Y, inputs, plan.seed, confidence=plan.confidence)
            widest = _widest(result)
            if not plan.interval_width or widest <= plan.interval_width or runs >= budget:
                break
            say(f"The widest interval is {widest:.3g}, and the target {plan.interval_width:g}")
            runs = min(math.ceil(_GROWTH * runs), budget)

    notes = [f"{summary(failures, runs)}. --retry-failed runs them again."] if failures else []
    notes += [SHARED_NOISE] if shared_noise else []
    if plan.interval_width and widest > plan.interval_width:
        notes.append(
            f"The budget of {budget:,} runs is spent, but the widest interval is {widest:.3g}, "
            f"not {plan.interval_width:g}."
        )
    return Findings(replace(result, warnings=[*notes, *result.warnings]), X, failures)


class _KeptDesign:
    """The design lives in the store, because another SciPy or processor might not draw the very same."""

    def __init__(self, store: Store, study: Study, laws: str) -> None:
        self._store, self._plan, self._inputs = store, study.plan, study.model.inputs
        self._name = f"design {json.dumps([self._plan.method, self._plan.seed, laws])}"
        self.X = np.frombuffer(store.fact(self._name) or b"", "<f8").reshape(-1, len(self._inputs))

    def first(self, runs: int) -> FloatArray:
        if runs > len(self.X):
            self.X = self._plan.extended(self._inputs, self.X, runs)
            self._store.note(self._name, self.X.astype("<f8").tobytes())
        return self.X[:runs]


def _outputs(results: Results, study: Study) -> Columns:
    Y, own = results.outputs()
    Y, wanted = Y.reshape(len(Y), -1), list(study.model.output_names)
    names = own or wanted or numbered_outputs(() if Y.shape[1] == 1 else Y.shape[1:])
    if len(names) != Y.shape[1] or not set(wanted) <= set(names):
        raise ValueError(
            f"model.outputs lists {wanted}, but the model gives {own or f'{Y.shape[1]} numbers'}; "
            "the runs are kept"
        )
    table: Columns = {}
    for name in wanted or names:
        table[_unused(name, {*study.model.inputs, *table}, "output")] = Y[:, names.index(name)]
    return table


def _table(table: Columns, failures: dict[int, str], runs: int) -> Columns:
    if not failures:
        return table
    reasons = np.array([failures.get(row, "").partition("\n")[0] for row in range(runs)], object)
    return table | {_unused("failure", table, "reason"): reasons}


def _unused(name: str, taken: Container[str], suffix: str) -> str:
    while name in taken:
        name = f"{name}_{suffix}"
    return name


def _widest(result: SobolResult) -> float:
    """Of the first-order and total intervals. An unreliable fit has not narrowed down anything."""
    if any(verdict.startswith("Unreliable") for verdict in result.verdicts):
        return 1.0
    intervals = np.array([result.first_order_interval, result.total_order_interval])
    return float(np.nan_to_num(np.diff(intervals)).max())
