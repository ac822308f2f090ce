"""Progress of long work: a bar on a terminal, and elsewhere a line in the log now and then."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from oocsd.text import rough_duration

_QUIET_SECONDS = 0.7  # a bar for less would only flicker
_FORECAST_AFTER_SECONDS = 2.0  # earlier ones are mostly about starting up
_LONG_SECONDS = 120.0  # for less, taking the advice costs more than waiting
_LINE_SECONDS = 15.0  # between lines at first. Later they come at a third of the time so far

Advance = Callable[[float], None]


@contextmanager
def progress(label: str, total: float, advice: str = "") -> Iterator[Advance]:
    """Yields a function to call with each amount done. Quick work shows nothing.

    `advice` is given early on, with the forecast, if the work is set to take minutes.
    """
    with ExitStack() as stack:
        yield _Progress(label, total, advice, stack).advance


class _Progress:
    def __init__(self, label: str, total: float, advice: str, stack: ExitStack) -> None:
        self._label, self._total, self._advice, self._stack = label, total, advice, stack
        self._started, self._done, self._lock = time.monotonic(), 0.0, threading.Lock()
        self._is_terminal, self._next_line = sys.stderr is not None and sys.stderr.isatty(), _LINE_SECONDS
        self._bar: Any = None

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            seconds = time.monotonic() - self._started
            if seconds < _QUIET_SECONDS or self._done <= 1e-18:
                return
            left = max(0.0, seconds * (self._total / self._done - 1))
            if self._advice and seconds >= _FORECAST_AFTER_SECONDS and left >= _LONG_SECONDS:
                self._say(f"This may take {rough_duration(left)}. {self._advice}")
                self._advice = ""
            if self._is_terminal:
                self._draw(left)
            elif seconds >= self._next_line:
                self._say(f"{self._label}: {self._done / self._total:.0%} done, {rough_duration(left)} left")
                self._next_line = seconds + max(_LINE_SECONDS, seconds / 3)

    def _say(self, line: str) -> None:
        if self._bar:
            self._bar.console.print(line, markup=False, highlight=False)
        else:
            logging.getLogger("oocsd").info(line)

    def _draw(self, left: float) -> None:
        """The forecast is from all the work so far. rich's own is from the last seconds, and jumps."""
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            columns: tuple[Any, ...] = *Progress.get_default_columns()[:-1], "{task.fields[left]} left"
            self._bar = self._stack.enter_context(
                Progress(*columns, console=Console(stderr=True), transient=True)
            )
            self._bar.add_task(self._label, total=self._total, left=rough_duration(left))
        self._bar.update(self._bar.task_ids[0], completed=self._done, left=rough_duration(left))
