from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray

_Numbers: TypeAlias = NDArray[np.int32]
_SparseRows: TypeAlias = tuple[FloatArray, _Numbers, _Numbers]

def measure(points: FloatArray, cells: _Numbers, threads: int, /) -> tuple[FloatArray, NDArray[np.bool_]]: ...

class Assembler:
    def __init__(self, points: FloatArray, cells: _Numbers, threads: int, /) -> None: ...
    def stiffness(self, coefficient: FloatArray, threads: int, /) -> _SparseRows: ...
    def mass(self, cell_masses: FloatArray, vector: bool, threads: int, /) -> _SparseRows: ...
    def elasticity(self, lame_lambda: FloatArray, mu: FloatArray, threads: int, /) -> _SparseRows: ...
