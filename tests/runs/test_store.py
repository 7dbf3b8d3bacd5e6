import _bisect
import importlib
import os
import resource
import shutil
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse.linalg
from numpy.testing import assert_array_equal

import varilens as vl
from varilens.runs.identity import fingerprint
from varilens.runs.sources import release
from varilens.runs.store import open_store

X = np.arange(30.0)[:, None]

# Logs each finished run. While the file 'hold' exists, runs hang once ten have finished.
SCRIPT = """
import os, time, numpy, varilens
def model(x):
    if os.path.exists("hold") and os.path.exists("log") and len(open("log").readlines()) >= 10:
        held = open("hold", "w")
        open(f"held {os.getpid()}", "w").close()
        time.sleep(1000)
    with open("log", "a") as log:
        print(x[0], file=log)
    return numpy.full(100, x[0] ** 2)
print(varilens.run(model, numpy.arange(30.0)[:, None], workers=2, store="runs.db")[:, -1].tolist())
"""
ANSWER = f"{(X[:, 0] ** 2).tolist()}\n"


def logged():
    return sorted(map(float, Path("log").read_text().split()))


def model(x):
    with Path("log").open("a") as log:
        print(x[0], file=log)
    if Path(f"fail {x[0]:g}").exists():
        raise RuntimeError("no licence")
    return x[0] ** 2


def run(model=model, X=X, **options):
    with ThreadPoolExecutor(1) as executor:
        return vl.run(model, X, store="runs.db", executor=executor, **options)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_after_a_kill_no_finished_run_is_repeated_and_no_worker_is_left(number, start, wait_until):
    os.mkfifo("hold")
    reader = os.open("hold", os.O_RDONLY | os.O_NONBLOCK)
    first = start("-c", f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{SCRIPT}")
    wait_until(lambda: len(list(Path().glob("held *"))) == 2)
    first.send_signal(number)
    first.communicate(timeout=120)
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b""  # both workers are gone
    os.close(reader)
    Path("hold").unlink()
    assert 10 <= len(logged()) <= 11
    second = start("-c", f"import signal\n{SCRIPT}")
    assert second.communicate(timeout=120)[0] == ANSWER
    assert logged() == X[:, 0].tolist()


def test_kills_in_the_midst_of_writing_leave_a_sound_store(start, wait_until):
    script = SCRIPT.replace("30.0", "4000.0")
    Path("log").touch()
    for size in (2000, 6000, 11000):
        process = start("-c", script)
        wait_until(lambda size=size: Path("log").stat().st_size > size)
        process.kill()
        process.communicate(timeout=120)
    assert start("-c", script).communicate(timeout=120)[0] == f"{(np.arange(4000.0) ** 2).tolist()}\n"
    assert len(logged()) <= 4000 + 3 * 2  # each kill costs the two runs under way


def test_a_store_that_cannot_grow_stops_the_study_and_keeps_its_runs(start):
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (150_000, 150_000))\n"
    errors = start("-c", limit + SCRIPT).communicate(timeout=120)[1]
    assert "OSError: the run store runs.db cannot be written" in errors
    assert 4 < len(logged()) < 30
    assert start("-c", SCRIPT).communicate(timeout=120)[0] == ANSWER
    assert len(logged()) <= 30 + 2


def test_a_run_that_meets_a_full_disk_is_not_blamed():
    def writer(x):
        if x[0] == 20 and Path("full").exists():
            raise OSError(28, "No space left on device")
        return x[0]

    Path("full").touch()
    with pytest.raises(OSError, match="No space"):
        vl.run(writer, X, store="runs.db")
    Path("full").unlink()
    assert_array_equal(vl.run(writer, X, store="runs.db"), X[:, 0])


