import itertools
import re

import numpy as np
import pytest

from varilens.cli import main
from varilens.reproduce.eigenvalues import experiment
from varilens.reproduce.eigenvalues.experiment import Errors, Predictor, network
from varilens.reproduce.eigenvalues.verdicts import judge


def test_the_quick_study_writes_its_tables_and_figures(tmp_path, capsys):
    assert main(["reproduce", "eigenvalues", "--quick", "--output", str(tmp_path / "new")]) == 0
    text = (tmp_path / "new" / "results.md").read_text()
    assert text in capsys.readouterr().out
    assert len(list((tmp_path / "new").glob("*.png"))) == 4
    assert re.findall(r"Observation (\d): \*\*", text) == list("12345")

    table = text.partition("## RMSE")[2].partition("## Bias")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if "|" in line][
        2:
    ]
    rmse = {tuple(row[:3]): float(row[-1]) for row in rows}
    spectrum = rmse["SpectrumSurrogate", "random", "545"]
    assert float(rows[-1][-1]) < spectrum / 50
    assert spectrum < min(rmse["Network, 64 units", "random", "545"], rmse["Smolyak", "Smolyak", "545"])


def test_errors_are_of_sorted_predictions():
    errors = Errors.of(np.array([[2.0, 1.0], [1.0, 4.0]]), np.array([[1.0, 5.0], [1.0, 5.0]]), 2)
    assert (errors.bias.tolist(), errors.std.tolist(), errors.unsorted) == ([0, 2], [0, 1], 0.5)
    assert errors.overall == pytest.approx(np.sqrt(10 / 4))


@pytest.mark.parametrize(("power", "outcome"), [(1, "holds"), (-1, "does not hold")])
def test_the_verdicts_follow_the_errors(power, outcome):
    def errors_of(sizes):
        sizes = np.broadcast_to(np.float64(sizes) ** power, 9)
        return Errors(1, sizes, sizes, sizes, 0)

    errors = {}
    for level, hidden in itertools.product(experiment.LEVELS, experiment.HIDDEN_UNITS):
        size = level / 2 if hidden == 16 else 1
        errors[Predictor("Smolyak", "Smolyak", level)] = errors_of([1, 9, 9, 0.1, 9, 9, 9, 9, 0.1])
        for design, factor in {"Smolyak": 2, "random": 1, "Sobol'": 1.5 - power / 2}.items():
            errors[Predictor(network(hidden), design, level)] = errors_of(size * factor)
    assert [verdict.outcome for verdict in judge(errors).values()] == [outcome] * 5
