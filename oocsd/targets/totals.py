"""What is known of the target over a whole forest. Totals add up, as all counts do."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Self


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

    def __add__(self, other: "Totals") -> "Totals":
        ends = [end for end in (self.lowest, self.highest, other.lowest, other.highest) if end is not None]
        return Totals(
            self.rows + other.rows,
            tuple(a + b for a, b in zip_longest(self.sums, other.sums, fillvalue=0)),
            min(ends, default=None),
            max(ends, default=None),
            dict(Counter(self.buckets) + Counter(other.buckets)),
        )
