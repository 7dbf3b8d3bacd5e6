import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import varilens as vl

X = np.zeros((24, 1))

START = """
import copy, random, numpy as np
rng = np.random.default_rng(0)
"""


def in_a_script(source):
    namespace = {"__name__": "__main__"}
    exec(START + source, namespace)
    return namespace["model"]


def in_a_module(source):
    Path("noisy.py").write_text(START + source)
    sys.path.insert(0, str(Path.cwd()))
    sys.modules.pop("noisy", None)
    return import_module("noisy").model


@pytest.mark.parametrize("loaded", [in_a_script, in_a_module])
@pytest.mark.parametrize(
    "source",
    [
        "model = lambda x: rng.normal()",
        "model = lambda x, draw=np.random.RandomState(0).normal: draw()",
        "held = {'rng': [random.Random(0)]}\nmodel = lambda x: held['rng'][0].random()",
    ],
)
def test_copies_of_a_generator_that_repeat_each_other_are_reported(loaded, source):
    with pytest.warns(UserWarning, match="same random numbers"):
        assert len(np.unique(vl.run(loaded(source), X, workers=2))) < len(X)
    assert len(np.unique(vl.run(loaded(source), X, workers=1))) == len(X)


def test_so_is_a_global_seed_that_an_import_sets_and_an_executors_copy_for_each_batch():
    with pytest.warns(UserWarning, match="same random numbers"):
        vl.run(in_a_module("np.random.seed(0)\ndef model(x): return np.random.rand()"), X, workers=2)
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor,
        pytest.warns(UserWarning, match="same random numbers"),
    ):
        vl.run(in_a_script("model = lambda X: rng.random(len(X))"), X, executor=executor, vectorized=True)


@pytest.mark.parametrize(
    "source",
    [
        "model = lambda x: [np.random.rand(), random.random(), np.random.default_rng().random()]",
        "own, system = np.random.default_rng(), random.SystemRandom()\n"
        "def model(x): return [own.random(), system.random()]",
    ],
)
def test_what_has_no_seed_differs_in_every_worker_and_call(source):
    Y = [vl.run(in_a_module(source), X, workers=2) for _ in range(2)]
    assert len(np.unique(Y)) == np.size(Y)


@pytest.mark.parametrize(
    "source",
    [
        "model = lambda x: np.random.default_rng(0).random()",
        "FIELD = rng.random()\nmodel = lambda x: FIELD",
        "model = lambda x: copy.deepcopy(rng).random()",
    ],
)
def test_common_random_numbers_stay_common(source):
    assert_array_equal(vl.run(in_a_script(source), X, workers=2), np.random.default_rng(0).random())


@pytest.mark.filterwarnings("ignore:Several workers")
def test_a_model_may_keep_the_draws_of_its_first_run_and_the_callers_generator_stays_as_it_is():
    rng, kept = np.random.default_rng(0), []

    def model(x):
        if not kept:
            kept.append(rng.random())
        return kept[0]

    assert_array_equal([*vl.run(model, X, workers=2), rng.random()], np.random.default_rng(0).random())
