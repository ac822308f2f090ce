"""Running stateless tasks on a Dask cluster."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from oocsd.errors import DataError, UsageError, needing

Outcome = TypeVar("Outcome")


_PATIENCE_SECONDS = 30.0  # an adaptive cluster starts its workers only once there are tasks


class Workers:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._threads()  # a closed cluster is refused before any reading

    @property
    def threads(self) -> int:
        return max(1, self._threads())

    def map(
        self, function: Callable[..., Outcome], tasks: Sequence[tuple], stopped: Callable[[], bool] = bool
    ) -> Iterator[Outcome]:
        """Outcomes in the order of `tasks`, cut short once `stopped()`. Dask reruns a lost worker's tasks."""
        from distributed import KilledWorker

        with self._while_open():  # `partial` keeps Dask from searching the arguments for graph keys
            futures = [self._client.submit(partial(function, *task), pure=False) for task in tasks]
        futures.reverse()
        idle_since = None
        try:
            while futures and not stopped():
                try:
                    with self._while_open():
                        outcome = futures[-1].result(timeout=0.25)
                except TimeoutError:
                    idle_since = None if self._threads() else _wait_for_workers(idle_since)
                    continue
                futures.pop()
                yield outcome
        except KilledWorker as error:
            raise DataError("Dask's workers keep dying on one task; give each more memory") from error
        finally:
            if self._client.status == "running":
                with suppress(OSError):
                    self._client.cancel(futures)

    def _threads(self) -> int:
        with self._while_open():
            return sum(self._client.nthreads().values())

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        from distributed.comm import CommClosedError

        closed = DataError("the Dask cluster is closed, or its scheduler no longer answers")
        if self._client.status != "running":
            raise closed
        try:
            yield
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or self._client.status != "running":
                raise closed from error
            raise


def _wait_for_workers(since: float | None) -> float:
    """Returns when the wait began."""
    if since is None:
        logging.getLogger("oocsd").warning("The Dask cluster has no workers. Waiting for one.")
        return time.monotonic()
    if time.monotonic() - since > _PATIENCE_SECONDS:
        raise DataError(f"the Dask cluster has had no workers for {_PATIENCE_SECONDS:g} s; start some")
    return since


@contextmanager
def connect(scheduler: str | None, client: Any) -> Iterator[Workers]:
    if client is not None:
        if scheduler is not None:
            raise UsageError("give either scheduler or client, not both")
        yield Workers(client)
        return
    with needing("dask", "--scheduler"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"no Dask scheduler answers at {scheduler}") from error
    with client:
        yield Workers(client)
