"""Targets whose leaves are single rows, each with two floats. Lanes are made from those when a question is asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from oocsd.errors import UsageError
from oocsd.options.groups import MAX_RATIO_CELL
from oocsd.options.spec import flag
from oocsd.targets.probe import Probe
from oocsd.targets.target import Target


@dataclass(frozen=True, kw_only=True)
class PairTarget(Target):
    is_merged: bool = False

    def extended(self, probe: Probe) -> Self:
        complaint = f"has values past the limit of {MAX_RATIO_CELL:g}"
        probe.refuse({complaint: lambda y, _: np.abs(y) > MAX_RATIO_CELL})
        return super().extended(probe)

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        bits = [column.astype(float).view(np.int64) for column in columns]
        yield 0, np.array([np.ones(len(columns[0]), np.int64), *bits])

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray]:
        raise UsageError(f"diff compares rates, means and ratios, and takes no {flag(self.option or '')}")


def pairs_in(stats: np.ndarray) -> np.ndarray:
    """`[first or second, leaf]`."""
    return stats[1:3].astype(np.int64, copy=False).view(float)
