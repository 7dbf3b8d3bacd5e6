from collections.abc import Callable
from typing import Any

from varilens._checks import FloatArray

class Unsolvable(Exception):
    """Its ``args`` are the cause, the sample's row, and the number of finite eigenvalues."""

class Pencil:
    def __init__(
        self,
        size: int,
        stiffness: list[tuple[Any, ...]],
        mass: list[tuple[Any, ...]],
        dissect: Callable[[Any, Any], Any],
        /,
    ) -> None: ...
    @staticmethod
    def dense(size: int, stiffness: FloatArray, mass: FloatArray, /) -> Pencil: ...
    def sweep(
        self,
        samples: FloatArray,
        k: int,
        tolerance: float,
        with_vectors: bool,
        with_derivatives: bool,
        threads: int,
        progress: Callable[[int], object] | None,
        /,
    ) -> tuple[FloatArray, FloatArray, FloatArray]: ...
