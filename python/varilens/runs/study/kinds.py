"""The kinds of model that a study file can name."""

import importlib
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from typing import Any

from varilens.inputs import Inputs
from varilens.runs.identity import fingerprint
from varilens.runs.outcome import RunError, reason_for
from varilens.runs.program import Program
from varilens.runs.server import UMBridge
from varilens.runs.sources import Watch, file_digest
from varilens.runs.study.section import Section


@dataclass(frozen=True)
class Model:
    call: Any
    inputs: Inputs
    fingerprint: str
    vectorized: bool = False
    output_names: tuple[str, ...] = ()  # for a model that does not name them itself
    watch: Watch = field(default_factory=Watch)


@dataclass(frozen=True)
class Spectrum:
    """An eigenproblem as a vectorised model."""

    problem: Any
    modes: int
    quantity: str

    def __call__(self, X: Any, /) -> Any:
        solve = self.problem.frequencies if self.quantity == "frequency" else self.problem.eigenvalues
        try:
            return solve(X, k=self.modes)
        except ValueError as error:  # its row is that of the batch, not of the design
            raise RunError(str(error).removeprefix("at row 0 of X, ").removesuffix(" in row 0")) from None


def read_model(section: Section, inputs: Inputs | None, folder: Path) -> Model:
    """``folder`` takes the runs' own folders."""
    readers: dict[str, tuple[Callable[..., Model], list[str]]] = {
        "function": (_function, ["vectorized", "outputs", "files"]),
        "command": (
            partial(_program, folder=folder),
            ["outputs", "output_file", "templates", "files", "keep"],
        ),
        "umbridge": (_server, ["name", "config", "outputs"]),
        "mesh": (_mesh, list(section.entries)),  # its keys depend on the physics
        "stiffness": (_matrices, ["mass", "modes", "quantity"]),
    }
    named = [key for key in readers if key in section.entries]
    if len(named) != 1:
        found = " and ".join(named) or ", ".join(section.entries) or "nothing"
        raise ValueError(f"[model] needs exactly one of the keys {', '.join(readers)}; it has {found}")
    reader, keys = readers[named[0]]
    section.allow([*named, *keys, "timeout"])
    if inputs is None and named != ["mesh"]:
        raise ValueError("[inputs] is missing: give each input a line such as load = [1.0, 2.0]")
    return reader(section, inputs)


def _output_names(section: Section) -> tuple[str, ...]:
    names = section.texts("outputs")
    if len(set(names)) < len(names):
        raise ValueError(f"{section.key('outputs')} must list names that differ, not {names}")
    return tuple(names)


def _function(section: Section, inputs: Inputs) -> Model:
    place, _, name = section.get("function", str).rpartition(":")
    with section.blaming("function"):
        if not place or not name:
            raise ValueError("write it as 'file.py:function' or 'package.module:function'")
        module = _imported(place)
        try:
            function = reduce(getattr, name.split("."), module)
        except AttributeError:
            raise ValueError(f"{place} has no {name!r}") from None
        if not callable(function):
            raise ValueError(f"{name!r} is not a function")
    files = section.texts("files")
    with section.blaming("files"):
        digests = [file_digest(Path(file)) for file in files]
    vectorized = section.get("vectorized", bool, False)
    return Model(
        function, inputs, fingerprint(function, digests), vectorized, _output_names(section), Watch(files)
    )


def _imported(place: str) -> Any:
    file = Path(place).absolute() if place.endswith(".py") else None
    if file and not file.is_file():
        raise ValueError(f"there is no file {place!r}")
    sys.path.insert(0, str(file.parent if file else Path.cwd()))
    try:
        with redirect_stdout(sys.stderr):
            module = importlib.import_module(file.stem if file else place)
    except (Exception, SystemExit) as error:
        raise ValueError(f"importing {place} failed: {reason_for(error)}") from None
    if file and not file.samefile(getattr(module, "__file__", None) or "."):
        raise ValueError(f"Python has another module named {file.stem!r}; rename {place}")
    return module


