"""Published studies, recomputed.

Each public module here is one study. Its ``reproduce(output, quick, seed, threads)`` prints the results
and writes its figures into the existing folder ``output``.
"""

import pkgutil


def studies() -> list[str]:
    """The names of the studies, found without importing them."""
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
