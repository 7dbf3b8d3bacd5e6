import json
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.linalg import eigsh

from varilens import fem
from varilens.models.checkerboard import checkerboard_terms

CASES = json.loads(Path(__file__).with_name("checkerboard.json").read_text())["cases"]


def scipy_eigenvalues(nodes, blocks, y):
    _, terms, mass = checkerboard_terms(nodes, blocks)
    stiffness = terms[0] + sum(weight * term for weight, term in zip(y, terms[1:], strict=True))
    start = np.random.default_rng(0).normal(size=nodes**2)
    return np.sort(eigsh(stiffness.tocsc(), 12, mass, sigma=0, v0=start)[0])[:9]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_terms_give_the_reference_eigenvalues(case):
    np.testing.assert_allclose(scipy_eigenvalues(42, 4, case["y"]), case["eigenvalues"], rtol=0, atol=1e-9)


def test_error_falls_as_the_square_of_the_mesh_size():
    exact = 1 + 1.5 * (np.pi / 2) ** 2 * np.array([1, 1, 2, 4, 4, 5, 5, 8])
    coarse, fine = (scipy_eigenvalues(nodes, 4, [0.5] * 16)[1:] - exact for nodes in (22, 43))
    np.testing.assert_allclose(coarse / fine, 4, rtol=0.02)


@pytest.mark.parametrize(("nodes", "blocks"), [(2, 1), (2, 3), (5, 4), (8, 3), (6, 11)])
def test_blocks_tile_the_square(nodes, blocks):
    mesh, terms, _ = checkerboard_terms(nodes, blocks)
    np.testing.assert_allclose(sum(terms[1:]).toarray(), fem.stiffness(mesh).toarray(), atol=1e-13)
    x = mesh.points[:, 0]
    np.testing.assert_allclose([x @ (term @ x) for term in terms[1:]], 4 / blocks**2)


def test_each_term_holds_only_its_own_entries():
    _, terms, mass = checkerboard_terms(101, 10)
    assert sum(term.nnz for term in terms[1:]) < 1.2 * mass.nnz


@pytest.mark.parametrize(
    ("nodes", "blocks", "cause"), [(1, 4, "nodes"), (42, 0, "blocks"), (4.5, 2, "nodes")]
)
def test_bad_sizes_are_refused(nodes, blocks, cause):
    with pytest.raises(ValueError, match=cause):
        checkerboard_terms(nodes, blocks)
