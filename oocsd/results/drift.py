"""What `diff` reports without a target, as plain frozen data."""

from dataclasses import dataclass, field
from typing import Literal

from oocsd.columns.conditions import Condition
from oocsd.columns.types import ColumnType
from oocsd.results.findings import Ending, FollowUp, Listed, Maskable, SearchReport

DriftKind = Literal["shift", "new", "vanished", "missing"]


@dataclass(frozen=True, kw_only=True)
class SideShare:
    """Some rows of one side."""

    rows: int
    share: float  # of that side's rows


@dataclass(frozen=True, kw_only=True)
class BothShares:
    description: str
    before: SideShare
    after: SideShare


@dataclass(frozen=True, kw_only=True)
class Shift(BothShares, Maskable):
    """A finding of drift. Its figures are those of all the rows that match it."""

    sql: str
    conditions: tuple[Condition, ...]
    kind: DriftKind
    size: int
    change: float  # of its share
    p_value: float
    group: BothShares | None = None  # for missing cells: the segment that they are in, if it is not all rows
    medians: tuple[str, str] | None = None  # for a shift of one ordered column, to the nearest cut
    bands: dict[str, list[BothShares]]  # along each of its columns
    _follow_up: FollowUp | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class DriftSide:
    name: str
    rows: int
    where: str | None = None  # None for a side that is a source of its own


@dataclass(frozen=True, kw_only=True)
class Drift(Listed):
    before: DriftSide
    after: DriftSide
    alpha: float
    subgroups: list[Shift]
    columns: dict[str, ColumnType]
    compared: list[str]  # the columns that findings could use
    passed_over: list[str]  # dates, counters and keys
    ending: Ending
    search: SearchReport
