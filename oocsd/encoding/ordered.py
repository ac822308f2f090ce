"""Looking through a column of numbers or times to decide its cuts."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import repeat

import numpy as np

from oocsd.columns.conditions import label_literal
from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS, can_share_column
from oocsd.encoding.cuts import Ruler, bin_sql, choose_cuts
from oocsd.encoding.days import in_microseconds, with_days, with_later_days
from oocsd.encoding.fine_cuts import FREQUENT, with_fine_cuts
from oocsd.encoding.tails import with_tails
from oocsd.readers.database import BATCH_ROWS, Database
from oocsd.readers.view import View
from oocsd.sql import identifier
from oocsd.stats.sketch import MOST_BUCKETS, Sketch, Sketcher, sketch_values
from oocsd.tree.schema import Column

SKETCH_ROWS = 1 << 18

_OUTGROWN = 0.1  # the share of new rows that may lie outside the range that was cut


def sketch_column(database: Database, view: View, name: str, ruler: Ruler, test: str = "true") -> Sketch:
    """`test` may use the sketched number as {}."""
    number = _number_sql(name, ruler)
    cells = [number, view.companion_sql] if view.is_grouped else [number]
    return sketch_values(
        database.stream(
            f"SELECT {', '.join(cells)} {view.rows([name])} AND ({test.replace('{}', number)})", BATCH_ROWS
        )
    )


def sketch_columns(database: Database, view: View, columns: Sequence[Column]) -> dict[str, Sketch]:
    """In one scan, since each query pays for every file and for every column of their footers."""
    rulers = {one.name: ruler for one in columns if (ruler := _ruler(view, one))}
    cells = [_number_sql(*one) for one in rulers.items()] + [view.companion_sql] * view.is_grouped
    sketchers = [Sketcher() for _ in rulers]
    batches = (
        database.stream(f"SELECT {', '.join(cells)} {view.rows(rulers, with_nan=rulers)}", SKETCH_ROWS)
        if rulers
        else ()
    )
    with ThreadPoolExecutor(database.engine.threads) as pool:
        for batch in batches:
            each = pool.map if len(batch[0]) >= MOST_BUCKETS else map
            list(each(Sketcher.add, sketchers, batch, repeat(batch[-1] if view.is_grouped else None)))
    return {name: one.sketch for name, one in zip(rulers, sketchers)}


def _number_sql(name: str, ruler: Ruler) -> str:
    cell = identifier(name)
    number = ruler.sql(cell)
    if ruler.kind in DATE_KINDS and not ruler.type.endswith("TZ_NS"):
        number = f"if(NOT isfinite({cell}), if({cell} > '2000-01-01', 'inf', '-inf')::DOUBLE, {number})"
    return f"coalesce({number}, 'nan')"


def _ruler(view: View, column: Column) -> Ruler | None:
    """None for appended data in which it is blank."""
    field = view.table.fields[column.name]
    return Ruler(field.kind or column.kind, field.type) if can_share_column(column.kind, field.kind) else None


def with_cuts(
    database: Database,
    view: View,
    column: Column,
    bins: int,
    is_tuned: bool,
    stored_rows: int,
    sketch: Sketch | None,
) -> Column:
    """The column may have cuts from earlier data. Those that are not `tuned` must stay, with their codes."""
    if not (ruler := _ruler(view, column)):
        return column
    sketch = sketch or sketch_column(database, view, column.name, ruler)
    finite, is_date = sketch.take(np.isfinite(sketch.lows)), column.kind in DATE_KINDS
    if not len(sketch.counts) or (column.span is None and not len(finite.counts)):
        return replace(column, cuts=column.cuts or ())
    if column.span is None:
        column = replace(
            column, span=(float(finite.lows[0]), float(finite.highs[-1])), extent=_extent(sketch, ruler)
        )
        column = _with_first_cuts(database, view, column, ruler, sketch, bins, is_tuned)
        return with_days(column, finite, ruler) if is_date and is_tuned else column
    if is_date and is_tuned and len(finite.counts):
        column = with_later_days(column, finite, ruler, bins)
    elif is_tuned and (known := _with_all_values(column, sketch, bins, ruler)):
        column = replace(column, span=(float(known.lows[0]), float(known.highs[-1])))
        cuts = choose_cuts(known, bins, ruler)
        column = with_fine_cuts(replace(column, cuts=tuple(cuts), fine_cuts=()), cuts, known, ruler, is_tuned)
    else:
        if len(finite.counts) and is_tuned and column.all_cuts:
            column = with_tails(column, finite, ruler, bins, stored_rows)
        elif len(finite.counts):
            column = _after_append(column, finite, bins, ruler)
        column = _with_points_that_hold(database, view, column) if column.points else column
    ends = (*(column.extent or ()), *_extent(sketch, ruler))
    return replace(column, extent=(min(ends), max(ends)) if column.extent else None)


def _extent(sketch: Sketch, ruler: Ruler) -> tuple[float, float]:
    """Where a float cannot hold the very ends, it lies outside them."""
    sketch = in_microseconds(sketch, ruler) if ruler.kind in DATE_KINDS else sketch
    low, high = float(sketch.lows[0]), float(sketch.highs[-1])
    if ruler.kind == "decimal":
        low, high = float(f"{low:.15g}"), float(f"{high:.15g}")
    if ruler.kind in NUMBER_KINDS and ruler.blurs(10 * max(-low, high)):
        return low - 1e-14 * abs(low), high + 1e-14 * abs(high)
    return low, high


def _with_all_values(column: Column, new: Sketch, bins: int, ruler: Ruler) -> Sketch | None:
    """If a column's few numbers are all known, and the new data has others, it can be cut as if for the first time."""
    values = [value for _, value in column.points if not isinstance(value, str)]
    is_known = column.kind in NUMBER_KINDS and len(column.all_cuts) < len(values) <= 2 * bins
    if not is_known or not np.isfinite(new.lows).all() or ruler.blurs(max(-new.lows[0], new.highs[-1])):
        return None
    old = np.array(values, float)
    if new.is_exact and np.isin(new.lows, old).all():
        return None
    counts = np.full(
        len(old), max(3, new.counts.sum() // len(old))
    )  # they are not kept, and only move the cuts
    return new.take(~np.isin(new.lows, old) | (new.lows < new.highs)).joined(Sketch(old, old, counts))


def _with_first_cuts(
    database: Database, view: View, column: Column, ruler: Ruler, sketch: Sketch, bins: int, is_tuned: bool
) -> Column:
    """The sketch holds floats, which cannot tell apart all values of the long exact types."""
    cell, rows, finite = (
        identifier(column.name),
        view.rows([column.name]),
        sketch.take(np.isfinite(sketch.lows)),
    )
    is_few = len(finite.counts) <= 2 * bins
    is_exact_type = ruler.kind in ("integer", "decimal")
    if is_few and is_exact_type and (ruler.blurs(finite.lows[0]) or ruler.blurs(finite.highs[-1])):
        found = database.run(
            f"SELECT DISTINCT {cell} {rows} AND {cell} IS NOT NULL ORDER BY 1 LIMIT {2 * bins + 1}"
        )
        if len(found) <= 2 * bins:
            return replace(column, cuts=tuple(ruler.value(Fraction(value)) for (value,) in found[:-1]))
    if ruler.blurs(finite.median) and (ruler.is_whole or is_few or not _spans_many_floats(finite)):
        ruler = replace(ruler, origin=int(finite.median) if ruler.is_whole else Decimal(repr(finite.median)))
        sketch = sketch_column(database, view, column.name, ruler)
    cuts = choose_cuts(sketch.take(np.isfinite(sketch.lows)), bins, ruler)
    is_crowded = (sketch.lows < sketch.highs) & (sketch.counts >= FREQUENT * sketch.counts.sum())
    if is_tuned and is_crowded.any():  # such a bucket may hide a frequent value
        crowded = zip(sketch.lows[is_crowded], sketch.highs[is_crowded])
        test = " OR ".join(f"{{}} BETWEEN '{low}'::DOUBLE AND '{high}'::DOUBLE" for low, high in crowded)
        sketch = sketch.take(~is_crowded).joined(sketch_column(database, view, column.name, ruler, test))
    return with_fine_cuts(replace(column, cuts=tuple(cuts)), cuts, sketch, ruler, is_tuned)


def _spans_many_floats(sketch: Sketch) -> bool:
    return sketch.quantile(0.9) - sketch.quantile(0.1) > 1e-12 * abs(sketch.median)


def _after_append(column: Column, new: Sketch, bins: int, ruler: Ruler) -> Column:
    """Where codes cannot move. A column that was constant can still get cuts above its value."""
    assert column.span is not None
    low, high = column.span
    if (
        not column.all_cuts
        and not ruler.blurs(new.median)
        and ruler.kind == column.kind
        and new.lows[-1] > high
    ):
        cuts = choose_cuts(new.above(high, 2 * int(new.counts.sum())), bins, ruler)
        high = float(new.highs[-1])
        column = replace(column, cuts=tuple(cuts), span=(low, high))
    outside = new.counts[(new.highs < low) | (new.lows > high)].sum()
    return replace(column, is_outgrown=True) if outside > _OUTGROWN * new.counts.sum() else column


def _with_points_that_hold(database: Database, view: View, column: Column) -> Column:
    """A fine bin that gets a second value no longer stands for its first."""
    cell, kind = identifier(column.name), column.kind
    is_point = " OR ".join(f"{cell} = {label_literal(value, kind)}" for _, value in column.points)
    fine_bin = bin_sql(cell, column.all_cuts, 0, kind, "INTEGER")
    mixed = database.run(f"SELECT DISTINCT {fine_bin} {view.rows([column.name])} AND NOT ({is_point})")
    points = {number: value for number, value in column.points if (number,) not in mixed}
    specials = tuple(value for value in column.specials if value in points.values())
    return replace(column, points=tuple(points.items()), specials=specials)
