"""An eigenvalue problem that knows its mesh and its inputs."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varilens._checks import FloatArray, real_array
from varilens._files import FilePath, as_path
from varilens.eigen import Eigenproblem
from varilens.fem import Mesh
from varilens.fem.selection import Numbers
from varilens.inputs import Inputs


class MeshProblem(Eigenproblem):
    """The :class:`Eigenproblem` that ``diffusion``, ``elasticity`` and ``checkerboard`` return.

    Attributes
    ----------
    mesh : Mesh
    free : (nodes, components) boolean array
        The unknowns that are not fixed. Eigenvectors list them node by node.
    """

    def __init__(
        self,
        K: Any,
        M: Any,
        names: Sequence[str],
        mesh: Mesh,
        numbering: Numbers,
        inputs: Inputs | None,
        never_negative: Collection[str] = (),
    ) -> None:
        super().__init__(K, M, names=names)
        self.mesh = mesh
        self.free = numbering >= 0
        self._inputs = inputs
        self._never_negative = np.array([name in never_negative for name in names], dtype=bool)

    @property
    def inputs(self) -> Inputs:
        """The inputs' distributions, in the order of the columns of X."""
        if self._inputs is None or len(self._inputs) < len(self.names):
            missing = [name for name in self.names if name not in (self._inputs or ())]
            raise ValueError(
                f"{missing} have no distributions: give them in the model's inputs argument"
                if missing
                else "the model has no inputs: give a property a distribution, such as (low, high)"
            )
        return self._inputs

    def on_nodes(self, vectors: ArrayLike) -> FloatArray:
        """Spread eigenvectors of shape (..., unknowns, k) over the mesh, with zeros where it is fixed.

        The result's shape is (..., nodes, k) for diffusion and (..., nodes, dimension, k) for elasticity.
        """
        vectors = real_array(vectors, "vectors")
        if vectors.ndim < 2 or vectors.shape[-2] != self.free.sum():
            raise ValueError(f"vectors must have shape (..., {self.free.sum()}, k), not {vectors.shape}")
        free = self.free[:, 0] if self.free.shape[1] == 1 else self.free
        spread = np.zeros((*vectors.shape[:-2], *free.shape, vectors.shape[-1]))
        spread[..., free, :] = vectors
        return spread

    def write_modes(
        self, path: FilePath, x: Any = None, k: int = 6, *, threads: int | None = None
    ) -> FloatArray:
        """Write the first ``k`` mode shapes to a VTU file for ParaView, and return their eigenvalues.

        ``x`` is one sample: a row of values or a mapping from names to values. By default, each input is
        at its median. The shapes are mass-normalised, and named mode_1, mode_2, ...
        """
        import meshio

        if as_path(path, "path").suffix.lower() != ".vtu":
            raise ValueError(f"mode shapes are written as VTU, so the file's name must end in .vtu: {path}")
        if x is None and self.names:
            x = self.inputs.from_unit(np.full((1, len(self.names)), 0.5))
        values, vectors = self.modes(self._sample(x, "x"), k=k, threads=threads)
        shapes = np.moveaxis(self.on_nodes(vectors[0]), -1, 0)

        def in_space(array: FloatArray) -> FloatArray:
            """VTK takes only three components for a point or a vector."""
            return np.pad(array, [(0, 0), (0, 3 - array.shape[1])]) if array.ndim == 2 else array

        grid = meshio.Mesh(
            in_space(self.mesh.points),
            {"triangle" if self.mesh.dimension == 2 else "tetra": self.mesh.cells},
            point_data={f"mode_{number}": in_space(shape) for number, shape in enumerate(shapes, 1)},
        )
        meshio.vtu.write(path, grid)
        return values[0]

    def _check_terms(self) -> None:
        """Assembled terms are symmetric, so the solver's analysis of them can wait for the first solve."""

    def _check_lows(self, lows: FloatArray) -> None:
        for name, low, never_negative in zip(self.names, lows, self._never_negative, strict=True):
            if never_negative and low < 0:
                raise ValueError(f"input {name!r} must not be negative, but its range reaches {low:g}")

    def _samples(self, X: Any) -> FloatArray:
        """A negative modulus would still give eigenvalues, though of no physical body."""
        samples = super()._samples(X)
        if len(negative := np.argwhere((samples < 0) & self._never_negative)):
            row, column = negative[0]
            raise ValueError(
                f"input {self.names[column]!r} must not be negative, "
                f"but it is {samples[row, column]:g} in row {row}"
            )
        return samples
