def free_plate(threads):
    """Three zero modes, and many eigenvalues."""
    board = vl.models.checkerboard(30).mesh
    mesh = vl.Mesh(
        board.points * [3, 1], board.cells, regions=1 + (board.points[board.cells, 0].mean(axis=1) > 0)
    )
    problem = vl.models.elasticity(mesh, young={1: (1, 2), 2: (2, 5)}, poisson=0.3, density=1, plane="stress")
    X = problem.inputs.sample(200, random_state=0)
    pencils = formed(problem, X[:5])
    return Comparison(
        "Sweep, free plate, 1,800 unknowns, k=25, a sample",
        lambda: problem.eigenvalues(X, 25, threads=threads)[:, 3:],
        "eigsh",
        lambda: scipy_eigsh(pencils, 25, shift=-0.01)[:, 3:],
        agree(1e-9),
        len(X),
        len(pencils),
    )


def from_files(nodes, folder, threads):
    paths = [Path(folder, name) for name in ("K.mtx", "M.mtx")]
    problem = vl.models.checkerboard(nodes)
    for path, matrix in zip(paths, problem.matrices(np.linspace(0, 1, 16)), strict=True):
        mmwrite(path, matrix, symmetry="symmetric")
    return Comparison(
        f"One solve from Matrix Market files, checkerboard {nodes} x {nodes}",
        lambda: vl.Eigenproblem(*paths).eigenvalues(k=K, threads=threads)[None],
        "mmread and eigsh",
        lambda: scipy_eigsh([[mmread(path, spmatrix=False).tocsc() for path in paths]]),
        agree(1e-9),
    )


def comparisons(threads):
    for name, make, samples, peer_samples in SWEEPS:
        yield from sweep_and_single_solve(name, make(), samples, peer_samples, threads)
    yield free_plate(threads)
    for size in (8, 60):
        yield small_dense_sweep(size, threads)
    with TemporaryDirectory() as folder:
        for nodes in (42, 133):
            yield from_files(nodes, folder, threads)
