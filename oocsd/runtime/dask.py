"""Running stateless tasks on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from oocsd.errors import DataError, UsageError

Outcome = TypeVar("Outcome")


class Workers:
    def __init__(self, client: Any) -> None:
        self._client = client

    @property
    def threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def map(
        self, function: Callable[..., Outcome], tasks: Sequence[tuple], stopped: Callable[[], bool] = bool
    ) -> Iterator[Outcome]:
        """Outcomes in the order of `tasks`, cut short once `stopped()`. Dask reruns a lost worker's tasks."""
        from distributed import KilledWorker

        futures = [self._client.submit(_Task(function, task), pure=False) for task in tasks]
        futures.reverse()
        try:
            while futures and not stopped():
                try:
                    outcome = futures[-1].result(timeout=0.25)
                except TimeoutError:
                    continue
                futures.pop()
                yield outcome
        except KilledWorker as error:
            raise DataError("Dask's workers keep dying on one task; give each more memory") from error
        finally:
            self._client.cancel(futures)


class _Task:
    """Keeps Dask from searching the arguments for graph keys."""

    def __init__(self, function: Callable[..., Any], arguments: tuple) -> None:
        self._function, self._arguments = function, arguments
        self.__name__ = function.__name__

    def __call__(self) -> Any:
        return self._function(*self._arguments)


@contextmanager
def connect(scheduler: str | None, client: Any) -> Iterator[Workers]:
    if client is not None:
        if scheduler is not None:
            raise UsageError("give either scheduler or client, not both")
        yield Workers(client)
        return
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask; install oocsd with its extra [dask]") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"no Dask scheduler answers at {scheduler}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError:
            raise DataError(f"the Dask scheduler at {scheduler} has no workers") from None
        yield Workers(client)
