"""The calls that run models or handle tables, given nonsense in each argument."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import varilens as vl
from varilens.runs import Program, UMBridge
from varilens.tables import write_table

X = np.arange(12.0).reshape(4, 3)
NONSENSE = [None, b"", -1, 0, 1.5, np.nan, 1j, 10**30, [], {}, [[1], [2, 3]], object(), np.empty((2, 0)), X]
FRAME = pd.DataFrame({"a": [1.5, 2], "b": [3, 4]})

CALLS = {
    "run": (vl.run, {"model": sum, "X": X, "workers": 1, "store": None, "executor": None, "timeout": 9}),
    "Program": (
        Program,
        {
            "command": ["echo"],
            "outputs": 1,
            "output_file": "a",
            "templates": {},
            "files": [],
            "folder": "b",
            "keep": "all",
        },
    ),
    "UMBridge": (UMBridge, {"url": "http://127.0.0.1", "name": "a", "config": {}}),
    "read_table": (vl.read_table, {"path": "runs.csv", "sheet": None, "decimal": "."}),
    "write_table": (write_table, {"frame": FRAME, "target": io.StringIO()}),
}


@pytest.mark.parametrize("name", CALLS)
def test_nonsense_is_taken_or_refused_with_a_value_error(name):
    FRAME.to_csv("runs.csv")
    call, arguments = CALLS[name]
    call(**arguments)
    for key in arguments:
        for value in NONSENSE:
            with suppress(ValueError):
                call(**arguments | {key: value})


@pytest.mark.parametrize(
    "given", [np.asfortranarray(X), np.repeat(X, 2, 1)[:, ::2], X.astype(">f4"), X.astype(np.uint8)]
)
def test_layout_and_type_matter_neither_to_a_model_nor_to_its_store(given):
    def model(x):
        with Path("log").open("a") as log:
            log.write(".")
        return x

    for each in (given, X):
        assert_array_equal(vl.run(model, each, workers=1, store="runs.db"), X)
    assert Path("log").read_text() == "." * len(X)


@settings(max_examples=50)
@given(
    values=arrays.arrays(
        st.sampled_from(["<f8", ">f8", "f4", "i2", "?"]),
        arrays.array_shapes(min_dims=0, max_dims=2, max_side=3),
        elements={"allow_nan": False, "allow_infinity": False},
    ),
    form=st.sampled_from([np.asarray, np.ndarray.tolist]),
)
def test_any_array_of_numbers_comes_back_as_it_was_returned(values, form):
    with ThreadPoolExecutor(1) as executor:
        Y = vl.run(lambda x: form(values), X[:2], executor=executor)
    assert_array_equal(Y, np.array([values, values], float), strict=True)
