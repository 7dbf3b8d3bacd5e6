"""Running a model on a design: in parallel, past failures, and without losing a finished run."""

from typing import TYPE_CHECKING

from varilens._lazy import exporter

if TYPE_CHECKING:
    from varilens.runs.program import Program as Program
    from varilens.runs.running import run as run
    from varilens.runs.server import UMBridge as UMBridge

_HOMES = {"Program": "program", "UMBridge": "server", "run": "running"}

__all__ = list(_HOMES)
__getattr__ = exporter(__name__, _HOMES)
