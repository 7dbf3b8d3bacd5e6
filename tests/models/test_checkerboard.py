import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import varilens as vl

CASES = json.loads(Path(__file__).with_name("checkerboard.json").read_text())["cases"]


def test_every_reference_case_is_met():
    found = vl.models.checkerboard().eigenvalues([case["y"] for case in CASES], k=9)
    np.testing.assert_allclose(found, [case["eigenvalues"] for case in CASES], rtol=0, atol=1e-9)


def test_error_falls_as_the_square_of_the_mesh_size():
    exact = 1 + 1.5 * (np.pi / 2) ** 2 * np.array([1, 1, 2, 4, 4, 5, 5, 8])
    coarse, fine = (vl.models.checkerboard(n).eigenvalues([[0.5] * 16], k=9)[0, 1:] - exact for n in (22, 43))
    np.testing.assert_allclose(coarse / fine, 4, rtol=0.02)


@pytest.mark.parametrize(("nodes", "blocks"), [(2, 1), (2, 3), (5, 4), (8, 3), (6, 11)])
def test_blocks_tile_the_square(nodes, blocks):
    problem = vl.models.checkerboard(nodes, blocks)
    base = problem.matrices(np.zeros(blocks**2))[0]
    terms = [problem.matrices(y)[0] - base for y in np.eye(blocks**2)]
    np.testing.assert_allclose(sum(terms).toarray(), vl.fem.stiffness(problem.mesh).toarray(), atol=1e-12)
    x = problem.mesh.points[:, 0]
    np.testing.assert_allclose([x @ (term @ x) for term in terms], 4 / blocks**2)


def test_inputs_are_uniform_on_the_unit_interval():
    assert vl.models.checkerboard(5, 2).inputs == vl.Inputs({f"y{block}": (0, 1) for block in range(4)})


def test_many_blocks_take_little_more_room_than_one():
    many, one = (len(pickle.dumps(vl.models.checkerboard(101, blocks))) for blocks in (10, 1))
    assert many < 1.2 * one


@pytest.mark.parametrize(
    ("nodes", "blocks", "cause"), [(1, 4, "nodes"), (42, 0, "blocks"), (4.5, 2, "nodes")]
)
def test_bad_sizes_are_refused(nodes, blocks, cause):
    with pytest.raises(ValueError, match=cause):
        vl.models.checkerboard(nodes, blocks)
