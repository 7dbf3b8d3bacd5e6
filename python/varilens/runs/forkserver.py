"""A clean process that forks the local workers, and ends each with all that it has started.

A fork of the user's own process may hang in a library that has threads, a new interpreter takes a tenth of a
second, and multiprocessing's fork server would run the user's script again. This one never loads a model, so
it can be kept between calls, and every worker still imports the model afresh.

The server holds one end of a lifeline for each worker. It kills the worker when the other end closes, as it
does if varilens itself is killed, and it sends the worker's exit status back along it.
"""

import atexit
import gc
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

_WORKER = "varilens.runs.worker"
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main()"
_LIMITS = [number for name, number in vars(resource).items() if name.startswith("RLIMIT_")]
_NUMBER_BYTES = 4


def readable(ends: Iterable[Any], seconds: float | None) -> set[int]:
    """The descriptors that have data or are closed. ``select`` would fail above 1,024."""
    poller = select.poll()
    for end in ends:
        poller.register(end, select.POLLIN)
    return {descriptor for descriptor, _ in poller.poll(None if seconds is None else 1000 * seconds)}


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Two ends that block, whatever default timeout the user's program has set."""
    ends = socket.socketpair()
    for end in ends:
        end.setblocking(True)
    return ends


class Child:
    """A worker process. Its lifeline becomes readable when it has ended."""

    def __init__(self, channel: socket.socket, environment: dict[str, str]) -> None:
        ours, theirs = socket_pair()
        with ours, theirs:
            self._pid = _server.fork([channel.fileno(), theirs.fileno()], environment)
            self.lifeline = ours.dup()

    def stop(self, patience: float) -> int:
        """Give it ``patience`` seconds to end by itself, and return its status."""
        with self.lifeline:
            if not readable([self.lifeline], patience):
                with suppress(OSError):
                    self.lifeline.shutdown(socket.SHUT_WR)
            try:
                return _receive(self.lifeline)
            except ConnectionError:  # the server was killed
                _kill_family(self._pid)
                return -signal.SIGKILL


class _Server:
    """Our side of the server, which is replaced whenever a new process would start out differently."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._control: socket.socket | None = None
        self._setting: Any = None
        self._processes: list[subprocess.Popen] = []

    def fork(self, descriptors: list[int], environment: dict[str, str]) -> int:
        with self._lock:
            setting = environment, _inheritance()
            if self._control is None or setting != self._setting or readable([self._control], 0):
                self._control, self._setting = self._started(environment), setting
            try:
                socket.send_fds(self._control, [b"."], descriptors)
                return _receive(self._control)
            except BaseException as error:
                self.dismiss()
                if isinstance(error, ConnectionError):
                    raise OSError("a worker process cannot be started; see standard error") from None
                raise

    def dismiss(self, patience: float = 0.0) -> None:
        """The server ends once its workers have."""
        if self._control:
            self._control.close()
        self._control = None
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience)
        self._processes = [process for process in self._processes if process.returncode is None]

    def forget(self) -> None:
        """After a fork, in which the parent keeps the server."""
        self._lock = threading.Lock()
        self.dismiss()

    def _started(self, environment: dict[str, str]) -> socket.socket:
        self.dismiss()
        ours, theirs = socket_pair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what a model prints must not mix with a command's result
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        self._processes.append(process)
        return ours


def _inheritance() -> list[Any]:
    """What a new process takes from this one, beside its environment."""
    os.umask(mask := os.umask(0o077))
    return [
        [sys.executable, *sys.path],
        [(file.st_dev, file.st_ino) for file in (Path().stat(), os.fstat(2))],
        [mask, os.geteuid(), os.getegid(), os.nice(0), *map(resource.getrlimit, _LIMITS)],
        os.sched_getaffinity(0) if sys.platform == "linux" else None,
    ]


_server = _Server()
atexit.register(_server.dismiss, patience=1.0)
os.register_at_fork(after_in_child=_server.forget)


def main() -> None:
    """The server, and in each of its forks a worker."""
    control = socket.socket(fileno=int(sys.argv.pop(1)))
    del sys.argv[1:]
    gc.disable()
    if sys.platform == "linux":  # the system libraries of macOS, which NumPy uses, do not survive a fork
        import_module(_WORKER)
    gc.freeze()  # or each worker's first collection would copy every page
    gc.enable()
    channel = _serve(control)
    os.setsid()  # by which its family is known
    import_module(_WORKER).work(channel)


def _serve(control: socket.socket) -> int:
    """Returns only in a worker, with its channel."""
    alarm, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
    # It outlasts a signal that ends a whole job, so that it can still end what the workers have started.
    handlers = {each: signal.signal(each, lambda *_: None) for each in (signal.SIGCHLD, signal.SIGTERM)}
    lifelines: dict[int, socket.socket] = {}  # by process
    watched = {control, alarm}
    while control in watched or lifelines:
        ready = readable(watched, None)
        for pid, lifeline in lifelines.items():
            if lifeline.fileno() in ready:
                watched.remove(lifeline)
                os.kill(pid, signal.SIGSTOP)  # even if it has no session yet
                _kill_family(pid)
                os.kill(pid, signal.SIGKILL)
        if alarm.fileno() in ready:
            alarm.recv(4096)
            while lifelines and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                _kill_family(ended[0])
                with lifelines.pop(ended[0]) as lifeline:
                    watched.discard(lifeline)
                    _send(lifeline, os.waitstatus_to_exitcode(ended[1]))
        if control.fileno() not in ready:
            continue
        if not (descriptors := _request(control)):
            watched.remove(control)
            continue
        channel, lifeline = descriptors[0], socket.socket(fileno=descriptors[1])
        if (pid := os.fork()) == 0:
            signal.set_wakeup_fd(-1)
            for number, handler in handlers.items():
                signal.signal(number, handler)
            for end in (control, alarm, bell, lifeline, *lifelines.values()):
                end.close()
            return channel
        os.close(channel)
        lifelines[pid] = lifeline
        watched.add(lifeline)
        _send(control, pid)
    os._exit(0)


def _request(control: socket.socket) -> list[int]:
    try:
        return socket.recv_fds(control, 1, 2)[1]
    except ConnectionError:
        return []


def _send(end: socket.socket, number: int) -> None:
    with suppress(ConnectionError):
        end.sendall(number.to_bytes(_NUMBER_BYTES, signed=True))


def _receive(end: socket.socket) -> int:
    if not (content := end.recv(_NUMBER_BYTES)):
        raise ConnectionError
    return int.from_bytes(content, signed=True)


def _kill_family(leader: int) -> None:
    """Its session and their descendants, because launchers such as mpirun leave the process group."""
    import psutil

    family = []
    for pid in psutil.pids():
        try:
            if os.getsid(pid) == leader:
                member = psutil.Process(pid)
                member.suspend()  # so that it starts no more
                family.append(member)
                family += member.children(recursive=True)
        except (OSError, psutil.Error):
            continue
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    for member in family:
        with suppress(psutil.Error):
            member.kill()
