"""``monte_carlo``: indices of a function that is cheap to call, by SciPy's pick-and-freeze estimators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from varilens._checks import FloatArray, RandomState, is_constant, real_array, whole_number
from varilens.indices import SobolResult
from varilens.inputs import Inputs
from varilens.sensitivity.arguments import as_inputs, checked_confidence
from varilens.surrogates.chaos.fitting import draw_seed
from varilens.surrogates.chaos.variances import group_members

_REPLICATES = 16
_MAX_SAMPLES = 2**26
_WIDE = 0.1


def monte_carlo(
    model: Any,
    inputs: Any = None,
    n: int = 2**14,
    random_state: RandomState = 0,
    *,
    confidence: float = 0.95,
) -> SobolResult:
    """First-order and total indices by quasi-Monte Carlo, through ``scipy.stats.sobol_indices``.

    It needs no fit, but many thousands of calls. Where runs are expensive, use ``analyze``.

    Args:
        model: A surrogate, or a function from a matrix with a row for each sample to a vector or matrix.
        inputs: The inputs' distributions, as for ``analyze``. By default, the model's own.
        n: The base sample size, rounded up to a power of two. The model sees n (inputs + groups + 2) rows.
        random_state: Seeds the scrambling of the Sobol' points.
        confidence: The level of the intervals, which come from the spread of 16 independent scramblings.
    """
    from scipy.stats import qmc, t

    confidence = checked_confidence(confidence)
    size = 1 << (whole_number(n, "n", 2 * _REPLICATES, _MAX_SAMPLES) - 1).bit_length()
    declared = next(
        (x for x in (inputs, *(getattr(model, a, None) for a in ("inputs_", "inputs"))) if x is not None),
        None,
    )
    if declared is None:
        raise ValueError("inputs must be given: the model has no distributions of its own")
    inputs, function = as_inputs(declared), getattr(model, "predict", model)
    if not callable(function):
        raise ValueError(f"model must be a function or a surrogate, not a {type(model).__name__}")

    sets = [[k] for k in range(len(inputs))] + group_members(inputs)
    rng, replicates = np.random.default_rng(draw_seed(random_state)), []
    for _ in range(_REPLICATES):
        points = qmc.Sobol(2 * len(inputs), bits=52, rng=rng).random(size // _REPLICATES)
        values = _pick_and_freeze(function, inputs, points, sets)
        replicates.append(_estimates(values.reshape(*values.shape[:2], -1)))
    means, variances, first, total = map(np.array, zip(*replicates, strict=True))

    # Replicates are pooled as variances, since a mean of ratios would be biased.
    variance = variances.mean(axis=0)
    spread = np.where(variance > 0, variance, np.nan)[:, None]
    numbers = {}
    for name, parts in (("first_order", first), ("total_order", total)):
        shares = parts.mean(axis=0) / spread
        errors = np.std(parts - shares * variances[..., None], axis=0, ddof=1) / spread / np.sqrt(_REPLICATES)
        halves = np.multiply.outer(errors, [-1, 1]) * t.ppf((1 + confidence) / 2, _REPLICATES - 1)
        numbers[name], numbers[f"{name}_interval"] = (
            shares.clip(0, 1),
            (shares[..., None] + halves).clip(0, 1),
        )
    numbers["first_order"] = np.minimum(numbers["first_order"], numbers["total_order"])
    lows = numbers["first_order_interval"][..., 0]
    np.minimum(lows, numbers["first_order"], out=lows)

    names = getattr(model, "output_names_", None) or ()
    widths = np.maximum(
        *(np.diff(numbers[f"{name}_order_interval"]).max(axis=(1, 2)) for name in ("first", "total"))
    )
    verdicts = [_verdict(width) for width in widths]
    shared: dict[str, Any] = {
        "output_names": names,
        "variance": variance,
        "confidence": confidence,
        "verdicts": verdicts,
    }

    def part(chosen: slice) -> dict[str, Any]:
        return {name: array[:, chosen] for name, array in numbers.items()} | shared

    result = SobolResult(
        **part(slice(len(inputs))),
        input_names=inputs.names,
        groups=SobolResult(**part(slice(len(inputs), None)), input_names=list(inputs.groups))
        if inputs.groups
        else None,
        mean=means.mean(axis=0),
        runs=size * (len(sets) + 2),
        warnings=list(dict.fromkeys(text for text in verdicts if not text.startswith("Reliable"))),
    )
    return result if values.ndim == 3 else result.output(0)


def _pick_and_freeze(
    function: Callable[[FloatArray], Any], inputs: Inputs, points: FloatArray, sets: list[list[int]]
) -> FloatArray:
    """The outputs on A, on B, and on A with each set of columns taken from B."""
    A, B = (inputs.from_unit(half) for half in np.hsplit(points, 2))
    outputs = []
    for members in ([], list(range(len(inputs))), *sets):
        X = A.copy()
        X[:, members] = B[:, members]
        Y = np.array(real_array(function(X), "the model's output"))
        if Y.ndim not in (1, 2) or len(Y) != len(X) or Y.size == 0:
            raise ValueError(
                f"the model must return a value or a row for each of {len(X)} rows, not shape {Y.shape}"
            )
        if not np.isfinite(Y).all():
            raise ValueError(
                f"the model gave a NaN or infinite value at {X[np.argwhere(~np.isfinite(Y))[0, 0]]}"
            )
        outputs.append(Y)
    return np.array(outputs)


def _estimates(values: FloatArray) -> tuple[FloatArray, ...]:
    """From (matrices, samples, outputs): the means, variances, and first-order and total variances."""
    from scipy.stats import sobol_indices

    varies = np.array([not is_constant(output) for output in values[:2].T])
    mean = values[:2].mean(axis=(0, 1))
    variance = np.where(varies, values[:2].var(axis=(0, 1)), 0)
    first, total = np.zeros((2, len(mean), len(values) - 2))
    if varies.any():
        centred = (values - mean)[..., varies].transpose(0, 2, 1)
        # SciPy fails on a single output of a single input, so one output is repeated.
        centred = np.concatenate([centred, centred[:, :1]], axis=1)
        found = sobol_indices(
            func={"f_A": centred[0], "f_B": centred[1], "f_AB": centred[2:]}, n=values.shape[1]
        )
        for parts, shares in ((first, found.first_order), (total, found.total_order)):
            parts[varies] = shares.reshape(-1, len(values) - 2)[:-1] * variance[varies, None]
    return mean, variance, first, total


def _verdict(width: float) -> str:
    if np.isnan(width):
        return "Constant: it never varied, so it has no indices."
    if width > _WIDE:
        return f"Caution: the samples fix some indices only to within {width / 2:.2f}. Raise n."
    return f"Reliable: the samples fix every index to within {width / 2:.2g}."
