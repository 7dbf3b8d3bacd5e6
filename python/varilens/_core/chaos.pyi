from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from varilens._checks import FloatArray

_Basis = tuple[FloatArray, ArrayLike, FloatArray]
_Given = Sequence[FloatArray | None]
_Expansion = tuple[ArrayLike, FloatArray, FloatArray, float, float]

def basis_values(basis: _Basis, X: FloatArray, given: _Given, threads: int, /) -> FloatArray: ...
def evaluate(
    basis: _Basis, X: FloatArray, given: _Given, expansions: Sequence[_Expansion], threads: int, /
) -> FloatArray: ...
def symmetric_sums(factors: FloatArray, weights: FloatArray, /) -> tuple[FloatArray, FloatArray]: ...

class Search:
    def __init__(self, owners: ArrayLike, degrees: ArrayLike, /) -> None: ...
    def improve(
        self,
        values: FloatArray,
        y: FloatArray,
        chosen: ArrayLike,
        rounds: int,
        threads: int,
        poll: Callable[[int], object] | None,
        /,
    ) -> None: ...
    def conclude(self, threads: int, /) -> None: ...
    def add(self, values: FloatArray, y: FloatArray, chosen: ArrayLike, threads: int, /) -> None: ...
    def solve(self, threads: int, /) -> None: ...
    def summary(self) -> tuple[NDArray[np.int64], FloatArray, FloatArray, float, float, float]: ...
    def residuals(
        self, values: FloatArray, y: FloatArray, chosen: ArrayLike, threads: int, /
    ) -> FloatArray: ...
    def deviations(self, normal: FloatArray, /) -> FloatArray: ...
