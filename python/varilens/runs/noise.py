"""Notices when copies of a model's random generator give several runs the same numbers.

The generators are never seeded anew. A model may mean to repeat its numbers, or keep those of its first run,
and nothing tells that from noise before the runs are made.
"""

import os
import pickle
import random
from typing import Any

import numpy as np

from varilens.runs.identity import held_generators
from varilens.runs.outcome import Drawn, Reply

_GLOBAL = [np.random.random.__self__, random.random.__self__]  # type: ignore[attr-defined]
SHARED_NOISE = (
    "Several workers drew the same random numbers, each from its own copy of a generator. If the runs need "
    "independent noise, create the generator inside the model, without a seed or with one that is an input."
)


class Generators:
    """Those that a worker's model can draw from, until it has."""

    def __init__(self, model: Any) -> None:
        # The global ones belong to the process, whichever copy of the model draws from them.
        owners = dict.fromkeys(held_generators(model), random.SystemRandom().getrandbits(64))
        owners |= dict.fromkeys(_GLOBAL, os.getpid())
        self._unused = {each: (_state(each), owner) for each, owner in owners.items()}

    def marked(self, reply: Reply) -> Reply:
        """The reply, with the generators that have been drawn from for the first time."""
        used = [each for each, (start, _) in self._unused.items() if _state(each) != start]
        if not used or isinstance(reply, str):
            return reply
        drawn = Drawn(reply)
        drawn.starts = dict(map(self._unused.pop, used))
        return drawn


def _state(generator: Any) -> bytes:
    if isinstance(generator, random.Random):
        return pickle.dumps(random.Random.getstate(generator))  # a SystemRandom refuses to tell
    return pickle.dumps(getattr(generator, "bit_generator", generator).__getstate__())
