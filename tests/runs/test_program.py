from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import varilens as vl
from varilens.runs import Program
from varilens.runs.outcome import RunError
from varilens.runs.printed import read_outputs


def script(text):
    Path("solver").write_text(f"#!/bin/sh\n{text}\n")
    Path("solver").chmod(0o755)
    return "./solver"


def run(program, X, **options):
    with ThreadPoolExecutor(2) as executor:
        return vl.run(program, X, executor=executor, **options)


def test_values_arrive_as_single_arguments_with_every_digit():
    labels = ["a b; touch marker", "$(touch marker) {x}"]
    program = Program([script('printf %s "$1" > label; echo "$2"'), "{kind}", "{x}"])
    assert run(program, {"kind": labels, "x": [1 / 3, -1e-300]}).tolist() == [1 / 3, -1e-300]
    assert [path.read_text() for path in sorted(Path("runs").glob("*/label"))] == labels
    assert not list(Path().rglob("marker"))


def test_a_template_changes_only_at_its_placeholders():
    Path("deck").write_bytes(b"caf\xe9 {other} {{n}}\r\n" + "{höhe}".encode())
    run(Program(["echo", "1"], templates={"in/deck": "deck"}), {"n": [3], "höhe": [0.5]})
    assert Path("runs/000000/in/deck").read_bytes() == b"caf\xe9 {other} {3}\r\n0.5"


def test_an_old_output_never_passes_for_a_new_one():
    Path("out.txt").write_text("99")
    command = [script('[ "$2" = 2 ] || echo "$2" > "$1"'), "out.txt", "{x}"]
    assert run(Program(command, output_file="out.txt"), {"x": [5, 6]}).tolist() == [5, 6]
    with pytest.warns(UserWarning, match="row 1: the program did not write out.txt"):
        run(Program(command, output_file="out.txt", keep="failed"), {"x": [1, 2]})
    assert sorted(path.name for path in Path("runs").iterdir()) == ["000000", "000001", "000001-2"]


def test_a_failing_program_shows_what_it_said():
    with pytest.raises(ValueError, match=r"(?s)exited with status 3: diverged\nin .*000000"):
        run(Program([script("echo 1; echo diverged >&2; exit 3"), "{x}"]), {"x": [1]})


def test_an_edited_program_is_another_model():
    run(Program([script("echo 1"), "{x}"]), {"x": [1]}, store="runs.db")
    with pytest.raises(ValueError, match="another model"):
        run(Program([script("echo 2"), "{x}"]), {"x": [1]}, store="runs.db")


@pytest.mark.parametrize(
    ("text", "outputs", "expected"),
    [
        ("iteration 1\niteration 2\n 1.5D+02\r\n\n", None, 150),
        ("1\n2\n3\n", 3, [1, 2, 3]),
        ("0 9\n1, 2\n", ["a", "b"], {"a": 1, "b": 2}),
        ("b;t;a\n1;2;3\n", ["a", "b", "t"], {"a": 3, "b": 1, "t": 2}),
        ("Results\n# B [mm] A (kN)\n1 2\n", ["a", "b"], {"a": 2, "b": 1}),
        ("b,t,a\n1,2,3\n4,5,6\n", ["a", "b"], {"a": 6, "b": 4}),
        ("a = 1\nb: 2 mm, a=3\nmax a = 9\n", ["a", "b"], {"a": 3, "b": 2}),
        ('starting\n{"b": 2, "a": 1, "note": "ok"}', ["a", "b"], {"a": 1, "b": 2}),
        ("peak 4 MPa\npeak 5 MPa\n", {"a": r"peak (\S+)"}, {"a": 5}),
    ],
)
def test_outputs_are_found(text, outputs, expected):
    assert read_outputs(text, outputs) == expected


@pytest.mark.parametrize(
    ("text", "outputs"),
    [
        ("", None),
        ("1\ndiverged", None),
        ("1,5", None),
        ("1\n2\n", None),
        ("a = 1,5", ["a"]),
        ("a = 1\na = ****", ["a"]),
        ("a = 1\nb = ****\n0.5 0.7", ["a", "b"]),
        ("b c\n1 2", ["a", "b"]),
        ("1 2", ["a", "b", "c"]),
        ('{"a": 1}', ["b"]),
        ("peak 1,5", {"a": r"peak (\S+)"}),
    ],
)
def test_doubtful_outputs_fail_the_run(text, outputs):
    with pytest.raises(RunError):
        read_outputs(text, outputs)


@given(st.lists(st.floats(allow_nan=False), min_size=2), st.sampled_from([" ", ",", "\t", "\n", "; "]))
def test_printed_numbers_are_read_exactly(values, separator):
    assert read_outputs(separator.join(map(repr, values)), len(values)) == values


def test_every_file_that_the_command_names_is_part_of_the_model():
    mesh = Path("mesh").absolute()
    command = [script('cat "$3"'), "{x}", "--mesh", mesh]
    mesh.write_text("1")
    run(Program(command), {"x": [1]}, store="runs.db")
    mesh.write_text("2")
    with pytest.raises(ValueError, match="another model"):
        run(Program(command), {"x": [1]}, store="runs.db")


def test_an_edit_during_a_study_stops_it_before_runs_mix():
    Path("gain").write_text("1")
    command = [script('cat gain; [ "$1" != 2 ] || echo 22 > ../../gain'), "{x}", "gain"]
    with pytest.raises(ValueError, match="gain is part of the model, and has changed"):
        run(Program(command), {"x": [1, 2, 3]}, workers=1, store="runs.db")
    Path("gain").write_text("1")
    assert run(Program(command), {"x": [1, 3]}, store="runs.db").tolist() == [1, 1]


def test_a_run_that_prints_nan_keeps_its_folder():
    with pytest.warns(UserWarning, match="only NaN"):
        run(Program(["echo", "{x}"], keep="failed"), {"x": ["1", "nan"]})
    assert [path.name for path in Path("runs").iterdir()] == ["000001"]
