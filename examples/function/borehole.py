"""The flow of water through a borehole between two aquifers, in cubic metres a year."""

import math


def flow(
    radius: float,
    reach: float,
    upper_transmissivity: float,
    lower_transmissivity: float,
    head: float,
    length: float,
    conductivity: float,
) -> dict[str, float]:
    logarithm = math.log(reach / radius)
    along_hole = 2 * length * upper_transmissivity / (logarithm * radius**2 * conductivity)
    resistance = logarithm * (1 + along_hole + upper_transmissivity / lower_transmissivity)
    return {"flow": 2 * math.pi * upper_transmissivity * head / resistance}