def test_processes_that_share_a_store_make_each_run_once(start):
    processes = [start("-c", SCRIPT) for _ in range(3)]
    assert [process.communicate(timeout=120)[0] for process in processes] == [ANSWER] * 3
    assert logged() == X[:, 0].tolist()
    with closing(sqlite3.connect("runs.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_design_may_grow_and_be_shuffled_and_equal_rows_are_separate_runs():
    run(X=X[:10])
    larger = np.random.default_rng(0).permutation(np.vstack([X, X[:1]]))
    assert_array_equal(run(X=larger), larger[:, 0] ** 2)
    assert logged() == [0, *X[:, 0]]


def test_failures_are_retried_only_on_request():
    Path("fail 4").touch()
    for _ in range(2):
        with pytest.warns(UserWarning, match="row 4: RuntimeError: no licence"):
            run()
        Path("fail 4").unlink(missing_ok=True)
    assert_array_equal(run(retry_failed=True), X[:, 0] ** 2)
    assert logged() == sorted([4, *X[:, 0]])


def test_another_model_or_other_inputs_are_refused_and_nothing_is_lost():
    run()
    with pytest.raises(ValueError, match="another model"):
        run(lambda x: -1)
    for other in (np.hstack([X, X]), pd.DataFrame({"a": X[:, 0]})):
        with pytest.raises(ValueError, match="other inputs"):
            run(X=other, same_model=True)
    assert_array_equal(run(lambda x: -1, same_model=True), X[:, 0] ** 2)


def test_a_mended_model_takes_over_a_store_of_failures():
    with pytest.raises(ValueError, match="failed in all"):
        run(lambda x: x[5])
    assert_array_equal(run(), X[:, 0] ** 2)


def test_foreign_and_newer_files_are_refused_untouched():
    path = Path("runs.db")
    run()
    for statement, message in [("user_version = 2", "newer"), ("application_id = 0", "another program")]:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"PRAGMA {statement}")
        before = path.read_bytes()
        with pytest.raises(ValueError, match=message):
            run()
        assert path.read_bytes() == before
    for text in ("a,b\n1,2\n" * 100, "notes"):
        path.write_text(text)
        with pytest.raises(ValueError, match="not a varilens run store"):
            run()
        assert path.read_text() == text


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "kept").glob("*.db")), ids=lambda path: path.name
)
def test_stores_of_every_format_version_still_give_their_runs(path):
    shutil.copy(path, "runs.db")
    table = pd.DataFrame({"size": [0.1, 0.1, 2.5, -1], "kind": ["oak", "oak", "stål", "oak"]})
    with pytest.warns(UserWarning, match="row 3: ValueError: math domain error"):
        Y = run(lambda x: 0, table, same_model=True)
    assert_array_equal(Y["root"], [0.1**0.5, 0.1**0.5, 2.5**0.5, np.nan])
    assert_array_equal(Y["letters"], [3, 3, 4, np.nan])


SOURCE = """
import functools, numpy as np, scipy.stats, threading
GAIN, TABLE, UNUSED = 2, np.arange(3), 0
LAW, LOCK, NOISE = scipy.stats.norm(1), threading.Lock(), np.random.default_rng()
@functools.cache
def helper(x, power=3):
    return np.sin(x) ** power
class Part:
    def __init__(self):
        self.size, self.tags, self.me = 7, {"a", "b", "c"}, self
    @property
    def area(self):
        return self.size * 11
def make(offset):
    part = Part()
    def model(x, scale):
        pass  # room
        with LOCK:
            return [helper(x) * GAIN + TABLE[1] + LAW.cdf(v) + part.area + offset + NOISE.random() for v in x]
    return model
model = functools.partial(make(13), scale=17)
"""


