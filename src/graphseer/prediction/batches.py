"""Choosing rows: batches by their number of atoms, and samples."""

import numpy as np

LOOKAHEAD = 48


def by_size(sizes: np.ndarray, rows: np.ndarray, budget: int) -> list[np.ndarray]:
    """Cut `rows`, nearly in order, into batches whose `sizes` add up to at most `budget`.

    A molecule larger than that is a batch of its own. Where it can, each batch ends with two of
    the next few molecules that fill it exactly: oneDNN compiles a kernel for every new number of
    rows, which takes longer than the product itself.
    """
    rows, batches, start = rows.copy(), [], 0
    while start < len(rows):
        totals = np.cumsum(sizes[rows[start : start + budget]])
        end = start + max(1, int(np.searchsorted(totals, budget, side="right")))
        if end - start > 3 and end < len(rows):
            # Leave room for about two ordinary molecules: from one and a half to two and a half.
            room = 1.5 * totals[-1] / len(totals)
            kept = int(np.searchsorted(totals, budget - room, side="right"))
            gap, nearby = budget - totals[kept - 1], rows[start + kept : end + LOOKAHEAD]
            fits = np.argwhere(np.triu(np.add.outer(sizes[nearby], sizes[nearby]) == gap, 1))
            if kept and len(fits):
                for place, choice in enumerate(fits[0]):
                    nearby[[place, choice]] = nearby[[choice, place]]
                end = start + kept + 2
        batches.append(rows[start:end])
        start = end
    return batches


def some_rows(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, in order. They are the same at every call."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
