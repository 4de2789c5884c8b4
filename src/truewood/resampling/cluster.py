"""The runner's jobs on a Dask cluster. Dask is imported only if one is in use."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import joblib

from truewood.errors import InputError, needing
from truewood.resampling.data import Data
from truewood.threads import allowing, is_in_dask_task, stretches

_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 5, 60
_CELLS_PER_BATCH, _FEWEST_BATCHES_PER_THREAD = 200_000, 8
"""Sending a job costs about as much as a fit on a few thousand cells."""
_ATTEMPTS = 3

_held: ContextVar[dict[int, tuple[Any, Any]] | None] = ContextVar("held", default=None)


def active_client() -> Any:
    """The client of `joblib.parallel_config(backend="dask")`, or None outside it.

    It is None in a worker too. A task that waited there for other tasks could hold the very thread
    that they need.
    """
    if is_in_dask_task():
        return None
    backend, _ = joblib.parallel.get_active_backend()
    return getattr(backend, "client", None)


def slots_of(client: Any) -> int:
    """How many jobs a cluster runs at once."""
    return max(1, sum(client.nthreads().values()))


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Run jobs on the cluster whose scheduler has this address."""
    with needing("dask"):
        import distributed
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}.") from None
    with client, joblib.parallel_config(backend="dask"):
        yield


class Parcel:
    """Keeps Dask from taking a tuple or a frame apart."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents


def _scattered(client: Any, contents: Any) -> Any:
    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    except TimeoutError:
        raise InputError("The Dask cluster has no workers.") from None
    return client.scatter(Parcel(contents), broadcast=True, hash=False)


@contextmanager
def sending_once() -> Iterator[None]:
    """Leave each table with the workers until the end of the block, in which none may change."""
    token = _held.set({} if _held.get() is None else _held.get())
    try:
        yield
    finally:
        _held.reset(token)


def _table_on(client: Any, X: Any) -> Any:
    held = {} if (kept := _held.get()) is None else kept
    if id(X) not in held or held[id(X)][1].status != "finished":
        held[id(X)] = X, _scattered(client, X)
    return held[id(X)][1]


def _run_batch(shared: Parcel, table: Parcel, batch: slice) -> list[Any]:
    function, jobs, data = shared.contents
    with allowing(1):
        return [function(data._replace(X=table.contents), job) for job in jobs[batch]]


def map_on(
    client: Any,
    function: Callable[[Data, Any], Any],
    jobs: Sequence[Any],
    data: Data,
    cells: int,
    done: Callable[[Any, Any], object],
) -> list[Any]:
    """As `side_by_side`. Dask reruns the jobs of a worker that dies; but what was sent from here
    has to be sent again, if every worker that held it has died."""
    from distributed import as_completed

    evenly = len(jobs) // (_FEWEST_BATCHES_PER_THREAD * slots_of(client))
    batches = stretches(len(jobs), min(_CELLS_PER_BATCH // max(1, cells), evenly))
    results: dict[int, Any] = {}
    for _ in range(_ATTEMPTS):
        sent = (
            _scattered(client, (function, jobs, data._replace(X=None))),
            _table_on(client, data.X),
        )
        futures = {
            client.submit(_run_batch, *sent, batch, pure=False, priority=-batch.start): batch
            for batch in batches
            if batch.start not in results
        }
        try:
            for future in as_completed(futures):
                for at, result in enumerate(future.result(), futures[future].start):
                    done(jobs[at], results.setdefault(at, result))
        except CancelledError:
            continue
        finally:
            client.cancel(list(futures))
        return [results[at] for at in range(len(jobs))]
    raise InputError("The Dask cluster keeps losing all of its workers. Do they have the memory?")
