"""The cuts and points of a column in their exact order, whatever its kind."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import replace
from decimal import Decimal

from oocsd.columns.conditions import Value
from oocsd.columns.types import TIME_KINDS
from oocsd.encoding.ruler import DAY, nanoseconds
from oocsd.tree.schema import Column


def positions(column: Column, values: Iterable[Value]) -> list[Decimal]:
    """Numbers as they are, and times in nanoseconds."""
    return [Decimal(nanoseconds(one) if column.kind in TIME_KINDS else str(one)) for one in values]


def extent_positions(column: Column) -> list[Decimal]:
    assert column.extent is not None
    return [1000 * Decimal(end) if column.kind in TIME_KINDS else Decimal(str(end)) for end in column.extent]


def laid_out(
    column: Column, plain: Collection[Value], fine: Collection[Value], points: Collection[Value]
) -> Column:
    """With just these cuts, in any order, and these values alone in their fine bins. Of equal cuts the last stays."""
    by_position = dict(zip(positions(column, [*plain, *fine]), [*plain, *fine]))
    rising = sorted(by_position)
    cuts = [by_position[one] for one in rising]
    alone = {bisect_left(rising, one): value for one, value in zip(positions(column, points), points)}
    if column.is_daily and column.kind == "date":
        alone |= {n: cuts[n] for n in range(1, len(cuts)) if rising[n] - rising[n - 1] == 1000 * DAY}
    return replace(
        column.cut_at(cuts, {by_position[one] for one in positions(column, plain)}),
        points=tuple(sorted(alone.items())),
        specials=tuple(value for value in column.specials if value in alone.values()),
    )


def fine_bins_after(old: Column, new: Column) -> list[int]:
    """Where the rows of each old fine bin belong, up to the last that can have any.

    No new cut parts them, so the greatest value that they can have tells: their point, their cut or the extent.
    """
    (low, high), cuts, points = extent_positions(old), positions(old, old.all_cuts), dict(old.points)
    greatest = [*cuts[: bisect_left(cuts, high)], high]
    if old.is_daily and low.is_infinite():  # then that is all that the first bin holds
        greatest[0] = low
    known, rising = dict(zip(points, positions(old, points.values()))), positions(new, new.all_cuts)
    return [bisect_left(rising, known.get(number, one)) for number, one in enumerate(greatest)]
