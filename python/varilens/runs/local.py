"""Worker processes on this machine, each of which can crash or be stopped without harming another."""

import math
import os
import pickle
import socket
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from numpy.typing import NDArray

from varilens._execution import thread_count
from varilens.runs.design import Rows
from varilens.runs.dispatch import Finished
from varilens.runs.forkserver import Child, readable, socket_pair
from varilens.runs.outcome import MOMENT, OUTSIDE_SIGNALS, Reply, StudyError, ending

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_EXIT_SECONDS = 5.0


class _Worker:
    """One process. ``timeout`` is for each row, and counts from when it has loaded the model."""

    def __init__(self, packed: bytes, environment: dict[str, str], timeout: float) -> None:
        ours, theirs = socket_pair()
        with ours, theirs:
            self._child = Child(theirs, environment)
            self._connection = Connection(ours.detach())
        self._timeout = self._allowed = timeout
        self._deadline = math.inf
        self._loaded = False
        self._fate: str | None = None
        self.ends = [self._connection.fileno(), self._child.lifeline.fileno()]  # none once it has stopped
        self._send(packed)

    def start(self, rows: Rows, X: NDArray) -> None:
        self._send(pickle.dumps((rows, X), pickle.HIGHEST_PROTOCOL))
        self._allowed = self._timeout * len(rows)
        self._deadline = time.monotonic() + self._allowed if self._loaded else math.inf

    def hear(self, news: set[int], now: float) -> Reply | BaseException | None:
        """How its batch has ended, if it has. ``news`` are the descriptors that can be read."""
        if not news.isdisjoint(self.ends):
            with suppress(EOFError, OSError):
                # A child of the model may hold the connection open after the worker has died.
                if self.ends[0] in news or self._connection.poll():
                    if (reply := pickle.loads(self._connection.recv_bytes())) is None:
                        self._loaded, self._deadline = True, now + self._allowed
                    return reply
            status = self.stop(_EXIT_SECONDS)
            self._fate = f"the model's process {ending(status)}"
            self._deadline = now + MOMENT * (-status in OUTSIDE_SIGNALS)
        if now < self._deadline:
            return None
        self.stop(0)
        if not self._loaded:
            return StudyError(f"a worker cannot load the model: {self._fate}")
        return self._fate or f"it timed out: the limit is {self._timeout:g} s"

    def dismiss(self) -> None:
        """Closing would not do, because a fork of this process may hold the connection too."""
        with suppress(OSError), socket.socket(fileno=os.dup(self._connection.fileno())) as end:
            end.shutdown(socket.SHUT_RDWR)

    def stop(self, patience: float) -> int:
        if not self.ends:
            return 0
        self.ends = []
        self._connection.close()
        return self._child.stop(patience)

    def _send(self, message: bytes) -> None:
        with suppress(ConnectionError):  # its death shows when we read
            self._connection.send_bytes(message)


class LocalPool:
    """Up to ``slots`` workers with one batch each. ``timeout`` is in seconds for each row."""

    def __init__(self, packed: bytes, slots: int, timeout: float | None) -> None:
        self.slots = slots
        self._packed, self._timeout = packed, timeout or math.inf
        share = str(max(thread_count(None) // slots, 1))
        self._environment = dict.fromkeys(_THREAD_LIMITS, share) | dict(os.environ)
        self._environment["OMP_NUM_THREADS"] = share  # which has counted the user's own setting
        self._busy: dict[_Worker, Rows] = {}
        self._idle: list[_Worker] = []

    def submit(self, rows: Rows, X: NDArray) -> None:
        worker = self._idle.pop() if self._idle else _Worker(self._packed, self._environment, self._timeout)
        self._busy[worker] = rows
        worker.start(rows, X)

    def collect(self, wait: float) -> list[Finished]:
        news = readable((end for worker in self._busy for end in worker.ends), wait)
        now = time.monotonic()
        finished: list[Finished] = []
        for worker in list(self._busy):
            if (reply := worker.hear(news, now)) is not None:
                finished.append((self._busy.pop(worker), reply))
                if worker.ends:
                    self._idle.append(worker)
        return finished

    def close(self) -> None:
        for worker in self._busy:
            worker.stop(0)
        for worker in self._idle:
            worker.dismiss()
        for worker in self._idle:  # these may have files to flush
            worker.stop(_EXIT_SECONDS)
