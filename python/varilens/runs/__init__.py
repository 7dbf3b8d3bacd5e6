"""Running a model on a design: in parallel, past failures, and without losing a finished run."""

from varilens.runs.program import Program
from varilens.runs.running import run
from varilens.runs.server import UMBridge

__all__ = ["Program", "UMBridge", "run"]
