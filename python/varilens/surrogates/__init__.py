"""Fast stand-ins for a model, all with the interface of `Surrogate`."""

from varilens.surrogates.base import Surrogate as Surrogate
from varilens.surrogates.chaos import BayesianChaos as BayesianChaos
from varilens.surrogates.elm import ELM as ELM
from varilens.surrogates.network import ReLUNetwork as ReLUNetwork
from varilens.surrogates.smolyak import Smolyak as Smolyak
from varilens.surrogates.spectrum import SpectrumSurrogate as SpectrumSurrogate
from varilens.surrogates.storage import load as load
