"""Fast stand-ins for a model, all with the interface of `Surrogate`."""

from varilens.surrogates.base import Surrogate as Surrogate
