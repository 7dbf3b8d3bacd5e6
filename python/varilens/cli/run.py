"""Carry out a study: sample, run the model, analyse, and write a report.

The study file is TOML, and names the inputs and the model. Runs are stored as they finish, so after any
interruption the same command goes on where it stopped, and asking for more runs reuses those that exist.
"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import chdir
from pathlib import Path
from typing import Any

from varilens.cli._output import print_result

_MODES_DRAWN = 6


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("study", type=Path, help="the study file")
    parser.add_argument("-n", "--runs", type=int, help="the number of runs, in place of design.runs")
    parser.add_argument(
        "--interval-width", type=float, metavar="WIDTH", help="add runs until no index's interval is wider"
    )
    parser.add_argument("--max-runs", type=int, metavar="RUNS", help="the budget for --interval-width")
    parser.add_argument("--seed", type=int, help="seed of the design, in place of design.seed")
    parser.add_argument("--workers", type=int, help="runs at a time (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    parser.add_argument("--retry-failed", action="store_true", help="run the failed runs again")
    parser.add_argument(
        "--same-model",
        action="store_true",
        help="keep the stored runs although the model or the inputs changed",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def execute(arguments: Namespace) -> None:
    from varilens._files import write_whole
    from varilens.report import write_report
    from varilens.runs.study.conduct import conduct
    from varilens.runs.study.file import read_study

    path = arguments.study.absolute()
    with chdir(path.parent):
        study = _overridden(read_study(path), arguments)
        try:
            findings = conduct(study, arguments.retry_failed, arguments.same_model, not arguments.quiet)
        except KeyboardInterrupt:
            print("Finished runs are stored. The same command goes on from here.", file=sys.stderr)
            raise
        result, folder = findings.result, study.folder
        write_whole(folder / "indices.json", result.to_json().encode())
        result.surrogate.save(folder / "surrogate.vls")
        write_report(
            result,
            folder / "report.html",
            title=study.title,
            X=_as_frame(findings.X) if findings.failures else None,
            failures=findings.failures,
            modes=_mode_shapes(study),
        )
    print_result(result, arguments.json)
    print(f"The report is {arguments.study.parent / folder / 'report.html'}", file=sys.stderr)


def _overridden(study: Any, arguments: Namespace) -> Any:
    from dataclasses import replace

    from varilens._checks import whole_number
    from varilens.runs.study.plan import MAX_RUNS

    limits = {"runs": (1, MAX_RUNS), "max_runs": (1, MAX_RUNS), "seed": (0, None)}
    changes: dict[str, Any] = {
        name: whole_number(value, f"--{name.replace('_', '-')}", *limit)
        for name, limit in limits.items()
        if (value := getattr(arguments, name)) is not None
    }
    if (width := arguments.interval_width) is not None:
        if not 0 < width < 1:
            raise ValueError(f"--interval-width must lie between 0 and 1, not {width}")
        changes["interval_width"] = width
    if "max_runs" in changes and "runs" not in changes:
        changes["runs"] = min(study.plan.runs, changes["max_runs"])
    return replace(
        study,
        plan=replace(study.plan, **changes),
        workers=study.workers if arguments.workers is None else arguments.workers,
        scheduler=arguments.scheduler or study.scheduler,
    )


def _as_frame(columns: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(columns)


def _mode_shapes(study: Any) -> Any:
    """For a study on a mesh, write the shapes for ParaView and draw them."""
    from varilens.eigen import UnsolvableError
    from varilens.report import mode_shapes
    from varilens.runs.study.kinds import Spectrum

    spectrum = study.model.call
    if not isinstance(spectrum, Spectrum) or not hasattr(spectrum.problem, "mesh"):
        return None
    try:
        spectrum.problem.write_modes(study.folder / "modes.vtu", k=spectrum.modes)
        return mode_shapes(spectrum.problem, k=min(spectrum.modes, _MODES_DRAWN))
    except UnsolvableError as error:
        print(f"warning: there are no mode shapes at the inputs' medians: {error}", file=sys.stderr)
        return None
