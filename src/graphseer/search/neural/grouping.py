"""Grouping graphs that are padded together."""

import numpy as np


def of_like_size(sizes: np.ndarray, cells: int) -> list[np.ndarray]:
    """Positions in groups that pad to at most `cells`, or to one member."""
    order, groups, start = np.argsort(sizes, kind="stable"), [], 0
    while start < len(order):
        some = sizes[order[start : start + cells]]
        padded = some * np.arange(1, len(some) + 1)
        end = start + max(1, int(np.searchsorted(padded, cells, "right")))
        groups.append(order[start:end])
        start = end
    return groups
