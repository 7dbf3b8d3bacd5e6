"""Stands in for a simulator: it reads an input file and an argument, and writes a file of results."""

import sys
from pathlib import Path

YOUNG = {"steel": 210e9, "aluminium": 70e9}

deck = dict(line.split() for line in Path(sys.argv[1]).read_text().splitlines())
length, depth, load = float(deck["LENGTH"]), float(deck["DEPTH"]), float(sys.argv[2])
inertia = depth**4 / 12
deflection = load * length**3 / (3 * YOUNG[deck["MATERIAL"]] * inertia)
stress = load * length * depth / (2 * inertia)
Path("results.txt").write_text(f"deflection = {deflection}\nstress = {stress}\n")