def _program(section: Section, inputs: Inputs, folder: Path) -> Model:
    command, files = section.get("command", list), section.texts("files")
    output_file, templates = section.get("output_file", str), section.section("templates")
    for name in templates.entries:
        if isinstance(templates.entries[name], dict):
            raise ValueError(
                f'{templates.key(name)}: put a name with a dot in quotes, as in "input.txt" = ...'
            )
        templates.get(name, str)
    with section.blaming():
        program = Program(
            command,
            section.entries.get("outputs"),
            output_file=output_file,
            templates=templates.entries,
            files=files,
            folder=folder,
            keep=section.entries.get("keep", "all"),
        )
        program.require_inputs(inputs.names)
    return Model(program, inputs, fingerprint(program.identity()), watch=program.watch)


def _server(section: Section, inputs: Inputs) -> Model:
    given = section.get("umbridge", str), section.get("name", str), section.get("config", dict)
    _require_numbers(inputs)
    return Model(UMBridge(*given), inputs, fingerprint(given), output_names=_output_names(section))


def _mesh(section: Section, inputs: Inputs | None) -> Model:
    from varilens import Mesh, models

    if "physics" not in section.entries:
        raise ValueError(f"{section.key('physics')} is missing: it is 'elasticity' or 'diffusion'")
    physics = section.choice("physics", ["elasticity", "diffusion"])
    build = getattr(models, physics)
    parameters = inspect.signature(build).parameters
    properties = [name for name in parameters if name not in ("mesh", "inputs", "threads")]
    section.allow(["mesh", "physics", *properties, "scale", "tags", "modes", "quantity", "timeout"])
    for name in properties:
        if parameters[name].default is inspect.Parameter.empty and name not in section.entries:
            raise ValueError(f"{section.key(name)} is missing")
    path, scale, tags = section.get("mesh", str), section.positive("scale", 1.0), section.get("tags", str)
    with section.blaming("mesh"):
        mesh = Mesh.read(path, scale=scale, tags=tags)
    given = {name: section.entries[name] for name in properties if name in section.entries}
    with section.blaming():
        problem = build(mesh, inputs=inputs, **given)
        inputs = problem.inputs
    quantities = ["frequency", "eigenvalue"][:: 1 if physics == "elasticity" else -1]
    # The mesh as it was read, because its file may only point to others.
    arrays: list[Any] = [mesh.points, mesh.cells, *mesh.regions.values(), *mesh.boundaries.values()]
    groups = [list(map(str, each)) for each in (mesh.regions, mesh.boundaries)]
    source = [[array.astype("<f8").tobytes() for array in arrays], groups, physics, given]
    return _spectrum(section, problem, inputs, quantities, source)


def _matrices(section: Section, inputs: Inputs) -> Model:
    from varilens import Eigenproblem

    _require_numbers(inputs)
    terms: dict[str, Any] = {}
    digests = []
    for key in ("stiffness", "mass"):
        if isinstance(section.entries.get(key), dict):  # by input
            table = section.section(key)
            table.allow(["base", *inputs.names])
            paths = [table.get(name, str, "") for name in ("base", *inputs.names)]
        else:
            paths = section.texts(key)
        if len(paths) not in (0, 1, len(inputs) + 1):
            raise ValueError(
                f"{section.key(key)} lists {len(paths)} files; it needs the constant term and then one for "
                f"each of the {len(inputs)} inputs"
            )
        paths += [""] * (len(inputs) + 1 - len(paths))
        terms[key] = [path or None for path in paths] if any(paths) else None
        with section.blaming(key):
            digests.append([path and file_digest(Path(path)) for path in paths])
    for name, *used in zip(inputs.names, *(each[1:] for each in digests), strict=True):
        if not any(used):
            raise ValueError(
                f"input {name!r} has no matrix in {section.key('stiffness')} or {section.key('mass')}"
            )
    with section.blaming():
        problem = Eigenproblem(terms["stiffness"], terms["mass"], names=inputs.names)
    return _spectrum(section, problem, inputs, ["eigenvalue", "frequency"], digests)


def _spectrum(section: Section, problem: Any, inputs: Inputs, quantities: list[str], source: Any) -> Model:
    modes = section.count("modes", min(6, problem.size), high=problem.size)
    quantity = section.choice("quantity", quantities)
    names = tuple(f"{quantity}_{number + 1}" for number in range(modes))
    return Model(Spectrum(problem, modes, quantity), inputs, fingerprint(source, names), True, names)


def _require_numbers(inputs: Inputs) -> None:
    for name in inputs:
        if inputs[name].categories is not None:
            raise ValueError(f"inputs.{name} is a list of labels, but this kind of model takes only numbers")
