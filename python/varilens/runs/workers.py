"""Worker processes on this machine, each of which can crash or be stopped without harming another.

They are fresh interpreters: a fork may hang in a library that has threads, and multiprocessing's spawn would
run the user's script again.
"""

import math
import os
import pickle
import select
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from numpy.typing import NDArray

from varilens._execution import thread_count
from varilens.runs import family
from varilens.runs.design import Rows
from varilens.runs.job import Reply
from varilens.runs.outcome import MOMENT, OUTSIDE_SIGNALS, StudyError, ending
from varilens.runs.packing import unpack

TICK = 0.1  # the longest that a pool's `collect` waits
Finished = tuple[Rows, Reply | BaseException]

_START = "import sys; sys.path[:] = sys.argv[2:]; import varilens.runs.workers as workers; workers.serve()"
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_EXIT_SECONDS = 5.0


def serve() -> None:
    """The life of a worker: load the job, then answer batches until the connection closes."""
    channel = int(sys.argv[1])
    del sys.argv[1:]
    os.set_inheritable(channel, False)
    sys.stdout = sys.stderr
    with Connection(channel) as connection, suppress(EOFError, ConnectionError):
        try:
            job = unpack(connection.recv_bytes())
            connection.send(None)
            while True:
                connection.send_bytes(pickle.dumps(job.evaluate(*pickle.loads(connection.recv_bytes()))))
        except (StudyError, OSError) as error:
            connection.send(error)


class _Worker:
    """One process, in a session of its own, so that stopping it stops all that the model has started."""

    def __init__(self, environment: dict[str, str]) -> None:
        ours, theirs = socket.socketpair()
        self.connection = Connection(ours.detach())
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what a model prints must not mix with a command's result
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        self._guard = subprocess.Popen(
            [sys.executable, "-P", family.__file__, str(self.process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.has_job = self.ready = False
        self.rows: Rows | None = None
        self.deadline = math.inf
        self.fate: str | None = None  # how it died

    def send(self, message: bytes) -> None:
        with suppress(ConnectionError):  # its death shows when we read
            self.connection.send_bytes(message)

    def stop(self, patience: float = 0.0) -> int:
        """Give it ``patience`` seconds to end by itself, and return its status."""
        if not self.connection.closed:
            self.connection.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(patience)
            family.kill_family(self.process.pid)
            with self._guard:
                self._guard.kill()
        return self.process.wait()


class LocalPool:
    """Up to ``slots`` workers with one batch each. ``timeout`` is in seconds for each row."""

    def __init__(self, packed: bytes, slots: int, timeout: float | None) -> None:
        self.slots = slots
        self._packed, self._timeout = packed, timeout or math.inf
        share = str(max(thread_count(None) // slots, 1))
        self._environment = dict.fromkeys(_THREAD_LIMITS, share) | dict(os.environ)
        self._environment["OMP_NUM_THREADS"] = share  # which has counted the user's own setting
        self._busy: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._checked = 0.0
        self._waiting: dict[_Worker, bytes] = {}  # first batches, until their workers have loaded the job

    def submit(self, rows: Rows, X: NDArray) -> None:
        worker = self._idle.pop() if self._idle else _Worker(self._environment)
        worker.rows, message = rows, pickle.dumps((rows, X), pickle.HIGHEST_PROTOCOL)
        self._busy.append(worker)
        if worker.ready:
            self._start(worker, message)
        else:
            self._waiting[worker] = message

    def collect(self, wait: float = TICK) -> list[Finished]:
        for worker in self._waiting:  # only now, so that they all start side by side
            if not worker.has_job:
                worker.has_job = True
                worker.send(self._packed)
        poller = select.poll()
        for worker in self._busy:
            if worker.fate is None:
                poller.register(worker.connection, select.POLLIN)
        readable = {descriptor for descriptor, _ in poller.poll(1000 * wait)}
        now = time.monotonic()
        if thorough := now - self._checked > TICK:
            self._checked = now
        finished: list[Finished] = []
        for worker in list(self._busy):
            has_news = worker.fate is None and worker.connection.fileno() in readable
            if (has_news or thorough) and (reply := self._hear(worker, has_news, now)) is not None:
                assert worker.rows is not None
                finished.append((worker.rows, reply))
                self._busy.remove(worker)
                if not worker.connection.closed:
                    self._idle.append(worker)
        return finished

    def close(self) -> None:
        for worker in self._busy:
            worker.stop()
        for worker in self._idle:  # these may have files to flush
            with suppress(OSError), socket.socket(fileno=os.dup(worker.connection.fileno())) as end:
                end.shutdown(socket.SHUT_RDWR)
        for worker in self._idle:
            worker.stop(_EXIT_SECONDS)

    def _start(self, worker: _Worker, message: bytes) -> None:
        assert worker.rows is not None
        worker.send(message)
        worker.deadline = time.monotonic() + self._timeout * len(worker.rows)

    def _hear(self, worker: _Worker, has_news: bool, now: float) -> Reply | BaseException | None:
        """What a busy worker has to say, if anything yet."""
        if worker.fate is None:
            # A child of the model may hold the connection open after the worker has died.
            dead = not has_news and worker.process.poll() is not None
            if has_news or worker.connection.poll():
                with suppress(EOFError, OSError):
                    reply = pickle.loads(worker.connection.recv_bytes())
                    if reply is None:
                        worker.ready = True
                        self._start(worker, self._waiting.pop(worker))
                    return reply
                dead = True
            if dead:
                status = worker.stop(_EXIT_SECONDS)
                worker.fate = f"the model's process {ending(status)}"
                worker.deadline = now + MOMENT * (-status in OUTSIDE_SIGNALS)
        if now < worker.deadline:
            return None
        worker.stop()
        if not worker.ready:
            return StudyError(f"a worker cannot load the model: {worker.fate}")
        return worker.fate or f"it timed out: the limit is {self._timeout:g} s"
