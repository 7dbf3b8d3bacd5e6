"""Every public call, given odd layouts and nonsense, from several threads, and after a fork."""

import inspect
import multiprocessing
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from public_calls import CALLS, SLOW_CALLS, K, fitted

import varilens as vl
from varilens import report, runs, tables

ALL_CALLS = CALLS | SLOW_CALLS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the verdicts on these tiny tables


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@cache
def clean(name):
    """The answer to the valid arguments, and the code that the table called itself to get it."""
    call, *arguments = ALL_CALLS[name]
    called, table = set(), sys.modules["public_calls"].__file__

    def note(frame, event, _):
        if event == "call" and frame.f_back.f_code.co_filename == table:
            called.add(frame.f_code)

    sys.setprofile(note)
    try:
        return call(*arguments), called
    finally:
        sys.setprofile(None)


def assert_same(answer, expected):
    if isinstance(expected, dict | pd.DataFrame):
        assert list(answer) == list(expected)
        assert_same([answer[key] for key in expected], [expected[key] for key in expected])
    elif isinstance(expected, list | tuple):
        for pair in zip(answer, expected, strict=True):
            assert_same(*pair)
    elif sp.issparse(expected):
        assert_same(answer.toarray(), expected.toarray())
    elif np.asarray(expected).dtype.kind == "f":
        assert np.shape(answer) == np.shape(expected)
        np.testing.assert_allclose(answer, expected, rtol=1e-6, atol=1e-9)
    else:
        np.testing.assert_array_equal(answer, expected)


def public_functions():
    """All that the packages export, with those methods of their classes that docs/api.md names."""
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text()
    words = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", manual))))
    documented = words - {"run"} | {"__init__", "__call__"}  # vl.run is meant, not the method of a Program
    exported = [
        getattr(each, name) for each in (vl, vl.fem, vl.models, report, runs, tables) for name in each.__all__
    ]
    only_returned = (
        vl.SobolResult,
        vl.models.KnownModel,
        vl.models.MeshProblem,
        *{type(fitted(name)) for name in ("BayesianChaos", "ReducedBasis")},
    )
    for each in {*exported, *only_returned}:
        if inspect.isfunction(each):
            yield each
        for name, method in inspect.getmembers(each, inspect.isroutine) if inspect.isclass(each) else ():
            is_for_users = each not in only_returned or name not in ("__init__", "fit")
            if name in documented and is_for_users and hasattr(method, "__code__"):
                yield method


def test_the_table_has_every_public_call():
    called = set().union(*(clean(name)[1] for name in ALL_CALLS))
    missed = {function.__qualname__ for function in public_functions() if function.__code__ not in called}
    assert missed == {name for name in missed if name.startswith("UMBridge.")}  # tests/runs has its server


def read_only(array):
    return np.broadcast_to(array, array.shape)


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def narrow(array):
    return array.astype(np.float32 if array.dtype.kind == "f" else np.uint8)


LAYOUTS = [
    lambda array: read_only(strided(narrow(array).T).T),
    np.asfortranarray,
    np.ma.masked_array,
    read_only,
    strided,
    narrow,
    lambda array: np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1).reshape(array.shape),
    lambda array: array[::-1].copy()[::-1],
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: array.astype(np.int16),
]


def taking(kind, calls):
    return [
        name for name, (_, *arguments) in calls.items() if any(isinstance(each, kind) for each in arguments)
    ]


@pytest.mark.parametrize("name", taking(np.ndarray, ALL_CALLS))
def test_layout_and_type_do_not_matter(name):
    call, *arguments = ALL_CALLS[name]
    for layout in LAYOUTS if name in CALLS else LAYOUTS[:1]:
        odd = (layout(each) if isinstance(each, np.ndarray) else each for each in arguments)
        assert_same(call(*odd), clean(name)[0])


