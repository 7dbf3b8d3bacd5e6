"""Options that several commands share."""

from argparse import ArgumentParser


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="seed of every random draw (default: 0)")


def add_threads(parser: ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, help="threads to use (default: all cores)")
