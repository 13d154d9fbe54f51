"""Running kernels that release the GIL on the threads that `threads.limit` allows."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, islice

import numba

from graphseer.execution.streams import Item, Result, in_order

SLICES_PER_THREAD = 2  # so that all end at about the same time


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in order, working only a few items ahead of the caller."""
    threads, items = numba.get_num_threads(), iter(items)
    first = list(islice(items, 2))
    items = chain(first, items)
    if threads <= 1 or len(first) <= 1:
        yield from map(function, items)
        return
    with _pool(threads) as pool:
        yield from in_order((pool.submit(function, item) for item in items), lambda: 2 * threads)


def for_slices(function: Callable[[slice], object], length: int, least: int) -> None:
    """Cover range(length) with slices of at least `least`, short enough for Ctrl-C to get in.

    A call may take only a millisecond, so the caller works too, and its helpers stay for the next.
    """
    threads = numba.get_num_threads() if length > least else 1
    share = -(-length // (SLICES_PER_THREAD * threads)) if threads > 1 else length
    step = max(least, min(share, 100 * least))
    starts = iter(range(0, length, step))

    def work() -> None:
        try:
            for start in starts:
                function(slice(start, start + step))
        finally:
            deque(starts, maxlen=0)  # after an error, the others stop too

    others = min(threads, -(-length // step)) - 1
    helpers = [_helpers(os.getpid()).submit(work) for _ in range(others)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return _pool(numba.config.NUMBA_NUM_THREADS)


def _pool(threads: int) -> ThreadPoolExecutor:
    """The budget is spent on these threads, so work inside them starts no more."""
    return ThreadPoolExecutor(threads, initializer=partial(numba.set_num_threads, 1))
