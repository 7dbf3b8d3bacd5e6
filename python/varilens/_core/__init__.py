"""The C++ kernels, at the highest instruction-set level that this processor runs.

Each topic is a submodule, described by the stub of the same name. ``VARILENS_SIMD`` caps the level.
"""

import os
import sys
from importlib import import_module

from varilens._core._cpu import levels as supported_levels

_LEVELS = ("baseline", "avx2", "avx512")


def _choose_level() -> str:
    cap = os.environ.get("VARILENS_SIMD", "").lower() or _LEVELS[-1]
    if cap not in _LEVELS:
        raise ValueError(f"VARILENS_SIMD is {cap!r}; it must be one of {', '.join(_LEVELS)}")
    return supported_levels[: _LEVELS.index(cap) + 1][-1]


level = _choose_level()

for _name, _topic in import_module(f"{__name__}._{level}").topics.items():
    sys.modules[f"{__name__}.{_name}"] = globals()[_name] = _topic
