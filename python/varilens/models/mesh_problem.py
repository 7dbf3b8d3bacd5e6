"""An eigenvalue problem that knows its mesh and its inputs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from varilens.eigen import Eigenproblem
from varilens.fem import Mesh
from varilens.inputs import Inputs


class MeshProblem(Eigenproblem):
    def __init__(self, K: Any, M: Any, mesh: Mesh, distributions: Mapping[str, Any]) -> None:
        super().__init__(K, M, names=list(distributions))
        self.mesh = mesh
        self._distributions = dict(distributions)

    @cached_property
    def inputs(self) -> Inputs:
        """The inputs' distributions."""
        return Inputs(self._distributions)
