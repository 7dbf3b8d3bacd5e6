"""Which inputs of an expensive model matter, and what can stand in for it.

Names are imported on first use, so that a program pays only for the parts that it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from varilens import fem as fem
    from varilens import models as models
    from varilens.eigen import Eigenproblem as Eigenproblem
    from varilens.fem import Mesh as Mesh
    from varilens.indices import SobolResult as SobolResult
    from varilens.inputs import Inputs as Inputs
    from varilens.runs import run as run
    from varilens.sensitivity import analyze as analyze
    from varilens.sensitivity import monte_carlo as monte_carlo
    from varilens.surrogates import ELM as ELM
    from varilens.surrogates import ReLUNetwork as ReLUNetwork
    from varilens.surrogates import Smolyak as Smolyak
    from varilens.surrogates import SpectrumSurrogate as SpectrumSurrogate
    from varilens.surrogates import load as load
    from varilens.tables import read_table as read_table

_HOMES = {
    "Eigenproblem": "eigen",
    "ELM": "surrogates",
    "Inputs": "inputs",
    "Mesh": "fem",
    "ReLUNetwork": "surrogates",
    "Smolyak": "surrogates",
    "SobolResult": "indices",
    "SpectrumSurrogate": "surrogates",
    "analyze": "sensitivity",
    "load": "surrogates",
    "monte_carlo": "sensitivity",
    "read_table": "tables",
    "run": "runs",
}
_SUBPACKAGES = ("fem", "models")

__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    value: Any
    if name in _HOMES:
        value = getattr(import_module(f"varilens.{_HOMES[name]}"), name)
    elif name in _SUBPACKAGES:
        value = import_module(f"varilens.{name}")
    elif name == "__version__":
        value = import_module("importlib.metadata").version("varilens")
    else:
        raise AttributeError(f"module 'varilens' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
