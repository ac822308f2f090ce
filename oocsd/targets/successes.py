"""`--out-of`: each row counts successes among its trials, and stands for one row of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.errors import DataError, UsageError
from oocsd.options.query import Query
from oocsd.qualities import find_quality
from oocsd.targets.classes import ClassTarget
from oocsd.targets.probe import Probe
from oocsd.targets.target import Input
from oocsd.targets.totals import Totals


@dataclass(frozen=True, kw_only=True)
class SuccessTarget(ClassTarget):
    options: ClassVar[tuple[str | None, ...]] = ("out_of",)
    reads: ClassVar[Input] = "amount"

    def extended(self, probe: Probe) -> Self:
        if probe.missing:
            raise DataError(
                f"{self.name!r} counts successes, but is missing in some rows; write 0 for none, as "
                "coalesce does in --target, or leave those rows out with --where"
            )
        probe.refuse(
            {
                "must be a whole number of successes": lambda successes, _: (
                    (successes < 0) | (successes % 1 != 0)
                ),
                f"has more successes than {self.companion!r} has trials": np.greater,
            }
        )
        return replace(self, classes=("false", "true"))

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        successes, trials = columns
        yield 0, np.array([trials - successes], np.int64)
        yield 1, np.array([successes], np.int64)

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        if query.quality and find_quality(query.quality).target == "amounts":
            raise UsageError(
                "--out-of gives a rate of successes, which has the qualities of classes; for a mean, use --per"
            )
        settled, notes = super().settle(replace(query, direction=None), totals)
        return replace(settled, direction="low" if query.direction == "low" else None), notes

    def positive(self, wanted: Any, totals: Totals) -> tuple[str, list[str]]:
        return super().positive("true" if wanted is None else wanted, totals)
