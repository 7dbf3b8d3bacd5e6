"""The study file."""

from dataclasses import dataclass
from pathlib import Path

from varilens.runs.study.kinds import Model, read_model
from varilens.runs.study.plan import Plan, read_document, read_inputs, read_plan


@dataclass(frozen=True)
class Study:
    title: str
    model: Model
    plan: Plan
    folder: Path  # for the store and the results
    timeout: float | None
    workers: int | None
    scheduler: str | None


def read_study(path: Path) -> Study:
    """Read a study file, whose own paths count from the current folder."""
    try:
        top = read_document(path)
        run = top.section("run")
        run.allow(["workers", "scheduler", "folder"])
        folder = Path(run.get("folder", str, f"{path.stem}-results"))
        model = read_model(top.section("model"), read_inputs(top), folder / "runs")
        return Study(
            top.get("title", str, path.stem),
            model,
            read_plan(top.section("design"), model.inputs),
            folder,
            top.section("model").positive("timeout"),
            run.count("workers"),
            run.get("scheduler", str),
        )
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
