"""What one call may use: memory, threads, temporary files and perhaps a cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event

from oocsd.options.groups import Cluster, Resources
from oocsd.runtime.container import available_cores
from oocsd.runtime.dask import Workers, connect
from oocsd.runtime.files import scratch_folder
from oocsd.runtime.memory import Budget, make_budget

# Once another thread sets this event, the calls of this context raise `Cancelled` at their next pass.
CANCEL = ContextVar[Event | None]("cancel", default=None)


class Cancelled(Exception):
    """Nobody waits for the answer any more."""


@dataclass
class Runtime:
    budget: Budget
    threads: int
    workers: Workers | None
    cleanup: ExitStack
    on_disk: bool = False  # keep no trees in RAM
    cancel: Event | None = field(default_factory=CANCEL.get)

    @cached_property
    def scratch(self) -> Path:
        return self.cleanup.enter_context(scratch_folder())

    @property
    def room_for_trees(self) -> int:
        """Bytes of segments that may stay in RAM. Workers can only read those on disk."""
        return 0 if self.workers or self.on_disk else self.budget.resident_trees


@contextmanager
def open_runtime(resources: Resources, cluster: Cluster, libraries: tuple[str, ...]) -> Iterator[Runtime]:
    with ExitStack() as cleanup:
        workers = None
        if cluster.scheduler is not None or cluster.client is not None:
            workers = cleanup.enter_context(connect(cluster.scheduler, cluster.client))
        threads = resources.threads or available_cores()
        yield Runtime(make_budget(resources.memory, libraries), threads, workers, cleanup)