def marked(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return fingerprint(namespace["model"])


@pytest.mark.parametrize(
    "edit",
    [
        "= 2,|= 4,",
        "(3)|(4)",
        "norm(1)|norm(2)",
        "=3|=5",
        "sin|cos",
        "7,|8,",
        "11|12",
        "13|14",
        "17|18",
        "+ off|- off",
    ],
)
def test_the_fingerprint_sees_all_that_a_model_can_reach(edit):
    assert marked(SOURCE.replace(*edit.split("|"))) != marked(SOURCE)


@pytest.mark.parametrize(
    "edit", ["# room|# a remark", "pass  # room|'Words.'", "), 0|), 1", "def make|\n\ndef make"]
)
def test_the_fingerprint_ignores_what_cannot_matter(edit):
    assert marked(SOURCE.replace(*edit.split("|"))) == marked(SOURCE)


def test_the_fingerprint_is_the_same_in_another_process_until_a_helper_module_changes(start):
    script = f"""{SOURCE}
import near, varilens.runs.identity
def lazy(x):
    import far
    return near.f(x) + far.f(x)
print(varilens.runs.identity.fingerprint(model, lazy, varilens.models.ishigami()))"""

    def mark(near, far):
        Path("near.py").write_text(f"def f(x): return {near}")
        Path("far.py").write_text(f"def f(x): return {far}")
        return start("-B", "-c", script).communicate(timeout=120)[0]

    first = mark(1, 1)
    assert first == mark(1, 1) != ""
    assert len({first, mark(2, 1), mark(1, 2)}) == 3


# Models that depend on near.G, and the other files that they need.
HIDDEN = {
    "a module that is handed on": ("import near\nread = lambda m: m.G\nmodel = lambda x: read(near)", {}),
    "a module in an object": ("import near, functools\nmodel = functools.partial(getattr, near)", {}),
    "a name in a formula": (
        "from formula import model",
        {"formula.py": "from near import G\nmodel = lambda x: eval('G')"},
    ),
    "a late import's own import": ("def model(x):\n import far", {"far.py": "from near import G"}),
    "a late import from a package": (
        "def model(x):\n from kit import part",
        {"kit/__init__.py": "", "kit/part.py": "from . import deep", "kit/deep.py": "import near"},
    ),
    "a wrapper's own data": (
        "import functools, near\nclass Scaled:\n def __init__(self, f):\n"
        "  functools.update_wrapper(self, f)\n  self.gain = near.G\nmodel = Scaled(abs)",
        {},
    ),
}


@pytest.mark.parametrize(("source", "files"), HIDDEN.values(), ids=HIDDEN)
def test_the_fingerprint_sees_a_change_however_it_is_reached(source, files):
    sys.path.insert(0, str(Path.cwd()))
    Path("kit").mkdir()

    def mark(near):
        for name, text in (files | {"near.py": near}).items():
            Path(name).write_text(text)
            sys.modules.pop(Path(name).stem, None)
        shutil.rmtree("__pycache__", ignore_errors=True)
        importlib.invalidate_caches()
        return marked(source)

    assert mark("G = 1") == mark("# a remark\nG = 1") != mark("G = 2")


def test_the_fingerprint_sees_a_package_reinstalled_under_the_same_version():
    site = Path("site-packages").absolute()
    (site / "mine-1.dist-info").mkdir(parents=True)
    (site / "mine.py").write_text("__version__ = '1'\ndef model(x): pass")
    sys.path.insert(0, str(site))

    def mark(checksum):
        (site / "mine-1.dist-info/RECORD").write_text(f"mine.py,sha256={checksum},9\n")
        release.cache_clear()
        return marked("from mine import model")

    assert mark("a") == mark("a") != mark("b")


@pytest.mark.parametrize(
    "source",
    [
        "from _bisect import insort_right as model",
        "import ctypes\nmodel = ctypes.CDLL('./{}').PyInit__bisect",
    ],
)
def test_the_fingerprint_sees_a_rebuilt_library(source, start):
    if not (file := getattr(_bisect, "__file__", None)):
        pytest.skip("this Python has no shared library to copy")
    library = Path(shutil.copy(file, "."))
    script = f"{source.format(library)}\nfrom varilens.runs.identity import *\nprint(fingerprint(model))"
    script = f"import sys; sys.modules.pop('_bisect', None)\n{script}"
    before = start("-c", script).communicate(timeout=120)[0]
    library.write_bytes(library.read_bytes() + b"\0")
    assert "" != start("-c", script).communicate(timeout=120)[0] != before != ""


def test_a_function_is_the_same_in_a_script_and_in_a_notebook():
    cells, namespace = ["import math\n", "def model(x): return math.sin(x)"], {"__name__": "__main__"}
    for cell in cells:
        exec(cell, namespace)
    assert fingerprint(namespace["model"]) == marked("".join(cells))


def test_a_sparse_matrix_is_the_same_after_a_solve():
    matrix = scipy.sparse.csr_array(([1.0, 2, 3], [1, 0, 1], [0, 2, 3]))
    before = fingerprint(matrix)
    scipy.sparse.linalg.spsolve(matrix, np.ones(2))
    assert fingerprint(matrix.T) != fingerprint(matrix) == before != fingerprint(2 * matrix)


def test_whoever_comes_second_says_why_it_waits(start):
    with open_store("runs.db"):
        second = start("-c", SCRIPT)
        assert "Waiting for another process to finish with runs.db" in second.stderr.readline()
    assert second.communicate(timeout=120)[0] == ANSWER
