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

NOISY = """
import random, numpy as np
from random import gauss
rng, classic, own = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
wrapped, parent = np.random.RandomState(np.random.PCG64(0)), np.random.default_rng(1)
uniform = np.random.Generator(np.random.MT19937(0)).random
np.random.seed(0)
random.seed(0)
class Part:
    shared = np.random.default_rng(2)
    def __init__(self): self.held = {"rng": [np.random.default_rng(3)]}
    def draws(self): return self.shared.random(), self.held["rng"][0].random()
part = Part()
def model(x, default=np.random.default_rng(4)):
    return [
        rng.random(), classic.normal(), own.random(), wrapped.random(), uniform(), np.random.normal(),
        random.random(), gauss(), *part.draws(), default.random(), parent.spawn(1)[0].random(),
    ]
"""


def in_a_script(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["model"]


def in_a_module(source):
    Path("noisy.py").write_text(source)
    sys.path.insert(0, str(Path.cwd()))
    sys.modules.pop("noisy", None)
    return import_module("noisy").model


def all_differ(Y):
    return len(np.unique(Y)) == np.size(Y)


@pytest.mark.parametrize("loaded", [in_a_script, in_a_module])
def test_no_number_is_drawn_twice_and_the_seeds_decide_them_whatever_the_workers(loaded):
    model = loaded(NOISY)
    first, second = vl.run(model, X, workers=2), vl.run(model, X, workers=2)
    assert all_differ([first, second])
    assert_array_equal(vl.run(loaded(NOISY), X, workers=1), first)


def test_a_resumed_study_draws_new_numbers():
    vl.run(in_a_script(NOISY), X[:10], workers=2, store="runs.db")
    assert all_differ(vl.run(in_a_script(NOISY), X, workers=2, store="runs.db"))


def test_a_scipy_distribution_draws_anew_in_each_batch_of_an_executor():
    model = in_a_script("from scipy import stats\nlaw = stats.norm()\nmodel = lambda X: law.rvs(len(X))")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert all_differ(vl.run(model, X, executor=executor, vectorized=True))


def test_draws_that_cannot_be_seen_differ_too():
    model = in_a_module(
        "import numpy\nnumpy.random.seed(0)\ndef model(x):\n import numpy\n return numpy.random.rand()"
    )
    assert all_differ(vl.run(model, X, workers=2))


@pytest.mark.parametrize(
    "source",
    [
        "model = lambda x: np.random.default_rng(0).random()",
        "FIELD = rng.random()\nmodel = lambda x: FIELD",
        "@functools.cache\ndef field(): return rng.random()\nmodel = lambda x: field()",
    ],
)
def test_what_is_drawn_once_is_the_same_in_every_run(source):
    model = in_a_module(f"import functools, numpy as np\nrng = np.random.default_rng(0)\n{source}")
    assert_array_equal(vl.run(model, X, workers=2), np.random.default_rng(0).random())


def test_a_model_that_keeps_the_draws_of_its_first_run_is_refused():
    rng, kept = np.random.default_rng(0), []

    def model(x):
        if not kept:
            kept.append(rng.random())
        return kept[0]

    with pytest.raises(ValueError, match="in its first run and keeps them"):
        vl.run(model, X, workers=2)
