"""Progress bars for long work, on a terminal only."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_QUIET_SECONDS = 0.7

Advance = Callable[[float], None]


@contextmanager
def progress(label: str, total: float) -> Iterator[Advance]:
    """Yields a function to call with each amount done. Quick work never draws a bar."""
    started, done, lock = time.monotonic(), 0.0, threading.Lock()
    bar: Any = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        with lock:
            done += amount
            if bar is None and time.monotonic() - started > _QUIET_SECONDS and sys.stderr.isatty():
                bar = stack.enter_context(_new_bar(label, total))
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance


def _new_bar(label: str, total: float) -> Any:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    bar.add_task(label, total=total)
    return bar
