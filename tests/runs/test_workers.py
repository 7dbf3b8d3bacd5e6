"""A kept fork server must give workers that are as good as new."""

import atexit
import ctypes
import multiprocessing
import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import varilens as vl
from varilens.runs.design import Design
from varilens.runs.job import BATCH_SECONDS, Job


def once(model):
    return vl.run(model, [[0]])[0]


def server():
    return int(once(lambda x: os.getppid()))


def test_a_call_leaves_nothing_to_the_next_but_the_server():
    first = server()
    once(lambda x: setattr(np, "mark", 1) or 1)
    assert not once(lambda x: hasattr(np, "mark"))
    assert server() == first != os.getpid()


def test_workers_import_a_file_that_is_new_or_edited(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    sys.path.insert(0, str(Path.cwd()))
    server()
    for value in (1, 2):
        Path("late.py").write_text(f"VALUE = {value}")
        assert once(lambda x: import_module("late").VALUE) == value


def test_workers_follow_the_environment_the_folder_and_the_mask(monkeypatch):
    server()
    monkeypatch.setenv("GAIN", "3")
    assert once(lambda x: float(os.environ["GAIN"])) == 3
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert once(lambda x: Path.cwd().name == "inner")
    before = os.umask(0o027)
    try:
        assert once(lambda x: os.umask(0)) == 0o027
    finally:
        os.umask(before)


def test_a_killed_server_is_replaced_and_its_run_is_not_left_behind():
    def model(x):
        if x[0] == 1:
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(1000)
        return x[0]

    with pytest.warns(UserWarning, match="row 1: the model's process was killed"):
        assert_array_equal(vl.run(model, [[0], [1], [2]], workers=1), [0, np.nan, 2])


def test_the_server_outlasts_a_signal_that_ends_its_workers():
    first = server()
    os.kill(first, signal.SIGTERM)
    assert server() == first
    assert once(lambda x: signal.getsignal(signal.SIGTERM) == signal.SIG_DFL)


def test_a_worker_ends_as_any_interpreter_does():
    Path("logging_model.py").write_text(
        "import atexit, pathlib\nLOG = []\ndef model(x):\n LOG.append(open('log', 'w'))\n"
        " atexit.register(pathlib.Path('ended').touch)\n return LOG[0].write('kept')"
    )
    sys.path.insert(0, str(Path.cwd()))
    once(import_module("logging_model").model)
    assert Path("log").read_text() == "kept"
    assert Path("ended").exists()


def doubled(value):
    return vl.run(lambda x: 2 * x[0], np.full((50, 1), value), workers=2).tolist()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_from_several_threads_after_a_fork_and_with_a_socket_timeout():
    socket.setdefaulttimeout(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(doubled, range(8))) == [[2 * k] * 50 for k in range(8)]
    finally:
        socket.setdefaulttimeout(None)
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(doubled(3) != [6] * 50))
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert doubled(4) == [8] * 50


def test_a_batch_that_meets_a_slow_run_hands_back_the_rest():
    def model(x):
        if x[0] == 500:
            time.sleep(1.1 * BATCH_SECONDS)
        return x[0]

    X = np.arange(1000.0)[:, None]
    assert len(Job.of(model, Design.of(X), False).evaluate(np.arange(1000), X)) <= 501
    assert_array_equal(vl.run(model, X, workers=2), X[:, 0])


def test_calls_leave_no_process_or_descriptor_behind():
    own = psutil.Process()
    before = server(), own.num_fds()
    for _ in range(5):
        once(sum)
    assert (server(), own.num_fds()) == before
    assert not psutil.Process(before[0]).children()


def test_so_does_one_that_has_imported_nothing():
    held = []

    def model(x):
        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        libc.fputs(b"kept", ctypes.c_void_p(libc.fopen(b"from c", b"w")))
        held.append(Path("log").open("w"))  # noqa: SIM115
        atexit.register(Path("ended").touch)
        sys.stdout = Path("printed").open("w")  # noqa: SIM115
        print("kept", end="")
        return held[0].write("kept")

    once(model)
    assert Path("log").read_text() == Path("from c").read_text() == Path("printed").read_text() == "kept"
    assert Path("ended").exists()


def test_linear_algebra_may_use_threads_in_a_worker(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    for _ in range(2):
        assert once(lambda x: (np.ones((300, 300)) @ np.ones((300, 300))).mean()) == 300
