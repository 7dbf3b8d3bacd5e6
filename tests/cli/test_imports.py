import subprocess
import sys

import numpy as np

import varilens as vl

SCRIPT = """
import sys
from varilens.cli import main
assert main("sample inputs.txt --method lhs -o points.csv".split()) == 0
assert main("predict model.vls points.csv -o runs.csv".split()) == 0
assert main("analyze runs.csv --target y".split()) == 0
assert "pandas" not in sys.modules
"""


def test_the_commands_need_no_pandas_for_a_table_of_numbers(tmp_path):
    (tmp_path / "inputs.txt").write_text("x1 0 1\nx2 0 1\n")
    X = np.random.default_rng(0).random((50, 2))
    vl.analyze(X, X @ [1, 10]).surrogate.save(tmp_path / "model.vls")
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
