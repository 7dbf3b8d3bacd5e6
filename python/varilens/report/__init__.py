"""A result as one HTML file to send to a colleague, and the figures that only it shows."""

from varilens.report.figures import distributions, mode_shapes
from varilens.report.page import write_report

__all__ = ["distributions", "mode_shapes", "write_report"]
