"""A whole study from one file: the design, the runs and their analysis."""

from varilens.runs.study.conduct import Findings, conduct
from varilens.runs.study.file import Study, read_study

__all__ = ["Findings", "Study", "conduct", "read_study"]
