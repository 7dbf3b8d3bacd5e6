"""What inputs and outputs are called when nobody has named them."""

from collections.abc import Sequence


def numbered_inputs(count: int) -> list[str]:
    return [f"x{k + 1}" for k in range(count)]


def numbered_outputs(shape: Sequence[int]) -> list[str]:
    """``shape`` is that of one sample's outputs, so it is empty if Y is a vector."""
    return [f"y{j + 1}" for j in range(shape[0])] if shape else ["y"]
