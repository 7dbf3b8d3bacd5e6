"""``run``: a model's outputs at every row of a design."""

import math
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from varilens._checks import whole_number
from varilens._execution import thread_count
from varilens._files import FilePath
from varilens.runs.design import Design
from varilens.runs.dispatch import Pool, dispatch, vector_batch
from varilens.runs.executors import executor_pool
from varilens.runs.identity import fingerprint
from varilens.runs.job import Job
from varilens.runs.local import LocalPool
from varilens.runs.outcome import Outcome, StudyError
from varilens.runs.packing import pack, refuse_while_loading
from varilens.runs.program import Program
from varilens.runs.results import Results, summary
from varilens.runs.sources import Watch
from varilens.runs.store import Store, open_store

MAX_WORKERS = 100_000
_RECALLED = 1000  # stored runs at a time, so that memory stays flat
_LOG_SECONDS = 30  # between progress lines, if they go to a file


def run(
    model: Callable[..., Any] | Program,
    X: Any,
    workers: int | None = None,
    store: FilePath | None = None,
    executor: Any = None,
    retry_failed: bool = False,
    *,
    vectorized: bool = False,
    timeout: float | None = None,
    same_model: bool = False,
    progress: bool | None = None,
) -> Any:
    """Run a model at every row of X, in parallel, and return its outputs in the same order.

    A run that raises, crashes its process or times out gives NaN and a warning, and the others go on. If
    the first dozen all fail, a ValueError shows the model's error.

    Args:
        model: Any callable, lambdas and notebook functions included, or a `varilens.runs.Program`.
            ``model(x)`` gets one row as an array. If X has column names, ``x["load"]`` works too, and a
            model with arguments of those names gets the values by keyword. It returns a number, an array,
            or a dict of them.
        X: An array or a data frame, with a row for each run.
        workers: The most runs at a time. By default, one for each core, or what the executor has.
        store: A SQLite file that keeps each run as it finishes. Rows that it holds are not run again, so the
            same call resumes after any interruption.
        executor: In place of local processes, a ``concurrent.futures`` executor, or a Dask client, cluster
            or scheduler address.
        retry_failed: Whether to run again the rows that the store holds as failed.
        vectorized: Whether the model takes many rows at once, in the form of X, and returns as many.
        timeout: The seconds after which a run is stopped and counts as failed.
        same_model: Accept a store's runs although the model's code or data has changed since.
        progress: Whether to show the rate and the time left. By default, in a terminal or a notebook.

    Returns:
        An array with a first axis of rows, or a data frame if the model names its outputs.
    """
    refuse_while_loading()
    design = Design.of(X)
    job = Job.of(model, design, vectorized, "frame" if design.names and vectorized else "array")
    if progress is None:
        progress = sys.stderr.isatty() or "ipykernel" in sys.modules
    runner = Runner(
        workers, executor, timeout, progress, model.watch if isinstance(model, Program) else Watch()
    )

    def identity() -> str:
        return fingerprint(model.identity() if isinstance(model, Program) else model)

    with ExitStack() as stack:
        kept = None if store is None else stack.enter_context(open_store(store))
        if kept is not None:
            kept.claim(design.names or design.values.shape[1], same_model, model=identity())
            if isinstance(executor, ThreadPoolExecutor):  # running here may change the model's own data
                stack.callback(lambda: kept.accept("model", identity()))
        results = runner.run(job, design, kept, retry_failed)
    if failures := results.failures():
        warnings.warn(summary(failures, len(design)), stacklevel=2)
    Y, names = results.outputs()
    if not names:
        return Y
    import pandas as pd

    return pd.DataFrame(Y, columns=names, index=X.index if isinstance(X, pd.DataFrame) else None)


