from numpy.typing import ArrayLike

from varilens._checks import FloatArray

def basis_values(
    maps: FloatArray, offsets: ArrayLike, table: FloatArray, X: FloatArray, threads: int, /
) -> FloatArray: ...
def sum_terms(
    values: FloatArray, terms: ArrayLike, weights: FloatArray, slots: ArrayLike, rows: int, threads: int, /
) -> FloatArray: ...
def symmetric_sums(factors: FloatArray, weights: FloatArray, /) -> tuple[FloatArray, FloatArray]: ...
