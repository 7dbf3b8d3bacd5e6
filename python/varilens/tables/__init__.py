"""Tables of runs in files."""

from varilens.tables.reading import read_table
from varilens.tables.writing import write_table

__all__ = ["read_table", "write_table"]
