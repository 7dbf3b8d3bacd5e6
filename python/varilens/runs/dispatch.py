"""Deals out rows to a pool of workers, and gathers their outcomes."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from varilens.runs.design import Design, Rows
from varilens.runs.outcome import Outcome
from varilens.runs.workers import Finished

HOPELESS = 12  # so many failures, and no success, stop a study
_BATCH_SECONDS = 0.1
_MAX_BATCH = 4096


class Pool(Protocol):
    slots: int

    def submit(self, rows: Rows, X: NDArray) -> None: ...
    def collect(self, wait: float = ...) -> list[Finished]: ...
    def close(self) -> None: ...


def vector_batch(rows: int) -> int:
    """The rows that a vectorised model gets at a time: a 64th of them, in whole SIMD vectors."""
    return min(8 * -(-rows // (8 * 64)), _MAX_BATCH)


def dispatch(
    pool: Pool,
    design: Design,
    pending: Rows,
    batch: int | None,
    proven: bool,
    keep: Callable[[list[tuple[int, Outcome]]], None],
) -> None:
    """Run the ``pending`` rows, ``batch`` at a time, or with None as many as take a tenth of a second.

    A worker gets more work only after ``keep`` has had its last. A batch that fails as a whole is halved
    until the rows at fault are found. Unless the model is ``proven`` to work, this gives up early if it only
    ever fails.
    """
    # The first few come from all over the design, which may be sorted with a failing region in front.
    spread = np.linspace(0, len(pending) - 1, min(HOPELESS, len(pending))).astype(int)
    fresh = np.concatenate([pending[spread], np.delete(pending, spread)])
    halves: deque[Rows] = deque()
    started: dict[int, float] = {}  # by each batch's first row
    size, failures = batch or 1, 0
    with _deferred_interrupt() as interrupted:
        while True:
            while (
                len(started) < pool.slots
                and (halves or len(fresh))
                and (proven or failures < HOPELESS)
                and not interrupted
            ):
                if halves:
                    rows = halves.popleft()
                else:
                    rows, fresh = fresh[:size], fresh[size:]
                started[rows[0]] = time.monotonic()
                pool.submit(rows, design.values[rows])
            if not started:
                return

            stopping = bool(interrupted)
            done: list[tuple[int, Outcome]] = []
            errors = []
            for rows, reply in pool.collect(0) if stopping else pool.collect():
                seconds = time.monotonic() - started.pop(rows[0])
                if isinstance(reply, BaseException):
                    errors.append(reply)
                elif isinstance(reply, str) and len(rows) > 1:
                    halves.extendleft(np.array_split(rows, 2)[::-1])
                else:
                    done += zip(rows.tolist(), [reply] if isinstance(reply, str) else reply, strict=True)
                    if batch is None and proven:
                        fitting = int(len(rows) * _BATCH_SECONDS / (seconds + 1e-6))
                        size = max(min(fitting, 2 * size, len(fresh) // (16 * pool.slots), _MAX_BATCH), 1)
            keep(done)
            if not proven:
                proven = any(not isinstance(outcome, str) for _, outcome in done)
                failures += len(done)
            if stopping:
                return
            if errors:
                raise errors[0]


@contextmanager
def _deferred_interrupt() -> Iterator[list[int]]:
    """Hold back a first Ctrl-C until the block ends, so that it cannot strike between a run and the store."""
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield received
        return

    def note(number: int, _: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield received
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if received:
            raise KeyboardInterrupt from None
