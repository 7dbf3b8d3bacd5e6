"""Write a design, for a model that is run elsewhere.

Add the outputs as further columns, then call 'varilens analyze'. With the default method, a larger design
begins with the rows of a smaller one, so --skip gives just the new rows.
"""

from argparse import ArgumentParser, Namespace
from contextlib import chdir
from pathlib import Path

from varilens.cli._output import add_output, check_destinations, deliver


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs", type=Path, help="a study file, a SALib parameter file, or TOML or JSON inputs"
    )
    parser.add_argument(
        "-n", "--runs", type=int, help="rows of the design (default: the study's; 20 an input, at least 100)"
    )
    parser.add_argument(
        "--method", choices=("sobol", "lhs", "random"), help="(default: the study's, or sobol)"
    )
    parser.add_argument("--seed", type=int, help="seed of the design (default: the study's, or 0)")
    parser.add_argument(
        "--skip", type=int, default=0, metavar="RUNS", help="leave out the first rows, already run"
    )
    add_output(parser)


def execute(arguments: Namespace) -> None:
    from varilens._checks import whole_number
    from varilens.runs.study.plan import labelled, read_design

    check_destinations([arguments.output], [arguments.inputs])
    path = arguments.inputs.absolute()
    with chdir(path.parent):
        inputs, plan = read_design(path)
    runs = whole_number(plan.runs if arguments.runs is None else arguments.runs, "--runs", 1)
    seed = whole_number(plan.seed if arguments.seed is None else arguments.seed, "--seed", 0)
    skip, method = whole_number(arguments.skip, "--skip", 0, runs - 1), arguments.method or plan.method
    if skip and method == "lhs":
        raise ValueError("--skip cannot go on from a Latin hypercube; draw a second one with another --seed")
    deliver(labelled(inputs, inputs.sample(runs, method, seed)[skip:]), arguments.output)
