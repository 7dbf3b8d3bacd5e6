"""Rows that repeat: replicates share their inputs, and duplicates their outputs too."""

import numpy as np
from numpy.typing import NDArray

from varilens._checks import FloatArray
from varilens.sensitivity.verdict import Finding, rows_text
from varilens.surrogates.chaos.basis import IntArray


def sites_of(X: FloatArray) -> IntArray:
    """Number the distinct rows. Where so few are possible that repeats come by chance, each is its own."""
    sites = _numbered(X)
    if sites.max() + 1 == len(X):
        return sites
    levels = [np.unique(column, return_counts=True)[1] / len(X) for column in X.T]
    by_chance = len(X) ** 2 * np.prod([shares @ shares for shares in levels])
    matches = np.sum(np.bincount(sites) ** 2) - len(X)
    few_levels = all(len(shares) <= max(0.1 * len(X), 4) for shares in levels)
    return (
        np.arange(len(X))
        if few_levels and matches < 3 * by_chance + 10 * min(by_chance, 1) ** 0.25
        else sites
    )


def _numbered(rows: FloatArray) -> IntArray:
    if rows.size and len(np.unique(rows[:, -1])) == len(rows):  # the usual case needs no sort by every column
        rows = rows[:, -1:]
    order = np.lexsort(rows.T) if rows.size else np.arange(len(rows))
    changes = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    return np.append(0, np.cumsum(changes))[np.argsort(order)]


def without_duplicates(
    sites: IntArray, Y: FloatArray, usable: NDArray[np.bool_], findings: list[Finding]
) -> NDArray[np.bool_]:
    rows = np.flatnonzero(usable)
    if sites[rows].max() + 1 == len(rows):
        return usable
    copies = _numbered(np.column_stack([sites[rows], np.where(np.isnan(Y[rows]), np.inf, Y[rows])]))
    first = np.zeros_like(usable)
    first[rows[np.unique(copies, return_index=True)[1]]] = True
    if (usable & ~first).any():
        findings.append(Finding(f"Left out {rows_text(usable & ~first)} as duplicates of earlier ones."))
    return first
