"""Targets whose leaves are single rows, each with two floats. Lanes are made from those when a question is asked."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oocsd.errors import UsageError
from oocsd.options.spec import flag
from oocsd.targets.target import Input, Target


@dataclass(frozen=True, kw_only=True)
class PairTarget(Target):
    is_merged: bool = False

    @property
    def inputs(self) -> tuple[Input, ...]:
        return ("amount", "companion")

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        bits = [column.astype(float).view(np.int64) for column in columns]
        yield 0, np.array([np.ones(len(columns[0]), np.int64), *bits])

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray]:
        raise UsageError(f"diff compares rates, means and ratios, and takes no {flag(self.option or '')}")


def pairs_in(stats: np.ndarray) -> np.ndarray:
    """`[first or second, leaf]`."""
    return stats[1:3].astype(np.int64, copy=False).view(float)
