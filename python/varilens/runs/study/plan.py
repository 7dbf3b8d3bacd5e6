"""The part of a study file that needs no model: its inputs and its design."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from varilens._checks import FloatArray
from varilens.inputs import Discrete, Inputs
from varilens.runs.study.section import Section
from varilens.tables.columns import Columns

VERSION = 1
MAX_RUNS = 10_000_000


@dataclass(frozen=True)
class Plan:
    """How many runs to make, and where in the inputs' range."""

    runs: int
    method: str = "sobol"
    seed: int = 0
    interval_width: float | None = None  # grow until no interval is wider
    max_runs: int | None = None
    confidence: float = 0.95

    def extended(self, inputs: Inputs, X: FloatArray, runs: int) -> FloatArray:
        """X with rows added up to ``runs``. A Latin hypercube cannot go on, so it gains a second one."""
        if self.method == "lhs" and len(X):
            more = inputs.sample(runs - len(X), "lhs", np.random.default_rng([self.seed, len(X)]))
        else:
            more = inputs.sample(runs, self.method, self.seed)[len(X) :]
        return np.vstack([X, more])


def labelled(inputs: Inputs, X: FloatArray) -> Columns:
    """A design as models and people get it: with names and labels, and with counts as integers."""
    table: Columns = dict(zip(inputs.names, X.T, strict=True))
    for name, marginal in zip(inputs.names, inputs.marginals, strict=True):
        if marginal.categories is not None:
            table[name] = np.array(marginal.categories, object)[table[name].astype(int)]
        elif type(marginal) is Discrete:
            values = marginal.fine_rule()[0]
            if (values % 1 == 0).all() and np.abs(values).max() < 2**53:
                table[name] = table[name].astype(int)
    return table


def read_design(path: Path) -> tuple[Inputs, Plan]:
    """The inputs and the plan, from a study file or any file of inputs. The model need not be at hand."""
    try:
        if path.suffix.lower() == ".toml" and _parsed(path).keys() & {"model", "design"}:
            top = read_document(path)
            inputs, model = read_inputs(top), top.section("model")
            if inputs is None or "mesh" in model.entries:  # whose materials may declare inputs too
                from varilens.runs.study.kinds import read_model

                inputs = read_model(model, inputs, Path()).inputs
            return inputs, read_plan(top.section("design"), inputs)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
    inputs = Inputs.read(path)
    return inputs, read_plan(Section("design", {}), inputs)


def _parsed(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise ValueError("it is not UTF-8 text") from None


def read_document(path: Path) -> Section:
    top = Section("", _parsed(path))
    if (version := top.count("version", VERSION)) > VERSION:
        raise ValueError(
            f"version is {version}, which is newer than this release's {VERSION}: upgrade varilens"
        )
    top.allow(["version", "title", "inputs", "groups", "model", "design", "run"])
    return top


def read_inputs(top: Section) -> Inputs | None:
    declared = top.entries.get("inputs")
    if declared is None:
        if "groups" in top.entries:
            raise ValueError("[groups] needs its inputs to be declared in [inputs]")
        return None
    with top.blaming("inputs"):
        inputs = Inputs.read(declared) if isinstance(declared, str) else Inputs(declared)
    if groups := top.get("groups", dict):
        with top.blaming("groups"):
            inputs = Inputs(inputs.to_dict(), groups)
    return inputs


def read_plan(design: Section, inputs: Inputs) -> Plan:
    design.allow(["runs", "method", "seed", "interval_width", "max_runs", "confidence"])
    budget = design.count("max_runs", high=MAX_RUNS)
    return Plan(
        design.count("runs", min(max(20 * len(inputs), 100), budget or MAX_RUNS), high=MAX_RUNS),
        design.choice("method", ["sobol", "lhs", "random"]),
        design.count("seed", 0, low=0),
        design.positive("interval_width", below=1),
        budget,
        design.positive("confidence", 0.95, below=1),
    )
