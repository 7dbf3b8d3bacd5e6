"""Andreev, "Learning stochastic eigenvalues" (2016): sparse grids and networks on eigenvalues that cross."""

from pathlib import Path

from varilens.reproduce.eigenvalues import figures, report
from varilens.reproduce.eigenvalues.experiment import FULL, QUICK, run_study


def reproduce(output: Path, quick: bool, seed: int, threads: int) -> None:
    """Print the tables and the verdicts, and write them and the figures into ``output``."""
    study = run_study(QUICK if quick else FULL, seed, threads)
    text = report.as_markdown(study)
    print(text)
    (output / "results.md").write_text(text, encoding="utf-8")
    figures.draw_all(study, output)
    print(f"These tables and the figures are in {output}")
