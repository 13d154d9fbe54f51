"""One thread budget for torch, numba, BLAS and worker processes."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any


def count(threads: int | None) -> int:
    """The threads to use: as asked, or for None and -1 this process's share of the cores."""
    if threads is not None and threads >= 1:
        return threads
    from loky import cpu_count  # unlike Python's, it knows a container's share

    sharing = int(os.environ["LOCAL_WORLD_SIZE"]) if launched_by_torchrun() else 1
    return max(1, cpu_count() // sharing)


def launched_by_torchrun() -> bool:
    """Whether this is one of several processes that train together."""
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1


def workers(threads: int | None) -> int:
    """The worker processes for a job that they do alone; one would be no quicker than none."""
    return budget if (budget := count(threads)) > 1 else 0


@contextmanager
def limit(threads: int | None) -> Iterator[int]:
    """Hold numba, BLAS and, if it is already imported, torch to the budget."""
    import numba

    from graphseer import spinning

    budget = count(threads)
    with ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.callback(numba.set_num_threads, numba.get_num_threads())
        restore.enter_context(_blas(len(sys.modules)).limit(limits=budget))
        numba.set_num_threads(min(budget, numba.config.NUMBA_NUM_THREADS))
        if torch:
            torch.set_num_threads(budget)
        if budget > 1:
            restore.enter_context(spinning.only_when_alone())
        yield budget


@lru_cache(1)
def _blas(n_modules: int) -> Any:
    """Finding the libraries takes longer than predicting a molecule. Only an import adds one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