@pytest.mark.parametrize("kind", [sp.coo_array, sp.csr_array, sp.csc_array, sp.csr_matrix, sp.bsr_array])
@pytest.mark.parametrize(("values", "indices"), [(np.float32, np.int64), (np.int16, np.int32)])
def test_sparse_entries_may_repeat_and_come_in_any_order(kind, values, indices):
    """Each row holds its entries backwards, zeros too, and each of them split in two."""
    data = np.hstack([K[:, ::-1] - 1, np.ones((4, 4))]).ravel().astype(values)
    columns, starts = np.tile(np.arange(4, dtype=indices)[::-1], 8), np.arange(0, 33, 8, dtype=indices)
    layout = (np.repeat(np.arange(4, dtype=indices), 8), columns) if kind is sp.coo_array else None
    data = read_only(data.reshape(-1, 1, 1) if kind is sp.bsr_array else data)
    matrix = kind((data, layout) if layout else (data, read_only(columns), read_only(starts)), shape=(4, 4))
    assert_same(vl.Eigenproblem(matrix).eigenvalues(k=4), np.linalg.eigvalsh(K))
    assert_same(vl.Eigenproblem([K, matrix], [matrix, None]).eigenvalues([[2]], k=2), np.full((1, 2), 3.0))
    assert matrix.nnz == 32


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(
    ("columns", "starts"), [([0, 10**9], [0, 1, 2]), ([0, -1], [0, 1, 2]), ([0, 1], [0, 10**9, 2])]
)
def test_sparse_indices_out_of_range_are_refused(kind, columns, starts):
    """SciPy builds these without a look at the indices."""
    with pytest.raises(ValueError, match="K"):
        vl.Eigenproblem(kind(([1.0, 2.0], columns, starts), shape=(2, 2))).eigenvalues(k=1)


@pytest.mark.parametrize("name", ALL_CALLS)
def test_calls_from_several_threads_agree(name):
    call, *arguments = ALL_CALLS[name]
    count = 3 if name in CALLS else 2
    with ThreadPoolExecutor(count) as pool:
        for answer in pool.map(lambda _: call(*arguments), range(count)):
            assert_same(answer, clean(name)[0])


@pytest.mark.skipif(sys.platform != "linux", reason="Apple's own libraries do not survive a fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_after_a_fork_agree():
    expected = {name: clean(name)[0] for name in ALL_CALLS}

    def repeat():
        for name, (call, *arguments) in ALL_CALLS.items():
            print(name, file=sys.stderr)
            assert_same(call(*arguments), expected[name])

    child = multiprocessing.get_context("fork").Process(target=repeat)
    child.start()
    child.join(500)
    child.kill()
    assert child.exitcode == 0


NONSENSE = [
    *(None, "text", b"", object(), -1, 0, 1.5, np.nan, np.inf, 1j, 10**12, 2**63, 10**30),
    *([], {}, [[1], [2, 3]], sp.eye_array(2)),
]


def answers_or_refuses(name, place, value, refusals=(ValueError, FileNotFoundError)):
    call, *arguments = ALL_CALLS[name]
    arguments[place] = value
    try:
        with np.errstate(all="ignore"):
            assert call(*arguments) is not None
    except refusals as error:
        assert str(error)


@pytest.mark.parametrize("name", taking(object, CALLS))
def test_nonsense_gets_an_answer_or_a_value_error(name):
    for place in range(len(CALLS[name]) - 1):
        for value in NONSENSE:
            answers_or_refuses(name, place, value)


@pytest.mark.parametrize("name", taking(np.ndarray, ALL_CALLS))
def test_empty_and_huge_arrays_get_an_answer_or_a_quick_refusal(name):
    for place, valid in enumerate(ALL_CALLS[name][1:]):
        if isinstance(valid, np.ndarray):
            answers_or_refuses(name, place, valid[:0])
            answers_or_refuses(name, place, valid[..., :0])
            huge = np.broadcast_to(valid[0], (2**48, *valid.shape[1:]))  # more than any address space
            answers_or_refuses(name, place, huge, (ValueError, MemoryError))


@pytest.mark.parametrize("name", taking(np.ndarray, CALLS))
@settings(max_examples=12)
@given(st.data())
def test_generated_arrays_get_an_answer_or_a_value_error(name, data):
    place = data.draw(st.integers(0, len(CALLS[name]) - 2))
    valid = np.asarray(CALLS[name][1 + place])
    any_array = arrays.arrays(
        arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
    )
    same_shape = arrays.arrays(valid.dtype, valid.shape) if valid.ndim else st.nothing()
    answers_or_refuses(name, place, data.draw(any_array | same_shape))
