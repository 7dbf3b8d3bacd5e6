from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray

def activate(
    origin: FloatArray,
    scale: FloatArray,
    weights: FloatArray,
    biases: FloatArray,
    X: FloatArray,
    threads: int,
    /,
) -> FloatArray: ...
def gram(
    origin: FloatArray,
    scale: FloatArray,
    weights: FloatArray,
    biases: FloatArray,
    X: FloatArray,
    Y: FloatArray,
    threads: int,
    /,
) -> FloatArray: ...
def predict(
    origin: FloatArray,
    scale: FloatArray,
    weights: FloatArray,
    biases: FloatArray,
    output_weights: FloatArray,
    intercepts: FloatArray,
    X: FloatArray,
    threads: int,
    /,
) -> FloatArray: ...
def ridge_path(
    diagonal: FloatArray, off_diagonal: FloatArray, z: FloatArray, alphas: FloatArray, /
) -> FloatArray: ...
def factorise(
    weights: FloatArray, biases: FloatArray, rules: Sequence[tuple[FloatArray, FloatArray]], /
) -> tuple[FloatArray, FloatArray, FloatArray]: ...
def total_variances(
    factors: FloatArray, ends: NDArray[np.int64], coefficients: FloatArray, extended: bool, threads: int, /
) -> FloatArray: ...
