"""Waiting for long work on another thread."""

from concurrent.futures import Future, wait
from typing import TypeVar

Outcome = TypeVar("Outcome")


def result_of(future: Future[Outcome]) -> Outcome:
    """A signal that lands on another thread does not wake this one, so one long wait could miss Ctrl-C."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()
