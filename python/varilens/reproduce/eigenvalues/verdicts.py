"""The paper's five observations, each turned into comparisons that the errors decide."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from varilens.reproduce.eigenvalues.experiment import (
    GRID,
    HIDDEN_UNITS,
    LEVELS,
    MORE_RANDOM,
    RANDOM,
    SMOLYAK,
    SOBOL,
    Errors,
    Predictor,
    network,
)

NONSIMPLE, SIMPLE = (2, 3, 5, 6, 7, 8), (4, 9)
STRONGLY, THE_SAME = 1.25, 1.15  # as ratios of overall RMSE

AllErrors = Mapping[Predictor, Errors]


@dataclass(frozen=True)
class Verdict:
    claim: str
    checks: dict[str, bool]  # each comparison, with its figures, and whether it bears the claim out

    @property
    def outcome(self) -> str:
        passed = sum(self.checks.values())
        return "holds" if passed == len(self.checks) else "holds in part" if passed else "does not hold"


def judge(errors: AllErrors) -> dict[str, Verdict]:
    """The verdicts, by the observation's number. The first two also use the paper's count of random nodes."""
    verdicts = {}
    counts = {"": RANDOM, ", with the paper's count of random nodes": MORE_RANDOM}
    counts = {note: design for note, design in counts.items() if any(key.design == design for key in errors)}
    for note, design in counts.items():
        verdicts[f"1{note}"] = Verdict(
            "On #2, 3, 5, 6, 7 and 8, 64 units on random nodes beat Smolyak in bias and in spread",
            _against_grid(errors, design, (64,), NONSIMPLE, network_wins=True),
        )
    for note, design in counts.items():
        verdicts[f"2{note}"] = Verdict(
            "On #4 and #9, Smolyak beats 64 and even 256 units in bias and in spread",
            _against_grid(errors, design, (64, 256), SIMPLE, network_wins=False),
        )
    verdicts["3"] = Verdict(
        f"Training on Smolyak nodes, not random ones, raises the RMSE strongly (by {STRONGLY} times or more)",
        {label: ratio >= STRONGLY for label, ratio in _against_random(errors, SMOLYAK).items()},
    )
    low, high = (
        errors[Predictor(network(16), RANDOM, level)].overall
        / errors[Predictor(network(64), RANDOM, level)].overall
        for level in LEVELS
    )
    verdicts["4"] = Verdict(
        "16 units fall further behind 64 at level 3 than at level 2",
        {f"ratio of RMSE {high:.2f} against {low:.2f}": high > low},
    )
    verdicts["5"] = Verdict(
        f"Sobol' nodes give the RMSE of random ones (within a factor of {THE_SAME})",
        {label: 1 / THE_SAME <= ratio <= THE_SAME for label, ratio in _against_random(errors, SOBOL).items()},
    )
    return verdicts


def _against_grid(
    errors: AllErrors, design: str, sizes: tuple[int, ...], numbers: tuple[int, ...], network_wins: bool
) -> dict[str, bool]:
    checks = {}
    for level, hidden, number, measure in itertools.product(LEVELS, sizes, numbers, ("bias", "std")):
        net, grid = (
            abs(getattr(errors[predictor], measure)[number - 1])
            for predictor in (Predictor(network(hidden), design, level), Predictor(GRID, SMOLYAK, level))
        )
        label = f"level {level}, {measure} of #{number}: {hidden} units {net:.2g}, Smolyak {grid:.2g}"
        checks[label] = bool(net < grid) == network_wins
    return checks


def _against_random(errors: AllErrors, design: str) -> dict[str, float]:
    ratios = {}
    for level, hidden in itertools.product(LEVELS, HIDDEN_UNITS):
        other, random = (errors[Predictor(network(hidden), each, level)].overall for each in (design, RANDOM))
        ratios[f"level {level}, {hidden} units: ratio {other / random:.2f}"] = other / random
    return ratios
