"""Where a command's table or result goes."""

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a .csv, .tsv or .parquet file (default: print CSV)"
    )


def deliver(table: Any, output: Path | None, *sources: Path) -> None:
    """Write the table, but never over a file that the command has read."""
    from varilens.tables import write_table

    if output and output.exists() and any(map(output.samefile, sources)):
        raise ValueError(f"--output would overwrite {output}, which this command reads; name another file")
    write_table(table, output or sys.stdout)


def print_result(result: Any, as_json: bool) -> None:
    try:  # a reader that closes the pipe early must cost no warning
        print(result.to_json() if as_json else result, flush=True)
    finally:
        for warning in result.warnings:
            print(f"warning: {warning}", file=sys.stderr)
