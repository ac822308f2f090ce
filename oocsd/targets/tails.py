"""`--quantile`: the rate of the rows beyond the table's own quantile.

A subgroup's quantile lies beyond the table's just where that rate is high. So the search counts two classes, and
the values are kept beside the leaves, for the quantile of each finding.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.columns.types import Kind
from oocsd.errors import DataError, UsageError
from oocsd.options.groups import TARGET_OPTIONS
from oocsd.options.query import Query
from oocsd.options.spec import flag
from oocsd.stats.sketch import exact_quantile
from oocsd.targets.classes import ClassTarget
from oocsd.targets.probe import Probe
from oocsd.targets.target import Input
from oocsd.targets.totals import Totals

_TESTS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True, kw_only=True)
class TailTarget(ClassTarget):
    """No store is built for one, since an append would move its quantile."""

    options: ClassVar[tuple[str | None, ...]] = (None, *TARGET_OPTIONS)
    reads: ClassVar[Input] = "amount"

    quantile: float
    value: float  # of the table, at that quantile
    tail: str  # how the rows in the tail compare with that

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        return probe.query.quantile is not None

    @classmethod
    def from_probe(cls, probe: Probe) -> Self:
        """If no row lies beyond the quantile, as with a timeout, the tail is the rows that reach it."""
        query = probe.query
        if other := "prediction" if query.predictions else probe.option != "count" and probe.option:
            raise UsageError(
                f"--quantile takes no {flag(other)}; a --target may be an expression, such as a / b"
            )
        assert query.quantile is not None
        lowest, highest = probe.sketch.lows[0], probe.sketch.highs[-1]
        if lowest == highest and not query.may_be_constant:
            raise DataError(f"the target {probe.name!r} is {lowest:.15g} in every row, so it has no tail")
        value = exact_quantile(probe.amounts, query.quantile, probe.sketch)
        is_low = query.direction == "low" if query.direction else query.quantile < 0.5
        return cls(
            name=probe.name,
            kind=probe.kind,
            option=probe.option,
            companion=probe.companion,
            classes=("false", "true"),
            quantile=query.quantile,
            value=value,
            tail="<" + "=" * bool(value == lowest) if is_low else ">" + "=" * bool(value == highest),
        )

    @property
    def kept_measures(self) -> dict[str, Kind]:
        return {self.name: self.kind}

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        values, *rows = columns
        return super().encode(_TESTS[self.tail](values, self.value).view(np.uint8), *rows)

    def summary(self, totals: Totals) -> dict[str, Any]:
        own = {"quantile": self.quantile, "value": self.value, "tail": self.tail, "unit": self.shown_unit}
        return super().summary(totals) | own

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        if query.positive not in (None, "true"):
            raise UsageError("--positive names a class, and --quantile has none; use --direction")
        query = replace(query, positive="true", direction=None).ranked_by("ps")
        if query.quality_class.target == "amounts":
            raise UsageError(
                "--quantile searches the rate of rows in the tail, which has the qualities of classes"
            )
        return query, []
