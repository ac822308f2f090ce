"""What is known of the target over a whole forest. Totals add up, as all counts do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Self

from oocsd.stats.distribution import added_buckets


@dataclass(frozen=True)
class Totals:
    rows: int = 0
    sums: tuple[int, ...] = ()  # the target says what they are; missing ones at the end are 0
    lowest: float | None = None
    highest: float | None = None
    buckets: dict[int, int] = field(default_factory=dict)  # as from `bucket_counts`

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        buckets = {int(bucket): count for bucket, count in saved["buckets"].items()}
        return cls(saved["rows"], tuple(saved["sums"]), saved["lowest"], saved["highest"], buckets)

    @classmethod
    def of(cls, parts: Sequence["Totals"]) -> Self:
        ends = [end for one in parts for end in (one.lowest, one.highest) if end is not None]
        return cls(
            sum(one.rows for one in parts),
            tuple(map(sum, zip_longest(*(one.sums for one in parts), fillvalue=0))),
            min(ends, default=None),
            max(ends, default=None),
            added_buckets(one.buckets for one in parts) if any(one.buckets for one in parts) else {},
        )

    def __add__(self, other: "Totals") -> "Totals":
        return Totals.of([self, other])
