"""Statistical checks of a design. Each needs strong evidence, so that a sound table raises no alarm."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray
from varilens.inputs import Discrete, Inputs
from varilens.sensitivity.verdict import Finding, listed
from varilens.surrogates.chaos.basis import IntArray

_FALSE_ALARMS = 1e-4  # of each check, on a table of independent random draws
_WEAKEST_DEPENDENCE = 0.1  # as a correlation
_WEAKEST_MISMATCH = 0.03  # between two distribution functions
_MOST_ROWS = 20_000  # enough to see the weakest of either
_MOST_PAIRS = 5
_FEW_LEVELS = 8  # for a continuous input; cross-validation sees nothing between them
_CHEQUERS = 0.82
_SHORTEST_CURVE = 17
_PURE = 0.9  # of the power in one frequency; a triangular wave has 0.985


def _threshold(tests: int, chance: float = _FALSE_ALARMS) -> float:
    return -NormalDist().inv_cdf(chance / 2 / max(tests, 1))


def _features(X: FloatArray, inputs: Inputs, unused: Sequence[int]) -> tuple[FloatArray, IntArray, IntArray]:
    """Standardised polynomials in each column's ranks, or its categories: rows, inputs and degrees."""
    rows, labels = [], []
    for k, (marginal, column) in enumerate(zip(inputs.marginals, X.T, strict=True)):
        if k in unused:
            continue
        _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        rank = ((2 * np.cumsum(counts) - counts) / len(X) - 1)[level]
        if marginal.categories is None:
            shapes = list(np.polynomial.legendre.legvander(rank, 4).T[1 : len(counts)])
        else:
            shapes = [level == common for common in np.argsort(-counts)[: min(len(counts) - 1, 12)]]
        for degree, shape in enumerate(shapes, 1):
            centred = shape - np.mean(shape)
            # A shape that rests on a few rows is too far from normal for these tests.
            if 0 < np.max(centred**2) < np.mean(centred**2) * max(np.sqrt(len(X)), 10):
                rows.append(centred / np.std(centred))
                labels.append((k, degree if marginal.categories is None else 1))
    owners, degrees = np.array(labels, np.int64).reshape(-1, 2).T
    return np.reshape(rows, (len(rows), len(X))), owners, degrees


def dependences(X: FloatArray, inputs: Inputs, unused: Sequence[int]) -> Iterator[Finding]:
    """Inputs that vary together, in level or in spread."""
    even, count = randomness(X) < 1, min(_separate_rows(X), _MOST_ROWS)
    X = X[np.random.default_rng(0).permutation(len(X))[:_MOST_ROWS]]
    features, owners, degrees = _features(X, inputs, unused)
    if len(set(owners)) < 2:
        return
    correlations = np.abs(features @ features.T) / len(X) * (owners[:, None] < owners)
    # Low degrees are the likeliest and get the most of the allowance for false alarms.
    simple = np.outer(degrees <= 2, degrees <= 2)
    tests = int(np.sum(simple & (owners[:, None] < owners)))
    limits = np.where(simple, _threshold(tests), _threshold(300 * tests)) / np.sqrt(count)
    limits = np.maximum(limits, _WEAKEST_DEPENDENCE)
    # Some pairs of Sobol' coordinates form chequers, which the fit copes with. Unlike a true trend, they
    # leave the four quadrants equally full, or two of them empty.
    sides = np.sign(features)
    sides -= sides.mean(axis=1, keepdims=True)
    quadrants = np.abs(sides @ sides.T) / len(X)
    trends = np.outer(degrees == 1, degrees == 1) & (quadrants > 0.05) & (quadrants < correlations + 0.1)
    limits[np.outer(even[owners], even[owners]) & ~trends & (limits < _CHEQUERS)] = _CHEQUERS
    found = np.argwhere(correlations > limits)
    found = found[np.argsort(-correlations[tuple(found.T)], kind="stable")]
    pairs = list(dict.fromkeys(f"{inputs.names[k]!r} and {inputs.names[j]!r}" for k, j in owners[found]))
    if pairs:
        subject = "; ".join(pairs[:_MOST_PAIRS])
        subject += f"; and {len(pairs) - _MOST_PAIRS} more pairs" if len(pairs) > _MOST_PAIRS else ""
    elif tied := _tied_together(X, inputs, owners, count):
        subject = listed(tied)
    else:
        return
    yield Finding(
        f"Dependent inputs: {subject}. Sobol' indices assume independent inputs, so these describe the "
        "model as if each varied on its own, in combinations that the runs may lack. They do not split the "
        "variance in the table.",
        f"some inputs are dependent ({subject}), and the indices describe the model as if they were "
        "independent, which can move variance between them and change every share",
    )


