"""Looking through a column of numbers or times to decide its cuts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from oocsd.columns.conditions import label_literal
from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS, can_share_column
from oocsd.encoding.bins import bin_sql
from oocsd.encoding.cuts import choose_cuts
from oocsd.encoding.days import in_microseconds, with_days
from oocsd.encoding.fine_cuts import FREQUENT, with_fine_cuts
from oocsd.encoding.later_cuts import thinned, with_later_cuts
from oocsd.encoding.plans import ColumnPlan
from oocsd.encoding.ruler import Ruler
from oocsd.encoding.tallies import tallied_numbers
from oocsd.readers.database import Database
from oocsd.readers.view import View
from oocsd.sql import identifier
from oocsd.stats.sketch import Sketch, sketch_values
from oocsd.tree.schema import Column

SKETCH_ROWS = 1 << 18  # in a batch, which must dwarf the sketch that it is merged into

_OUTGROWN = 0.1  # where cuts cannot change: the share of new rows that may lie outside them, as one bin holds


def ruler_for(view: View, column: Column) -> Ruler | None:
    """None for appended data in which it is blank."""
    field = view.table.fields[column.name]
    return Ruler(field.kind or column.kind, field.type) if can_share_column(column.kind, field.kind) else None


def read_numbers(
    database: Database, view: View, rulers: Mapping[str, Ruler], test: str = "true"
) -> Iterator[list[np.ndarray]]:
    """Batches of the columns, and then in a grouped table of the rows that each stands for.

    They come in one scan, since each query pays for every file and for every column of their footers.
    """
    cells = [ruler.sql(identifier(name)) for name, ruler in rulers.items()]
    cells += [view.companion_sql] * view.is_grouped
    query = f"SELECT {', '.join(cells)} {view.rows(rulers, with_nan=rulers)} AND ({test})"
    return database.stream(query, max(1, min(SKETCH_ROWS, view.table.rows)))


def _sketch(database: Database, view: View, name: str, ruler: Ruler, test: str = "true") -> Sketch:
    def rows(view: View) -> str:
        return f"{view.rows([name], with_nan=[name])} AND ({test})"

    tallied = tallied_numbers(database, view, ruler.sql(identifier(name)), rows)
    return sketch_values(tallied or read_numbers(database, view, {name: ruler}, test))


def with_cuts(database: Database, view: View, plan: ColumnPlan, sketch: Sketch | None) -> Column:
    """The column may have cuts from earlier data. Unless it is tuned, those must stay, with their codes."""
    column, name = plan.column, plan.column.name
    if not (ruler := ruler_for(view, column)):
        return column
    sketch = sketch or _sketch(database, view, name, ruler)
    finite = sketch.take(np.isfinite(sketch.lows))
    if not len(sketch.counts) or (column.span is None and not len(finite.counts)):
        return replace(column, cuts=column.cuts or ())
    if column.span is None:
        column = _with_first_cuts(database, view, plan, ruler, sketch)
        column = replace(
            column, span=(float(finite.lows[0]), float(finite.highs[-1])), extent=_extent(sketch, ruler)
        )
        return with_days(column, finite, ruler) if column.kind in DATE_KINDS and plan.is_tuned else column
    if not plan.is_tuned:
        outside = finite.counts[(finite.highs < column.span[0]) | (finite.lows > column.span[1])].sum()
        column = replace(column, is_outgrown=True) if outside > _OUTGROWN * finite.counts.sum() else column
    elif len(finite.counts):
        column = with_later_cuts(column, finite, ruler, plan.bins, plan.stored_rows)
    if column.extent:
        ends = (*column.extent, *_extent(sketch, ruler))
        column = replace(column, extent=(min(ends), max(ends)))
    column = thinned(column, plan.bins) if plan.is_tuned else column
    return _with_points_that_hold(database, view, column) if column.points and not column.is_daily else column


def _extent(sketch: Sketch, ruler: Ruler) -> tuple[float, float]:
    """Where a float cannot hold the very ends, it lies outside them."""
    sketch = in_microseconds(sketch, ruler) if ruler.kind in DATE_KINDS else sketch
    low, high = float(sketch.lows[0]), float(sketch.highs[-1])
    if ruler.kind == "decimal":
        low, high = float(f"{low:.15g}"), float(f"{high:.15g}")
    if ruler.kind in NUMBER_KINDS and ruler.blurs(10 * max(-low, high)):
        return low - 1e-14 * abs(low), high + 1e-14 * abs(high)
    return low, high


def _with_first_cuts(
    database: Database, view: View, plan: ColumnPlan, ruler: Ruler, sketch: Sketch
) -> Column:
    """The sketch holds floats, which cannot tell apart all values of the long exact types."""
    column, name, bins = plan.column, plan.column.name, plan.bins
    cell, finite = identifier(name), sketch.take(np.isfinite(sketch.lows))
    is_few = len(finite.counts) <= 2 * bins
    if is_few and ruler.kind in NUMBER_KINDS and ruler.blurs(max(-finite.lows[0], finite.highs[-1])):
        values = f"SELECT DISTINCT {cell} {view.rows([name])} AND {cell} IS NOT NULL"
        if len(found := database.run(f"{values} ORDER BY 1 LIMIT {2 * bins + 1}")) <= 2 * bins:
            return replace(column, cuts=tuple(ruler.value(Fraction(value)) for (value,) in found[:-1]))
    if ruler.blurs(finite.median) and (ruler.is_whole or is_few or not _spans_many_floats(finite)):
        ruler = replace(ruler, origin=int(finite.median) if ruler.is_whole else Decimal(repr(finite.median)))
        sketch = _sketch(database, view, name, ruler)
    cuts = choose_cuts(sketch.take(np.isfinite(sketch.lows)), bins, ruler)
    is_crowded = (sketch.lows < sketch.highs) & (sketch.counts >= FREQUENT * sketch.counts.sum())
    if plan.is_tuned and is_crowded.any():  # such a bucket may hide a frequent value
        crowded = zip(sketch.lows[is_crowded], sketch.highs[is_crowded])
        test = " OR ".join(
            f"{ruler.sql(cell)} BETWEEN '{low}'::DOUBLE AND '{high}'::DOUBLE" for low, high in crowded
        )
        sketch = sketch.take(~is_crowded).joined(_sketch(database, view, name, ruler, test))
    return with_fine_cuts(column, cuts, sketch, ruler, plan.is_tuned)


def _spans_many_floats(sketch: Sketch) -> bool:
    return sketch.quantile(0.9) - sketch.quantile(0.1) > 1e-12 * abs(sketch.median)


def _with_points_that_hold(database: Database, view: View, column: Column) -> Column:
    """A fine bin that gets a second value no longer stands for its first."""
    cell, kind = identifier(column.name), column.kind
    is_point = " OR ".join(f"{cell} = {label_literal(value, kind)}" for value in column.point_values)
    fine_bin = bin_sql(cell, column.all_cuts, 0, kind, "INTEGER")
    mixed = database.run(f"SELECT DISTINCT {fine_bin} {view.rows([column.name])} AND NOT ({is_point})")
    points = {number: value for number, value in column.points if (number,) not in mixed}
    specials = tuple(value for value in column.specials if value in points.values())
    return replace(column, points=tuple(points.items()), specials=specials)
