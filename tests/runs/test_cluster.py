import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import distributed
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import varilens as vl
from varilens.cli import main

X = np.random.default_rng(0).random((40, 4))


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "memory_limit": 0}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
    ):
        yield cluster


def test_an_eigenvalue_sweep_sends_its_matrices_once_to_each_worker(cluster, tmp_path):
    class Sweep:
        def __init__(self):
            self.problem = vl.models.checkerboard(nodes=8, blocks=2)

        def __setstate__(self, state):
            vars(self).update(state)
            with (tmp_path / "loads").open("a") as log:
                print(os.getpid(), file=log)

        def __call__(self, X):
            return self.problem.eigenvalues(X, k=3)

    with distributed.Client(cluster) as client:
        assert_allclose(vl.run(Sweep(), X, executor=client, vectorized=True), Sweep()(X), rtol=1e-10)
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert "varilens" not in str(plugins)
    loads = Path("loads").read_text().split()
    assert len(loads) == len(set(loads)) <= 2


def test_killing_a_worker_changes_no_result(cluster, tmp_path, wait_until):
    def model(x):
        if x[0] == X[20, 0] and not (tmp_path / "victim").exists():
            (tmp_path / "victim").symlink_to(str(os.getpid()))
            time.sleep(1000)
        return np.sin(x).sum()

    def kill():
        wait_until((tmp_path / "victim").is_symlink)
        victim = (tmp_path / "victim").readlink()
        (tmp_path / victim).touch()
        assert int(victim.name) in [nanny.pid for nanny in cluster.workers.values()]
        os.kill(int(victim.name), signal.SIGKILL)

    with ThreadPoolExecutor(1) as background:
        killing = background.submit(kill)
        Y = vl.run(model, X, executor=cluster.scheduler_address, store="runs.db")
        killing.result()
    assert_array_equal(Y, [np.sin(x).sum() for x in X])


def test_a_study_file_gives_the_same_runs_on_the_cluster(cluster):
    Path("sway.py").write_text("def f(a, b):\n    return a * b")
    study = "[inputs]\na = [0, 1]\nb = [0, 1]\n[model]\nfunction = 'sway.py:f'\n[design]\nruns = 20"
    for name, options in (("local", []), ("remote", ["--scheduler", cluster.scheduler_address])):
        Path(f"{name}.toml").write_text(study)
        assert main(["run", f"{name}.toml", "--quiet", *options]) == 0
    assert Path("remote-results/runs.csv").read_text() == Path("local-results/runs.csv").read_text()


def test_a_run_that_kills_every_worker_fails_alone(cluster):
    with pytest.warns(UserWarning, match="1 of 4 .* row 2: the model's process died on every Dask worker"):
        vl.run(lambda x: os._exit(1) if x[0] == X[2, 0] else x[0], X[:4], workers=1, executor=cluster)


def test_a_timeout_holds_on_the_cluster(cluster):
    with pytest.warns(UserWarning, match="1 of 2 .* row 1: it timed out"):
        vl.run(lambda x: time.sleep(1000 * x[0]) or 1, [[0], [1]], executor=cluster, timeout=3)