def one_at_a_time(X: FloatArray, inputs: Inputs) -> list[Finding]:
    """Inputs that leave their base values only in turn, so that no run shows an interaction."""
    moved = {}
    for name, column in zip(inputs.names, X.T, strict=True):
        values, counts = np.unique(column, return_counts=True)
        if 0.4 * len(X) < counts.max() < len(X):
            moved[name] = column != values[counts.argmax()]
    flags = np.reshape(list(moved.values()), (len(moved), len(X)))
    shares, together = flags.mean(axis=1), flags.sum(axis=0)
    by_chance = len(X) * (shares.sum() ** 2 - shares @ shares) / 2
    if by_chance < 4 or np.sum(together * (together - 1)) / 2 > 0.05 * by_chance:
        return []
    names = listed(list(moved))
    return [
        Finding(
            f"Dependent inputs: {names} are varied one at a time. Sobol' indices need runs that "
            "vary them together.",
            f"{names} are varied only one at a time, so their interactions are unseen and any index "
            "may be wrong",
        )
    ]


def search_curves(X: FloatArray) -> IntArray | None:
    """Each row's curve if this is a FAST design: a curve for each input, on which it is the fastest wave."""
    count = X.shape[1]
    if count < 2 or len(X) % count or len(X) < _SHORTEST_CURVE * count:
        return None
    for k, curve in enumerate(np.split(X, count)):
        ranks = np.argsort(np.argsort(curve, axis=0), axis=0)
        powers = np.abs(np.fft.rfft(ranks, axis=0)[1:]) ** 2
        frequencies = powers.argmax(axis=0)
        if (powers.max(axis=0) < _PURE * powers.sum(axis=0)).any() or np.sum(
            frequencies >= frequencies[k]
        ) > 1:
            return None
    return np.arange(count).repeat(len(X) // count)


def _separate_rows(X: FloatArray) -> int:
    """Saltelli's and Morris's designs repeat values in many rows, which are then not separate evidence."""
    counts = [np.unique(column, return_counts=True)[1] for column in X.T]
    distinct = max(map(len, counts))
    if distinct >= 32 and distinct * X.shape[1] * 4 > len(X):
        return distinct
    by_chance = sum(1 - np.sum((count / len(X)) ** 2) for count in counts)
    return int(np.clip(np.count_nonzero(X[1:] != X[:-1]) / (2 * by_chance + 1e-9), 1, len(X)))


def _tied_together(X: FloatArray, inputs: Inputs, owners: IntArray, count: int) -> list[str]:
    """Columns that the others nearly determine although no pair shows it, as in the parts of a mixture."""
    numeric = [k for k in np.unique(owners) if inputs.marginals[k].categories is None]
    free = count - len(numeric)
    if len(numeric) < 2 or free < 3:
        return []
    scaled = X[:, numeric] / np.abs(X[:, numeric]).max(axis=0)
    correlations = np.corrcoef(scaled.T) + 1e-12 * np.eye(len(numeric))
    left = (1 / np.linalg.inv(correlations).diagonal()).clip(1e-12, 1)  # 1 - R^2 on the other columns
    if left.min() >= 0.1:
        return []
    from scipy.special import fdtrc

    chances = fdtrc(len(numeric) - 1, free, (1 / left - 1) * free / (len(numeric) - 1))
    tied = (chances < _FALSE_ALARMS / len(numeric)) & (left < 0.1)
    return [inputs.names[numeric[i]] for i in np.flatnonzero(tied)]


def contradictions(X: FloatArray, inputs: Inputs) -> Iterator[Finding]:
    """Columns that their declared distribution would not have given, by Kolmogorov's distance."""
    count = _separate_rows(X)
    for name, marginal, column in zip(inputs.names, inputs.marginals, X.T, strict=True):
        values, counts = np.unique(column, return_counts=True)
        if len(values) <= min(_FEW_LEVELS, len(X) / 2) and not isinstance(marginal, Discrete):
            yield Finding(
                f"The values of {name!r} contradict its declared distribution: there are only {len(values)}.",
                f"the indices rest on a guess at the output between the {len(values)} values of {name!r}",
            )
            continue
        levels = np.cumsum(counts) / len(column)
        below = marginal.cdf(np.nextafter(values, -np.inf))
        distance = max(np.max(levels - marginal.cdf(values)), np.max(below - np.append(0, levels[:-1])))
        if distance > max(np.sqrt(np.log(2 * len(inputs) / _FALSE_ALARMS) / (2 * count)), _WEAKEST_MISMATCH):
            seen, expected = np.quantile(column, [0.1, 0.5, 0.9]), marginal.ppf([0.1, 0.5, 0.9])
            quantiles = ", ".join(f"{a:.4g} for {b:.4g}" for a, b in zip(seen, expected, strict=True))
            detail = "" if marginal.categories else f" (their 10%, 50% and 90% points are {quantiles})"
            yield Finding(
                f"The values of {name!r} contradict its declared distribution{detail}.",
                f"the values of {name!r} contradict its declared distribution, which the indices assume",
            )


def clustered_by(
    X: FloatArray, failed: NDArray[np.bool_], inputs: Inputs, unused: Sequence[int]
) -> list[str]:
    """The inputs that tell where runs fail, alone or in pairs. Empty if the failures look random."""
    if min(failed.sum(), (~failed).sum()) < 3:
        return []
    from scipy.special import chdtri

    features, owners, degrees = _features(X, inputs, unused)
    flags = (failed - failed.mean()) / (failed.std() * np.sqrt(len(X)))
    scores, linear = features @ flags, degrees == 1
    pairs = np.triu((features[linear] * flags) @ features[linear].T, 1)
    first, second = np.nonzero(np.abs(pairs) > _threshold(pairs.size))
    guilty = np.abs(scores) > _threshold(len(scores), 10 * _FALSE_ALARMS)
    if linear.any() and np.sum(scores[linear] ** 2) > chdtri(linear.sum(), 10 * _FALSE_ALARMS):
        guilty |= linear & (np.abs(scores) > 0.6 * np.abs(scores[linear]).max())
    return [inputs.names[k] for k in np.unique([*owners[guilty], *owners[linear][[*first, *second]]])]


def randomness(X: FloatArray) -> FloatArray:
    """The sampling variance of a mean over each column, as a share of that for independent draws.

    It is near 0 for Latin hypercubes, Sobol' points and grids, whose sorted values are evenly spaced.
    """
    ratios = np.array([_irregularity(column) for column in X.T])
    known = ratios[np.isfinite(ratios)]
    typical = float(np.median(known)) if len(known) else 1.0
    if typical > 0.2:
        return np.where(ratios < 0.03, ratios, 1)
    return np.where(np.isnan(ratios), typical, np.where(ratios < 0.6, np.minimum(ratios, 0.2), 1))


def _irregularity(column: FloatArray) -> float:
    """Of the gaps between sorted values: about 1 for independent draws, and NaN if they cannot tell."""
    counts = np.unique(column, return_counts=True)[1]
    if counts.min() > 1 and np.ptp(counts) == 0:
        return 0.0 if len(counts) > 2 else np.nan  # two levels can balance by chance
    step = max(len(column) // 60, 5)
    widths = np.diff(np.sort(column)[::step])
    if len(widths) < 8 or widths.min() == 0:
        return np.nan
    # Independent draws give these differences the variance 6 / step; their median square is 0.455 of it.
    return float(np.median(np.diff(np.log(widths), 2) ** 2)) * step / (6 * 0.455)
