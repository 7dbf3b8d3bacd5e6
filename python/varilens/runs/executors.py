"""Runs on someone else's workers: any ``concurrent.futures`` executor, and what Dask shares with them."""

import queue
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from varilens._execution import thread_count
from varilens.runs.design import Rows
from varilens.runs.dispatch import TICK, Finished
from varilens.runs.job import Job
from varilens.runs.local import LocalPool
from varilens.runs.outcome import Reply, StudyError
from varilens.runs.packing import pack, unpack


class Parcel:
    """A packed job, which evaluates batches wherever it is sent."""

    def __init__(self, job: Job, timeout: float | None) -> None:
        self._packed, self._timeout = pack(job), timeout

    @cached_property
    def _job(self) -> Job:
        return unpack(self._packed)

    def evaluate(self, rows: Rows, X: NDArray) -> Reply:
        if self._timeout is None:
            return self._job.evaluate(rows, X)
        # Only a process can be stopped. One thread each, since the executor has shared out the cores.
        with closing(LocalPool(self._packed, thread_count(None), self._timeout)) as pool:
            pool.submit(rows, X)
            while not (finished := pool.collect(TICK)):
                pass
        if isinstance(reply := finished[0][1], BaseException):
            raise reply
        return reply


class FuturePool:
    """Batches as futures, of which ``submit(rows, X)`` makes one."""

    def __init__(self, submit: Callable[[Rows, NDArray], Any], slots: int) -> None:
        self.slots = slots
        self._submit = submit
        self._rows: dict[Any, Rows] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def submit(self, rows: Rows, X: NDArray) -> None:
        try:
            future = self._submit(rows, X)
        except RuntimeError as error:
            raise _broken(error) from error
        self._rows[future] = rows
        future.add_done_callback(lambda _: self._done.put(future))

    def collect(self, wait: float) -> list[Finished]:
        finished: list[Finished] = []
        with suppress(queue.Empty):
            while True:
                future = self._done.get(timeout=0 if finished else wait)
                finished.append((self._rows.pop(future), _reply(future)))
        return finished

    def close(self) -> None:
        for future in self._rows:
            future.cancel()


def executor_pool(executor: Executor, job: Job, workers: int | None, timeout: float | None) -> FuturePool:
    in_place = isinstance(executor, ThreadPoolExecutor) and timeout is None
    evaluate = job.evaluate if in_place else Parcel(job, timeout).evaluate
    slots = workers or getattr(executor, "_max_workers", None) or thread_count(None)
    return FuturePool(lambda rows, X: executor.submit(evaluate, rows, X), slots)


def _reply(future: Any) -> Reply | BaseException:
    try:
        return future.result()
    except (StudyError, OSError, KeyboardInterrupt) as error:
        return error
    except BaseException as error:
        if type(error).__name__ == "KilledWorker":  # Dask has tried several workers
            return "the model's process died on every Dask worker that tried this run"
        return _broken(error)


def _broken(error: BaseException) -> StudyError:
    message = f"the executor has stopped working ({type(error).__name__}: {error})"
    if isinstance(error, BrokenExecutor):
        message += ". If the model crashed it, set a timeout, which gives each run a process of its own"
    return StudyError(message)
