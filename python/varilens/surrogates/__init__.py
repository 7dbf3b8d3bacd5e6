"""Fast stand-ins for a model, all with the interface of `Surrogate`."""

from typing import TYPE_CHECKING

from varilens._lazy import exporter

if TYPE_CHECKING:
    from varilens.surrogates.base import Surrogate as Surrogate
    from varilens.surrogates.chaos import BayesianChaos as BayesianChaos
    from varilens.surrogates.elm import ELM as ELM
    from varilens.surrogates.network import ReLUNetwork as ReLUNetwork
    from varilens.surrogates.smolyak import Smolyak as Smolyak
    from varilens.surrogates.spectrum import SpectrumSurrogate as SpectrumSurrogate
    from varilens.surrogates.storage import load as load

_HOMES = {
    "Surrogate": "base",
    "BayesianChaos": "chaos",
    "ELM": "elm",
    "ReLUNetwork": "network",
    "Smolyak": "smolyak",
    "SpectrumSurrogate": "spectrum",
    "load": "storage",
}

__all__ = list(_HOMES)
__getattr__ = exporter(__name__, _HOMES)
