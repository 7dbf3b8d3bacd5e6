"""Time varilens beside its peers, and print a Markdown table."""

import argparse
import os
from importlib import import_module
from pathlib import Path

from harness import table_row

SUITES = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("[!_]*.py"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--only", default="", help="time just the rows whose name holds this text")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    # Set before NumPy loads, so that the peers get the same number of threads.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENTURNS_NUM_THREADS"):
        os.environ[variable] = str(arguments.threads)

    print("| Work | varilens | Peer | Peer's time | Ratio |\n|---|--:|---|--:|--:|")
    for suite in arguments.suites:
        for comparison in import_module(f"suites.{suite}").comparisons(arguments.threads):
            if arguments.only in comparison.work:
                print(table_row(comparison), flush=True)


if __name__ == "__main__":
    main()
