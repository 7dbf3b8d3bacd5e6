"""Smolyak beside Tasmanian (its global and sequence grids), smolyax and NumPy."""

from functools import cached_property

import numpy as np
import Tasmanian
from smolyax.interpolation import SmolyakBarycentricInterpolator
from smolyax.nodes import Leja

import varilens as vl
from harness import Comparison
from suites._moments import Expansion
from varilens.surrogates.sparse_grid import rules


class Case:
    """One grid on (-1, 1)^inputs. With Leja nodes, all three libraries span the same polynomials."""

    def __init__(self, inputs, level, outputs, rule, points, threads):
        self.inputs, self.level, self.outputs, self.rule, self.threads = inputs, level, outputs, rule, threads
        self.cube = vl.Inputs([(-1, 1)] * inputs)
        generator = np.random.default_rng(0)
        self.slopes = generator.uniform(-1, 1, (inputs, outputs)) / inputs
        self.points = generator.uniform(-1, 1, (points, inputs))
        self.values = {}
        self.grid = self.ours()
        self.size = f"{inputs:,} inputs, {len(self.grid.nodes):,} nodes, {outputs:,} outputs"

    def model(self, X):
        """Each library orders Leja nodes its own way, so they agree only on polynomials of the level."""
        return np.exp(X @ self.slopes) if self.rule == "auto" else (1 + X @ self.slopes) ** self.level

    def run(self, library, nodes):
        """The model is run only once for each library, and so is left out of the best time."""
        if library not in self.values:
            self.values[library] = self.model(nodes)
        return self.values[library]

    def ours(self):
        rules._table.cache_clear()  # or only the first build would pay for its inputs' nodes
        grid = vl.Smolyak(self.cube, self.level, rule=self.rule, threads=self.threads)
        nodes = grid.nodes
        return grid.fit(nodes, self.run("varilens", nodes))

    def tasmanian(self):
        grid = Tasmanian.SparseGrid()
        if self.rule == "auto":
            grid.makeGlobalGrid(self.inputs, self.outputs, self.level, "level", "clenshaw-curtis")
        else:
            grid.makeSequenceGrid(self.inputs, self.outputs, self.level, "level", "leja")
        grid.loadNeededValues(self.run("Tasmanian", grid.getNeededPoints()))
        return grid

    @cached_property
    def peer_grid(self):
        return self.tasmanian()

    def smolyax(self, points):
        def look_up(x):
            return self.run(x.tobytes(), x)

        nodes, weights = Leja(dim=self.inputs), np.ones(self.inputs)
        return SmolyakBarycentricInterpolator(
            node_gen=nodes, k=weights, t=self.level + 0.5, d_out=self.outputs, f=look_up, n_inputs=points
        )

    @property
    def peer_name(self):
        return f"Tasmanian, {'global' if self.rule == 'auto' else 'sequence'} grid"


def agree(ours, theirs):
    np.testing.assert_allclose(ours[: len(theirs)], theirs, rtol=1e-10, atol=1e-10)


def building(case):
    X = case.points[:3]
    return Comparison(
        f"Smolyak build and fit, {case.size}",
        case.ours,
        case.peer_name,
        case.tasmanian,
        lambda ours, theirs: agree(ours.predict(X), theirs.evaluateBatch(X)),
    )


def building_smolyax(case):
    X = case.points[:3]
    return Comparison(
        f"Smolyak build and fit, {case.size}",
        case.ours,
        "smolyax",
        lambda: case.smolyax(len(X)),
        lambda ours, theirs: agree(ours.predict(X), theirs(X)),
    )


def building_and_using(case):
    """Tasmanian's global grid only stores the values, and does all its arithmetic when it predicts."""
    X = case.points[:100]
    return Comparison(
        f"Smolyak build, fit and predict {len(X)} points, {case.size}",
        lambda: case.ours().predict(X),
        case.peer_name,
        lambda: case.tasmanian().evaluateBatch(X),
        agree,
    )


