"""Rank the inputs in a table of runs by their Sobol' indices.

The table is CSV or other delimited text, a workbook or a Parquet file, with a row for each run. Every
column that is not a target, and not ignored, is an input. Columns may be given by name, by a pattern such
as 'd*', or by their number from 1.
"""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from varilens.cli._options import add_seed, add_table_format, add_threads
from varilens.cli._output import check_destinations, print_result


def configure(parser: ArgumentParser) -> None:
    columns: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    parser.add_argument("table", type=Path, help="the runs; or only their inputs, like SALib's X file")
    parser.add_argument(
        "outputs", type=Path, nargs="?", help="the outputs, if they are in a file of their own"
    )
    parser.add_argument("--target", **columns, help="the outputs (default: all those in the second file)")
    parser.add_argument("--ignore", **columns, help="columns to leave out")
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="FILE",
        help="the distributions, as a SALib parameter file, TOML or JSON (default: each column's own)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a page with figures")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="also draw the indices")
    parser.add_argument("--save", type=Path, metavar="FILE.vls", help="also save the surrogate, for predict")
    parser.add_argument(
        "--confidence", type=float, default=0.95, help="level of the intervals (default: 0.95)"
    )
    add_table_format(parser)
    add_seed(parser)
    add_threads(parser)


def execute(arguments: Namespace) -> None:
    from dataclasses import replace

    from varilens import Inputs, analyze
    from varilens._checks import whole_number
    from varilens.tables.reading import read_columns
    from varilens.tables.roles import split_runs

    seed = whole_number(arguments.seed, "--seed", 0)
    check_destinations(
        [arguments.report, arguments.plot, arguments.save],
        [arguments.table, arguments.outputs, arguments.inputs],
    )
    inputs = Inputs.read(arguments.inputs) if arguments.inputs else None
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        table = read_columns(arguments.table, arguments.sheet, arguments.decimal)
        outputs = read_columns(arguments.outputs, None, arguments.decimal) if arguments.outputs else None
        X, Y = split_runs(table, outputs, arguments.target, arguments.ignore, inputs)
    progress = sys.stderr.isatty() and len(Y) > 1
    result = analyze(
        X, Y, inputs, seed, confidence=arguments.confidence, threads=arguments.threads, progress=progress
    )
    result = replace(result, warnings=[*(str(remark.message) for remark in remarks), *result.warnings])

    if arguments.report:
        from varilens.report import write_report

        write_report(result, arguments.report, title=arguments.table.name)
    if arguments.plot:
        result.plot().savefig(arguments.plot)
    if arguments.save:
        result.surrogate.save(arguments.save)
    print_result(result, arguments.json)  # last, so that a closed pipe costs no file
