"""Tables of runs in files.

Text is read in steps: `lines`, `header` and `layout` find the table, `parsing` splits it, and `tidying` names
and cleans its columns.
"""

from typing import TYPE_CHECKING

from varilens._lazy import exporter

if TYPE_CHECKING:
    from varilens.tables.reading import read_table as read_table
    from varilens.tables.writing import write_table as write_table

_HOMES = {"read_table": "reading", "write_table": "writing"}

__all__ = list(_HOMES)
__getattr__ = exporter(__name__, _HOMES)
