import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import varilens as vl
from varilens import _core
from varilens._execution import thread_count


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", vl.__all__)
def test_public_names_exist(name):
    assert getattr(vl, name).__doc__


def test_a_package_imports_only_those_listed_after_it():
    manual = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
    first_column = " ".join(re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE))
    depths = {package: depth for depth, package in enumerate(re.findall(r"`(\w+)/`", first_column))}
    root, upward = Path(vl.__file__).parent, set()
    assert depths.keys() == {path.parent.name for path in root.glob("*/__init__.py")}
    for path in {*root.rglob("*.py")} - {root / "__init__.py", root / "__main__.py"}:
        package = path.relative_to(root).parts[0]
        for name in imported(path):
            top, home, *_ = [*name.split("."), ""]
            home = vl._HOMES.get(home, home).partition(".")[0]
            # The modules beside the packages, such as _checks, lie below them all.
            if top == "varilens" and home != package and depths.get(home, 99) <= depths.get(package, 98):
                upward.add(f"{path.relative_to(root)} imports {name}")
    assert not upward


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (".".join(filter(None, [vars(node).get("module"), each.name])) for each in node.names)


def test_help_loads_nothing_heavy():
    code = "import sys, varilens.cli as cli; cli._parser(); print(*sys.modules)"
    loaded = set(python(code).stdout.split())
    assert "varilens.cli.demo" in loaded
    assert not loaded & {"scipy", "pandas", "matplotlib", "meshio"}


def test_the_level_can_be_lowered():
    code = "from varilens import _core; print(_core.level)"
    assert python(code, VARILENS_SIMD="baseline").stdout.strip() == "baseline"
    assert python(code, VARILENS_SIMD="avx512").stdout.strip() == _core.supported_levels[-1]
    assert "must be one of baseline, avx2, avx512" in python(code, VARILENS_SIMD="sse").stderr


def test_threads_follow_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(3)) == (1, 3)


def test_threads_work_after_a_fork():
    code = """if True:
        import os, varilens as vl
        problem = vl.models.checkerboard(nodes=8)
        X = problem.inputs.sample(64, random_state=0)
        before = problem.eigenvalues(X, threads=2)
        if os.fork() == 0:
            os._exit(int((problem.eigenvalues(X, threads=2) != before).any()))
        print(os.wait()[1])
    """
    assert python(code).stdout.strip() == "0"
