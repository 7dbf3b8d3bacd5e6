"""Smolyak beside Tasmanian (its global and sequence grids) and smolyax."""

import numpy as np
import Tasmanian
from smolyax.interpolation import SmolyakBarycentricInterpolator
from smolyax.nodes import Leja

import varilens as vl
from harness import Comparison
from varilens.surrogates.sparse_grid import rules


class Case:
    """One grid on (-1, 1)^inputs. With Leja nodes, all three libraries span the same polynomials."""

    def __init__(self, inputs, level, outputs, rule, threads):
        self.inputs, self.level, self.outputs, self.rule, self.threads = inputs, level, outputs, rule, threads
        self.cube = vl.Inputs([(-1, 1)] * inputs)
        generator = np.random.default_rng(0)
        self.slopes = generator.uniform(-1, 1, (inputs, outputs)) / inputs
        self.points = generator.uniform(-1, 1, (2000, inputs))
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
        grid = case.tasmanian()
        batch = (lambda: grid.evaluateBatch(X[:peer_points])) if points > 1 else lambda: [grid.evaluate(X[0])]
        name, peer = case.peer_name, batch
    work = f"Smolyak predict, {'per' if points > 1 else 'one'} point, {case.size}"
    return Comparison(work, lambda: case.grid.predict(X), name, peer, agree, points, peer_points)


def differentiating(case):
    grid, X = case.tasmanian(), case.points
    return Comparison(
        f"Smolyak gradient, per point, {case.size}",
        lambda: case.grid.gradient(X),
        case.peer_name,
        lambda: [grid.differentiate(x) for x in X[:20]],
        agree,
        len(X),
        20,
    )


def comparisons(threads):
    for inputs, level, outputs, rule in [
        (16, 3, 9, "auto"),
        (16, 4, 9, "leja"),
        (2, 6, 1, "auto"),
        (1000, 1, 1, "leja"),
        (10, 3, 1000, "auto"),
        (10, 4, 1000, "leja"),
    ]:
        case = Case(inputs, level, outputs, rule, threads)
        yield building(case)
        if rule == "auto":
            yield building_and_using(case)
        yield evaluating(case, 2000, 200)
        yield evaluating(case, 1, 1)
        if outputs == 9:
            yield differentiating(case)
        if rule == "leja" and outputs < 1000:
            yield building_smolyax(case)
            yield evaluating(case, 2000, 200, "smolyax")
