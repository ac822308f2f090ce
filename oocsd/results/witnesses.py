"""A few rows' hashes, by which other data can be told from the data that a search saw."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Self

MOST_WITNESSES = 256  # enough to notice that one row in a hundred is shared

# Shared rows carry a winner's luck into a new test, in proportion to the correlation that they cause.
# At this much, a test at 5% rejects about 6% of rules that were found in noise.
_HARMLESS_CORRELATION = 0.02


@dataclass(frozen=True)
class Witnesses:
    columns: tuple[str, ...]  # those that were hashed; never the target
    hashes: tuple[int, ...]
    hasher: int  # the hash of a fixed row, which changes if DuckDB's hash function does
    repeat: bool  # equal rows were met, so other data may hold them by chance
    sources: tuple[int, ...] | None = None  # in a store: the number of the source that each was taken from

    def without(self, sources: Collection[int]) -> "Witnesses":
        kept = {one: source for one, source in zip(self.hashes, self.sources or ()) if source not in sources}
        return replace(self, hashes=tuple(kept), sources=tuple(kept.values()))

    def joined(self, other: "Witnesses | None") -> "Witnesses | None":
        """Witnesses for the rows of both."""
        if other is None or (other.columns, other.hasher) != (self.columns, self.hasher):
            return None
        both = {
            one: source for own in (other, self) for one, source in zip(own.hashes, own.sources or repeat(-1))
        }
        is_repeated = self.repeat or other.repeat or len(both) < len(self.hashes) + len(other.hashes)
        hashes = tuple(sorted(both)[:MOST_WITNESSES])
        return Witnesses(self.columns, hashes, self.hasher, is_repeated, tuple(both[one] for one in hashes))

    @classmethod
    def from_dict(cls, saved: dict[str, Any] | None) -> Self | None:
        if saved is None:
            return None
        columns, hashes = tuple(map(str, saved["columns"])), tuple(map(int, saved["hashes"]))
        sources = None if saved.get("sources") is None else tuple(map(int, saved["sources"]))
        return cls(columns, hashes, int(saved["hasher"]), bool(saved["repeat"]), sources)


def is_fresh(share_found: float, earlier_rows: int, rows: int) -> bool:
    """Whether data that holds this share of the witnesses is as good as unseen."""
    return share_found * math.sqrt(earlier_rows / rows) <= _HARMLESS_CORRELATION


def target_fingerprint(population: Mapping[str, Any]) -> list[float]:
    """The rows, and their classes' totals or their mean. These outlast changes to other columns, as hashes do not."""
    totals = population.get("totals") or {}
    at_quantile = [population["value"]] if population.get("quantile") else []  # a tail's share tells nothing
    return [population["rows"], *(sorted(totals.values()) or [population.get("mean", 0)]), *at_quantile]


def is_same_target(first: Sequence[float], second: Sequence[float]) -> bool:
    """A mean may have moved a little, by the rounding of its cells."""
    return (
        len(first) == len(second)
        and first[0] == second[0]
        and all(
            math.isclose(one, other, rel_tol=1e-4 if len(first) == 2 else 0)
            for one, other in zip(first, second)
        )
    )
