"""What `diff --over` reports, as plain frozen data."""

from dataclasses import dataclass, field
from typing import Literal

from oocsd.columns.conditions import Condition
from oocsd.columns.types import ColumnType
from oocsd.results.findings import Ending, FollowUp, Listed, Maskable


@dataclass(frozen=True, kw_only=True)
class Reported:
    """Enough of a finding to tell it again."""

    description: str
    conditions: tuple[Condition, ...]  # none for a change of all rows
    kind: Literal["level", "stopped", "started"]
    is_down: bool
    since: str  # its first period
    until: str | None  # its last, if it has passed


@dataclass(frozen=True, kw_only=True)
class Episode(Reported, Maskable):
    """A finding. Its levels are the rate, mean or ratio, or else the total or the rows in an average period.

    Its `mask` has the rows of its segment, at any time.
    """

    sql: str
    size: int  # its rows while it lasted
    periods: int
    value: float
    expected: float
    excess: float  # in an average period: the target's sum, or the rows, beyond what was expected
    p_value: float
    series: list[float | None]  # its level in each of the result's periods
    expected_series: list[float | None]
    _follow_up: FollowUp | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class History(Listed):
    over: str
    period: str | None  # "minute" to "month"; None where the periods are numbered
    step: int  # so many of those make a period
    periods: list[str]  # the start of each
    series: list[float | None]  # the level of all rows
    is_total: bool
    last: int | None
    alpha: float
    subgroups: list[Episode]
    known: list[Reported] | None  # from earlier results, for the next run
    passed_over: int  # findings that were among those
    ending: Ending
    columns: dict[str, ColumnType]