@dataclass(frozen=True)
class Runner:
    """Where and how runs are made."""

    workers: int | None = None
    executor: Any = None
    timeout: float | None = None
    progress: bool = False
    watch: Watch = field(default_factory=Watch)

    def __post_init__(self) -> None:
        if self.workers is not None:
            whole_number(self.workers, "workers", 1, MAX_WORKERS)
        if self.timeout is not None and not (isinstance(self.timeout, Real) and 0 < self.timeout < math.inf):
            raise ValueError(f"timeout must be a positive number of seconds, not {self.timeout!r}")
        if not (self.executor is None or self._is_dask or hasattr(self.executor, "submit")):
            raise ValueError(
                "executor must be a concurrent.futures executor, or a Dask client, cluster or scheduler "
                f"address, not {self.executor!r}"
            )

    def run(self, job: Job, design: Design, store: Store | None, retry_failed: bool) -> Results:
        results = Results(len(design))
        repeats = design.repeats() if store is not None else np.empty(0, np.int32)
        if store is not None and len(store):
            for start in range(0, len(design), _RECALLED):
                rows = range(start, min(start + _RECALLED, len(design)))
                found = {
                    row: each for row in rows if (each := store.find(design.key(row), int(repeats[row])))
                }
                results.record(list(found), list(found.values()))
        pending = results.pending(with_failed=retry_failed)
        results.reused = len(design) - len(pending)
        if len(pending):
            # Runs share a batch only if none needs keeping, or stopping, by itself.
            batch = 1 if store is not None or self.timeout else None
            batch = vector_batch(len(design)) if job.vectorized else batch
            with (
                closing(self._pool(job, -(-len(pending) // (batch or 1)))) as pool,
                ExitStack() as stack,
            ):
                show = self._progress(stack, results.reused, len(design))

                def keep(rows: list[int], outcomes: list[Outcome]) -> None:
                    if rows:
                        self.watch.require_unchanged()
                        if store is not None:
                            store.add(
                                zip(map(design.key, rows), repeats[rows].tolist(), outcomes, strict=True)
                            )
                        results.record(rows, outcomes)
                    show(outcomes)

                dispatch(pool, design, pending, batch, results.succeeded > 0, keep)
        if len(design) and not results.succeeded:
            raise _hopeless(results.failures(), results.reused > 0)
        return results

    @property
    def _is_dask(self) -> bool:
        marks = ("scheduler_address", "scheduler_info")
        return isinstance(self.executor, str) or any(hasattr(type(self.executor), mark) for mark in marks)

    def _pool(self, job: Job, batches: int) -> Pool:
        if self.executor is None:
            return LocalPool(pack(job), min(self.workers or thread_count(None), batches), self.timeout)
        if self._is_dask:
            from varilens.runs.cluster import DaskPool

            return DaskPool(self.executor, job, self.workers, self.timeout)
        return executor_pool(self.executor, job, self.workers, self.timeout)

    def _progress(self, stack: ExitStack, done: int, total: int) -> Callable[[list[Outcome]], None]:
        if not self.progress:
            return lambda _: None
        from tqdm import tqdm

        live = sys.stderr.isatty() or "ipykernel" in sys.modules
        pace = {"mininterval": 0.2 if live else _LOG_SECONDS, "miniters": 0, "smoothing": 0}
        bar = stack.enter_context(tqdm(total=total, initial=done, desc="Running", unit=" runs", **pace))
        failed = 0

        def show(outcomes: list[Outcome]) -> None:
            nonlocal failed
            if more := sum(isinstance(outcome, str) for outcome in outcomes):
                failed += more
                bar.set_postfix_str(f"{failed:,} failed", refresh=False)
            bar.update(len(outcomes))

        return show


def _hopeless(failures: dict[int, str], some_stored: bool) -> StudyError:
    row, reason = next(iter(failures.items()))
    hint = " Stored failures are run again only with --retry-failed (retry_failed=True)." * some_stored
    return StudyError(f"the model failed in all {len(failures):,} runs so far.{hint} In row {row}: {reason}")
