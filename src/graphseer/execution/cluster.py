"""Jobs on a Dask cluster.

Each task hands its batch to a child process of the Dask worker, exactly as a local run does, so a
molecule never takes a Dask worker down. Dask itself runs again what a lost worker held. Rows and
results travel through Dask: the workers read no input and write no output.
"""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

import cloudpickle

from graphseer import __version__
from graphseer.chem.columns import installed_rdkit
from graphseer.errors import InputError
from graphseer.execution.jobs import Job, insist
from graphseer.execution.processes import Crew
from graphseer.execution.streams import in_order

_ROWS_AHEAD = 200_000  # that the others go on while one worker has a slow molecule
_RECOUNT_SECONDS = 5  # workers come and go, as under Slurm


def map_on_cluster(
    address: str, job: Job | None, batches: Iterable[Any], then: Callable[[Any], Any] | None
) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError, FutureCancelledError
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'graphseer[cluster]'") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}).") from None

    @lru_cache(1)
    def ahead(period: float) -> int:
        return max(2 * sum(client.nthreads().values()) + 2, _ROWS_AHEAD // job.rows if job else 0)

    # As bytes, because Dask would search every row for futures.
    tasks = (cloudpickle.dumps((job, batch, then)) for batch in batches)
    futures = (client.submit(run_task, _versions(), task, pure=False) for task in tasks)
    with client:
        try:
            results = in_order(futures, lambda: ahead(time.monotonic() // _RECOUNT_SECONDS))
            yield from map(pickle.loads, results)
        except (KilledWorker, FutureCancelledError, ClosedClientError, OSError) as error:
            unreadable = isinstance(error, OSError) and not isinstance(error, CommClosedError)
            if unreadable and client.status == "running":  # a file, not the connection
                raise
            raise InputError(
                f"The cluster at {address} was lost, or keeps losing workers "
                f"({type(error).__name__}). Run the same command again to resume."
            ) from None


def run_task(versions: str, task: bytes) -> bytes:
    if versions != _versions():
        raise InputError(f"A Dask worker has {_versions()}, but this machine has {versions}.")
    job, result, then = pickle.loads(task)
    crew = Crew()
    if job:
        result = job.run(crew, result)
    return cloudpickle.dumps(insist(crew, then, result) if then else result)


@cache
def _versions() -> str:
    """Features may differ between releases, and a result must not depend on who computed it."""
    rdkit = installed_rdkit()
    return f"graphseer {__version__} and " + (f"RDKit {rdkit}" if rdkit else "no RDKit")
