from collections.abc import Callable

from varilens._checks import FloatArray

def predict(layers: list[FloatArray], X: FloatArray, threads: int, /) -> FloatArray: ...
def train(
    layers: list[FloatArray],
    X: FloatArray,
    Y: FloatArray,
    epochs: int,
    first_rate: float,
    rate_share: float,
    seed: int,
    progress: Callable[[int], object] | None,
    /,
) -> tuple[list[FloatArray], FloatArray]: ...
