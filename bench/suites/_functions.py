"""Test functions that had no part in the tuning of the fit behind ``analyze``."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

import varilens as vl


@dataclass(frozen=True)
class Problem:
    name: str
    kind: str
    function: Callable
    distributions: list
    runs: int
    noise: float = 0.0  # in standard deviations of the output

    def table(self, X, seed):
        y = self.function(X)
        return X, y + self.noise * y.std() * np.random.default_rng(seed).normal(size=len(y))


def uniform(*bounds):
    return [stats.uniform(low, high - low) for low, high in bounds]


def cube(inputs):
    return uniform((0, 1)) * inputs


def branin(X):
    a, b = X.T
    return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)


def piston(X):
    mass, area, volume, spring, pressure, ambient, gas = X.T
    force = pressure * area + 19.62 * mass - spring * volume / area
    energy = pressure * volume * ambient / gas
    filled = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / filled**2))


def wing(X):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, weight, paint = X.T
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return (
        0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * shape * (load * weight) ** 0.49 + area * paint
    )


def spring(X):
    mass, first, second, limit, force, duration = X.T
    frequency = np.sqrt((first + second) / mass)
    return 3 * limit - np.abs(2 * force / (mass * frequency**2) * np.sin(frequency * duration / 2))


def robot_arm(X):
    return np.abs(np.sum(X[:, 4:] * np.exp(2j * np.pi * np.cumsum(X[:, :4], axis=1)), axis=1))


def morris(X):
    w = 2 * X - 1
    w[:, [2, 4, 6]] = 2.2 * X[:, [2, 4, 6]] / (X[:, [2, 4, 6]] + 0.1) - 1
    signs = (-1.0) ** np.arange(1, 21)
    linear, pairs = np.where(np.arange(20) < 10, 20, signs), np.outer(signs, signs)
    pairs[:6, :6] = -15
    p1, p2, p3 = (np.sum(w[:, :5] ** power, axis=1) for power in (1, 2, 3))
    triples = (p1**3 - 3 * p1 * p2 + 2 * p3) / 6
    return w @ linear + np.sum((w @ np.triu(pairs, 1)) * w, axis=1) - 10 * triples + 5 * w[:, :4].prod(axis=1)


def hundred(X):
    k, x = np.arange(1, 101), X.T
    squares = X * X
    sums = (X * (squares - 5)) @ k / 100 + np.log((squares * (1 + squares)) @ k / 300)
    return sums + x[0] * x[1] ** 2 - x[2] * x[4] + x[1] * x[3] + x[50] + x[49] * x[53] ** 2


def bratley(X):
    return np.cumprod(-X, axis=1).sum(axis=1)


def weakest_link(X):
    x = X.T
    return np.minimum.reduce(
        [x[0] * x[1] - 0.5 * x[5], 1.2 * x[2] - 0.3 * x[5] ** 2, x[3] + 0.4 * x[4] - x[5]]
    )


def lower_eigenvalue(X):
    a, b, c = X[:, 0] + 0.5 * X[:, 1], 0.3 + X[:, 2] * (1 + 0.3 * X[:, 3]), 0.3 * (X[:, 4] - 0.5)
    return (a + b) / 2 - np.hypot((a - b) / 2, c)


def regimes(X):
    x = X.T
    return np.where(x[0] + 0.5 * x[1] > 0.8, 1 + x[2] * x[3], np.sin(2 * x[2])) + 0.5 * x[4]


def genz_step(X):
    return np.where((X[:, 0] > 0.7) | (X[:, 1] > 0.55), 0, np.exp(X @ [1, 0.8, 1.2, 0.5]))


def hartmann(X):
    widths = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    centres = [
        [0.3689, 0.117, 0.2673],
        [0.4699, 0.4387, 0.747],
        [0.1091, 0.8732, 0.5547],
        [0.0381, 0.5743, 0.8828],
    ]
    return np.exp(-np.sum(widths * (X[:, None] - centres) ** 2, axis=2)) @ [1, 1.2, 3, 3.2]


def dette(X):
    x = X.T
    bowl = 4 * (x[0] - 2 + 8 * x[1] - 8 * x[1] ** 2) ** 2 + (3 - 4 * x[1]) ** 2
    logs = np.log1p(np.cumsum(X[:, 2:], axis=1))[:, 1:] @ np.arange(4, 9)
    return bowl + 16 * np.sqrt(x[2] + 1) * (2 * x[2] - 1) ** 2 + logs


PISTON = uniform((30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 1.1e5), (290, 296), (340, 360))
WING = uniform((150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18), (2.5, 6))
WING += uniform((1700, 2500), (0.025, 0.08))
SPRING = [stats.norm(*pair) for pair in [(1, 0.05), (1, 0.1), (0.1, 0.01), (0.5, 0.05), (1, 0.2), (1, 0.2)]]
LINKS = [stats.lognorm(0.15)] * 5 + [stats.norm(0.8, 0.2)]

PROBLEMS = [
    Problem("Branin", "smooth", branin, uniform((-5, 10), (0, 15)), 40),
    Problem("Piston", "smooth", piston, PISTON, 150),
    Problem("Wing weight", "smooth", wing, WING, 80),
    Problem("Spring, normal inputs", "smooth", spring, SPRING, 50),
    Problem("Corner peak", "smooth", lambda X: (1 + X @ np.linspace(0.6, 0.1, 5)) ** -6, cube(5), 150),
    Problem(
        "Hundred inputs",
        "smooth",
        hundred,
        uniform((1, 2)) * 19 + uniform((1, 3)) + uniform((1, 2)) * 80,
        400,
    ),
    Problem("Oscillatory", "interacting", lambda X: np.cos(1 + X @ np.linspace(4, 0.5, 6)), cube(6), 250),
    Problem("Bratley", "interacting", bratley, cube(8), 100),
    Problem("Morris", "interacting", morris, cube(20), 400),
    Problem("Robot arm", "interacting", robot_arm, cube(8), 500),
    Problem("Weakest link, lognormal inputs", "kinked", weakest_link, LINKS, 300),
    Problem("Lower eigenvalue", "kinked", lower_eigenvalue, cube(5), 200),
    Problem("Two regimes", "discontinuous", regimes, cube(5), 400),
    Problem("Genz step", "discontinuous", genz_step, cube(4), 400),
    Problem("Hartmann, 10% noise", "noisy", hartmann, cube(3), 300, 0.1),
    Problem("Dette-Pepelyshev, 5% noise", "noisy", dette, cube(8), 200, 0.05),
]


# Of an input x and its standardised value z. Curves of these kinds were used to tune the choice among tails.
TAIL_CURVES = {
    "sin(1.5 z)": lambda x, z: np.sin(1.5 * z),
    "z / 2 + sin(2 z)": lambda x, z: z / 2 + np.sin(2 * z),
    "z cos(1.5 z)": lambda x, z: z * np.cos(1.5 * z),
    "abs(x)^1.5": lambda x, z: np.abs(x) ** 1.5,
    "x log(1 + abs(x))": lambda x, z: x * np.log1p(np.abs(x)),
    "max(z, 0.5)": lambda x, z: np.maximum(z, 0.5),
    "min(z, 2)": lambda x, z: np.minimum(z, 2),
}


def through_a_tail(law, curve):
    """g(x1) (1 + x3) + sqrt(3) x2, with g the standardised curve: the function, inputs and indices."""
    scores = np.linspace(-9, 9, 200_001)
    weights = stats.norm.pdf(scores) / stats.norm.pdf(scores).sum()

    def raw(x):
        return curve(x, (x - law.mean()) / law.std())

    everywhere = raw(np.where(scores < 0, law.ppf(stats.norm.cdf(scores)), law.isf(stats.norm.sf(scores))))
    mean = weights @ everywhere
    spread = np.sqrt(weights @ (everywhere - mean) ** 2)
    return (
        lambda X: (raw(X[:, 0]) - mean) / spread * (1 + X[:, 2]) + np.sqrt(3) * X[:, 1],
        vl.Inputs([law, (-1, 1), (-1, 1), law]),
        np.array([[3, 3, 0, 0], [4, 3, 1, 0]]) / 7,
    )