def evaluating(case, points, peer_points, library="Tasmanian"):
    X = case.points[:points]
    if library == "smolyax":
        interpolant = case.smolyax(peer_points)
        name, peer = library, lambda: np.asarray(interpolant(X[:peer_points]))
    else:
        grid = case.peer_grid
        batch = (lambda: grid.evaluateBatch(X[:peer_points])) if points > 1 else lambda: [grid.evaluate(X[0])]
        name, peer = case.peer_name, batch
    work = f"Smolyak predict, {'per' if points > 1 else 'one'} point, {case.size}"
    return Comparison(work, lambda: case.grid.predict(X), name, peer, agree, points, peer_points)


def differentiating(case):
    grid, X = case.peer_grid, case.points[:2000]
    return Comparison(
        f"Smolyak gradient, per point, {case.size}",
        lambda: case.grid.gradient(X),
        case.peer_name,
        lambda: [grid.differentiate(x) for x in X[:20]],
        agree,
        len(X),
        20,
    )


def integrating(case):
    work, grid = f"Smolyak mean, {case.size}", case.peer_grid
    return Comparison(work, case.grid.mean, case.peer_name, lambda: grid.integrate() / 2**case.inputs, agree)


def decomposing(case):
    """No sparse-grid library gives these. NumPy starts from the surpluses too, with its indexing done."""
    expansion = Expansion(case.grid)
    yield Comparison(f"Smolyak variance, {case.size}", case.grid.variance, "NumPy", expansion.variance, agree)

    def check(ours, theirs):
        for name, indices in theirs.items():
            agree(getattr(ours, name), indices.reshape(getattr(ours, name).shape))

    yield Comparison(f"Smolyak sobol, {case.size}", case.grid.sobol, "NumPy", expansion.indices, check)


def adapting(inputs, runs, threads):
    """Batches grow by a quarter, and the model costs next to nothing. We go on until we are as accurate."""
    cube, slopes = vl.Inputs([(-1, 1)] * inputs), 0.5 ** np.arange(1, inputs + 1)
    X = cube.sample(200, random_state=0)

    def model(points):
        return 1 / (2 + points @ slopes[:, None])

    def tasmanian():
        grid = Tasmanian.SparseGrid()
        grid.makeSequenceGrid(inputs, 1, 1, "level", "leja")
        while True:
            grid.loadNeededValues(model(grid.getNeededPoints()))
            if (done := grid.getNumLoaded()) >= runs:
                return grid
            grid.setAnisotropicRefinement("iptotal", min(8 + done // 4, runs - done), 0)

    def ours():
        return vl.Smolyak(cube, 1, rule="leja", threads=threads).adapt(model, budget)

    def is_as_accurate(ours, theirs):
        return np.linalg.norm(ours.predict(X) - model(X)) <= np.linalg.norm(
            theirs.evaluateBatch(X) - model(X)
        )

    def check(ours, theirs):
        assert is_as_accurate(ours, theirs) and budget < 2 * spent

    grid = tasmanian()
    budget = spent = grid.getNumLoaded()
    while budget < 2 * spent and not is_as_accurate(ours(), grid):
        budget += spent // 10
    work = f"Smolyak adapt, {inputs} inputs, {budget:,} runs against {spent:,}"
    return Comparison(work, ours, "Tasmanian, sequence grid", tasmanian, check)


def comparisons(threads):
    small = Case(2, 6, 1, "auto", 200_000, threads)
    usual, usual_leja = Case(16, 3, 9, "auto", 10_000, threads), Case(16, 4, 9, "leja", 10_000, threads)
    wide, wide_leja = Case(10, 3, 1000, "auto", 2000, threads), Case(10, 4, 1000, "leja", 2000, threads)
    for case in (small, usual, wide):
        yield building(case)
        yield from decomposing(case) if case is usual else list(decomposing(case))[1:]
    yield building_and_using(small)
    yield building_and_using(wide)
    for case in (small, usual, usual_leja, wide_leja):
        yield evaluating(case, len(case.points), 200)
        yield evaluating(case, 1, 1)
    yield building(usual_leja)
    yield differentiating(usual_leja)
    yield integrating(usual)
    many = Case(1000, 1, 1, "leja", 10_000, threads)
    yield building_smolyax(many)
    yield evaluating(many, len(many.points), 200, "smolyax")
    for inputs, runs in ((8, 300), (16, 3000)):
        yield adapting(inputs, runs, threads)
