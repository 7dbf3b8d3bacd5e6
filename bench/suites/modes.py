"""Mode shapes and what is made of them: derivatives, tracking and the reduced basis."""

from functools import cache

import numpy as np
import scipy.linalg
from scipy.optimize import linear_sum_assignment
from scipy.sparse.linalg import eigsh

import varilens as vl
from harness import Comparison
from suites.eigen import K, agree, formed, scipy_eigsh


def scipy_modes(pencil, k=K):
    values, vectors = eigsh(pencil[0], k, pencil[1], sigma=0, tol=1e-10)
    order = np.argsort(values)
    return values[order], vectors[:, order]


def same_shapes(ours, theirs):
    for vectors, (_, expected) in zip(ours[1], theirs, strict=False):
        np.testing.assert_allclose(np.abs(vectors), np.abs(expected), atol=1e-6)


def stiffness_terms(problem):
    base = problem.matrices(np.zeros(problem.parameters))[0]
    terms = [problem.matrices(unit)[0] - base for unit in np.eye(problem.parameters)]
    return base, terms


def scipy_derivatives(pencils, terms):
    shapes = (scipy_modes(pencil)[1] for pencil in pencils)
    return np.array([[np.einsum("ik,ik->k", U, term @ U) for term in terms] for U in shapes]).transpose(
        0, 2, 1
    )


def scipy_tracking(pencils):
    """Among as many candidates as varilens considers."""
    modes = [scipy_modes(pencil, 2 * K + 2) for pencil in pencils]
    momenta = pencils[0][1] @ modes[0][1][:, :K]
    return np.array([values[linear_sum_assignment((momenta.T @ U) ** 2, True)[1]] for values, U in modes])


def shape_rows(nodes, samples, peer_samples, threads):
    problem = vl.models.checkerboard(nodes)
    X = problem.inputs.sample(samples, random_state=0)
    pencils, terms = formed(problem, X[:peer_samples]), stiffness_terms(problem)[1]
    rows = {
        "Modes": (
            lambda: problem.modes(X, K, threads=threads),
            lambda: [scipy_modes(pencil) for pencil in pencils],
            same_shapes,
        ),
        "Derivatives": (
            lambda: problem.derivatives(X, K, threads=threads),
            lambda: scipy_derivatives(pencils, terms),
            lambda ours, theirs: np.testing.assert_allclose(ours[: len(theirs)], theirs, atol=1e-6),
        ),
        "Tracked modes": (
            lambda: problem.track(X, K, reference=X[0], threads=threads).eigenvalues,
            lambda: scipy_tracking(pencils),
            agree(1e-9),
        ),
    }
    for name, (ours, peer, check) in rows.items():
        work = f"{name}, checkerboard {nodes} x {nodes}, a sample"
        yield Comparison(work, ours, "eigsh and NumPy", peer, check, samples, peer_samples)


def numpy_projection(problem, X, size):
    """Proper orthogonal decomposition, spared the search for its samples and its size."""
    base, terms = stiffness_terms(problem)
    mass = problem.matrices(X[0])[1]
    shapes = np.hstack([scipy_modes(pencil)[1] for pencil in formed(problem, X)])
    last = shapes.shape[1] - 1
    energies, mixes = scipy.linalg.eigh(shapes.T @ (mass @ shapes), subset_by_index=[last - size + 1, last])
    basis = shapes @ (mixes / np.sqrt(energies))
    return np.array([basis.T @ (term @ basis) for term in (base, *terms)])


def numpy_prediction(terms, X):
    return np.linalg.eigvalsh(terms[0] + np.tensordot(X, terms[1:], 1))[:, :K]


def reduction_rows(nodes, threads):
    problem = vl.models.checkerboard(nodes)
    X = problem.inputs.sample(1000, random_state=0)
    pencils = formed(problem, X[:1])
    name = f"Reduced basis at rtol=1e-4, checkerboard {nodes} x {nodes}"
    reduced = cache(lambda: problem.reduce(problem.inputs, K, 1e-4, threads=threads))
    terms = cache(lambda: reduced().stiffness_[:, : reduced().size_, : reduced().size_].copy())

    def predictions(work, points, peer_name, peer, peer_points):
        return Comparison(
            f"{name}, {work}",
            lambda: reduced().predict(X[:points]),
            peer_name,
            peer,
            agree(1e-4),
            points,
            peer_points,
        )

    yield predictions("a sample", len(X), "eigsh", lambda: scipy_eigsh(pencils), 1)
    if nodes > 100:  # the other rows do not depend on the mesh
        return
    yield predictions(
        "a sample", len(X), "NumPy, same basis", lambda: numpy_prediction(terms(), X[:200]), 200
    )
    yield predictions("one point", 1, "NumPy, same basis", lambda: numpy_prediction(terms(), X[:1]), 1)


def building_row(nodes, blocks, threads):
    problem = vl.models.checkerboard(nodes, blocks)
    X = problem.inputs.sample(320, random_state=0)

    def reduce():
        return problem.reduce(problem.inputs, K, 1e-4, threads=threads)

    reduced = cache(reduce)
    return Comparison(
        f"Building a reduced basis, checkerboard {nodes} x {nodes}, {blocks**2} inputs",
        reduce,
        "eigsh and POD, as many solves",
        lambda: numpy_projection(problem, X[: reduced().solves_], reduced().size_),
        lambda ours, theirs: agree(1e-3)(ours.predict(X[-20:]), numpy_prediction(theirs, X[-20:])),
    )


def comparisons(threads):
    for nodes, samples, peer_samples in ((12, 1000, 20), (42, 200, 10), (133, 17, 2)):
        yield from shape_rows(nodes, samples, peer_samples, threads)
    for nodes in (42, 201):
        yield from reduction_rows(nodes, threads)
    for nodes, blocks in ((42, 4), (100, 2)):
        yield building_row(nodes, blocks, threads)
