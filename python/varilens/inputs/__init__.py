"""The uncertain inputs of a model: their names, distributions and groups."""

from varilens.inputs.collection import Inputs
from varilens.inputs.columns import column_names, find_name
from varilens.inputs.discrete import Categorical, Discrete
from varilens.inputs.marginal import Marginal, Normal, Uniform

__all__ = ["Categorical", "Discrete", "Inputs", "Marginal", "Normal", "Uniform", "column_names", "find_name"]
