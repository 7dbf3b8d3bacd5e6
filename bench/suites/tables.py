"""Reading and writing tables, beside pandas, which is told the layout and tidies nothing."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import varilens as vl
from harness import Comparison
from varilens.tables import write_table


def written(write, path):
    write(path)
    return path


def same_frame(ours, theirs):
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False)


def same_file(ours, theirs):
    same_frame(pd.read_csv(ours), pd.read_csv(theirs))


def comparisons(threads):
    if "max_threads" in dir(pd.options.mode):
        pd.options.mode.max_threads = threads
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        ours, theirs = Path(name) / "ours.csv", Path(name) / "theirs.csv"
        for rows in (100, 10_000, 100_000):
            frame = pd.DataFrame(rng.standard_normal((rows, 15))).add_prefix("x")
            frame["alloy"] = rng.choice(["steel", "brass", "cast iron"], rows)
            size = f"{rows:,} rows x 16 columns"
            write_table(frame, ours)
            yield Comparison(
                f"read_table, {size}",
                partial(vl.read_table, ours),
                "pandas.read_csv",
                partial(pd.read_csv, ours),
                same_frame,
            )
            yield Comparison(
                f"write_table, {size}",
                partial(written, partial(write_table, frame), ours),
                "DataFrame.to_csv",
                partial(written, partial(frame.to_csv, index=False), theirs),
                same_file,
            )
