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
from varilens.runs.job import BATCH_SECONDS
from varilens.runs.outcome import Drawn, Outcome, Reply

HOPELESS = 12  # so many failures, and no success, stop a study
TICK = 0.1  # the longest that a pool's `collect` waits
_MAX_BATCH = 4096

Finished = tuple[Rows, Reply | BaseException]


class Pool(Protocol):
    slots: int

    def submit(self, rows: Rows, X: NDArray) -> None: ...
    def collect(self, wait: float) -> list[Finished]: ...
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
    keep: Callable[[list[int], list[Outcome]], None],
) -> bool:
    """Run the ``pending`` rows, ``batch`` at a time, or with None as many as are quickly done.

    A worker gets more work only after ``keep`` has had its last. A batch that fails as a whole is halved
    until the rows at fault are found. Unless the model is ``proven`` to work, this gives up early if it only
    ever fails. Returns whether two copies of a random generator gave the same numbers.
    """
    # The first few come from all over the design, which may be sorted with a failing region in front.
    spread = np.linspace(0, len(pending) - 1, min(HOPELESS, len(pending))).astype(int)
    fresh = np.concatenate([pending[spread], np.delete(pending, spread)])
    halves: deque[Rows] = deque()
    started: dict[int, float] = {}  # by each batch's first row
    owners: dict[bytes, int] = {}  # of the generators, by the state in which they began
    size, failures, repeated = batch or 1, 0, False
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
                return repeated

            stopping = bool(interrupted)
            done: list[int] = []
            outcomes: list[Outcome] = []
            errors = []
            for rows, reply in pool.collect(0 if stopping else TICK):
                seconds = time.monotonic() - started.pop(rows[0])
                if isinstance(reply, BaseException):
                    errors.append(reply)
                    continue
                if isinstance(reply, Drawn):
                    repeated |= any(
                        owners.setdefault(state, own) != own for state, own in reply.starts.items()
                    )
                if isinstance(reply, str):
                    reply = [reply] if len(rows) == 1 else []
                if len(rest := rows[len(reply) :]):
                    halves.extendleft(np.array_split(rest, min(len(rest), 2))[::-1])
                done += rows[: len(reply)].tolist()
                outcomes += reply
                if batch is None and proven and reply:
                    size = _next_size(size, seconds / len(reply), len(fresh) // pool.slots)
            keep(done, outcomes)
            if not proven:
                proven = any(not isinstance(outcome, str) for outcome in outcomes)
                failures += len(done)
            if stopping:
                return repeated
            if errors:
                raise errors[0]


def _next_size(size: int, seconds_a_row: float, share: int) -> int:
    """Batches shrink with a worker's ``share`` of what is left, so that all end together."""
    fitting = int(BATCH_SECONDS / 2 / (seconds_a_row + 1e-9))
    return max(min(fitting, 16 * size, max(share // 2, fitting // 100), _MAX_BATCH), 1)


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
