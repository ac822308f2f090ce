"""The hour, weekday and month of a timestamp, as columns whose values go round."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from oocsd.errors import UsageError
from oocsd.sql import quoted

CYCLES: dict[str, tuple] = {
    "hour": tuple(range(24)),
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": (
        *("January", "February", "March", "April", "May", "June"),
        *("July", "August", "September", "October", "November", "December"),
    ),
}
# The stretches that every search offers, each by its first value's place and its length. Drivers find all others too.
USUAL_ARCS = {
    "hour": ((0, 6), (6, 6), (12, 6), (18, 6), (0, 12), (6, 12), (12, 12), (18, 12)),
    "weekday": ((0, 5), (5, 2)),
    "month": ((2, 3), (5, 3), (8, 3), (11, 3)),
}
FUNCTIONS = {"hour": "hour", "weekday": "dayname", "month": "monthname"}


@dataclass(frozen=True)
class TimePart:
    cycle: str
    column: str
    kind: str  # of that column
    zone: str | None = None  # None for the time as it is written, or UTC

    def __post_init__(self) -> None:
        if (
            self.cycle not in CYCLES
            or not isinstance(self.column, str)
            or not isinstance(self.zone, str | None)
        ):
            raise ValueError(f"bad part of a time {self}")  # it becomes SQL, and may come from anyone

    @property
    def name(self) -> str:
        return f"{self.cycle}({self.column})"

    @property
    def clock(self) -> str:
        if self.zone:
            return f"in {self.zone}" + ", taking the times as UTC" * (self.kind == "timestamp")
        return "in UTC" if self.kind == "timestamptz" else "as the times are written"

    def sql(self, cell: str, is_shown: bool = True) -> str:
        """SQL that `is_shown` must hold in any session. oocsd's own is in UTC, which saves a slow conversion."""
        return f"{FUNCTIONS[self.cycle]}({local_time(cell, self.kind, self.zone, is_shown)})"


def local_time(cell: str, kind: str, zone: str | None, is_shown: bool = False) -> str:
    if kind == "timestamptz":
        cell = cell if is_shown else f"({cell})::TIMESTAMPTZ"
        is_plain = zone is None and not is_shown
        return (
            f"try(make_timestamp(epoch_us({cell})))"
            if is_plain
            else f"timezone({quoted(zone or 'UTC')}, {cell})"
        )
    if zone and kind != "date":
        return f"timezone({quoted(zone)}, timezone('UTC', ({cell})::TIMESTAMP))"
    return cell


def check_same_clock(of_rules: Iterable[TimePart], of_data: Iterable[TimePart]) -> None:
    """Three o'clock in one zone is another hour in the next."""
    others = {part.name.casefold(): part for part in of_data}
    for part in of_rules:
        other = others.get(part.name.casefold(), part)
        is_other_kind = {part.kind, other.kind} == {"timestamp", "timestamptz"}
        if part.zone != other.zone or (is_other_kind and not part.zone):
            raise UsageError(
                f"{part.name} was {part.clock}, but here it is {other.clock}; use the same --timezone and type for both"
            )


def arc(cycle: str, first: int, length: int) -> tuple:
    return (2 * CYCLES[cycle])[first : first + length]


def cycle_of(column: str) -> str | None:
    """If it is named as a part of a time."""
    match = re.fullmatch(rf"({'|'.join(CYCLES)})\(.*\)", column, re.DOTALL)
    return match[1] if match else None


def arc_in_words(column: str, values: Collection) -> str | None:
    """If the column is named as a part of a time, and these values follow each other in it."""
    if not (cycle := cycle_of(column)):
        return None
    arcs = (arc(cycle, first, len(values)) for first in range(len(CYCLES[cycle])))
    if not (own := next((one for one in arcs if set(one) == set(values)), None)):
        return None
    if cycle == "hour":
        return f"{own[0]:02}:00-{own[-1]:02}:59"
    return f"{own[0]}-{own[-1]}" if len(own) > 2 else f"{{{', '.join(own)}}}"
