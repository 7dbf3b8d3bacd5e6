"""Recompute a published study: print its tables, and write its figures."""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from varilens.cli._options import add_seed, add_threads
from varilens.reproduce import studies


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("study", choices=studies(), help="the study to recompute")
    parser.add_argument("--quick", action="store_true", help="run a small version, in seconds")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="folder for the figures (default: reproduce-STUDY)"
    )
    add_seed(parser)
    add_threads(parser)


def execute(arguments: Namespace) -> None:
    from varilens._checks import whole_number
    from varilens._execution import thread_count

    seed, threads = whole_number(arguments.seed, "--seed", 0), thread_count(arguments.threads)
    output = arguments.output or Path(f"reproduce-{arguments.study}")
    output.mkdir(parents=True, exist_ok=True)
    study = import_module(f"varilens.reproduce.{arguments.study}")
    study.reproduce(output=output, quick=arguments.quick, seed=seed, threads=threads)
