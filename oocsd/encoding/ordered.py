"""Looking through a column of numbers or times to decide its cuts."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from oocsd.column_types import DATE_KINDS, can_share_column
from oocsd.conditions import label_literal
from oocsd.encoding.cuts import Ruler, bin_sql, choose_cuts
from oocsd.encoding.fine_cuts import FREQUENT, with_fine_cuts
from oocsd.readers.database import Database
from oocsd.readers.view import View
from oocsd.schema import Column
from oocsd.sql import identifier
from oocsd.stats.sketch import Sketch, sketch_values

_BATCH_ROWS = 1 << 18


def sketch_column(
    database: Database, view: View, cell: str, names: Sequence[str], ruler: Ruler, test: str = "true"
) -> Sketch:
    """`cell` is SQL on the view's inputs and on the columns that are named. `test` may use it as {}."""
    number = ruler.sql(cell)
    if ruler.kind in DATE_KINDS and not ruler.type.endswith("TZ_NS"):
        number = f"if(isfinite({cell}), {number}, if({cell} > '2000-01-01', 'inf', '-inf')::DOUBLE)"
    cells = [number, view.companion_sql] if view.is_grouped else [number]
    tests = f"{cell} IS NOT NULL AND ({test.replace('{}', number)})"
    return sketch_values(
        database.stream(f"SELECT {', '.join(cells)} {view.rows(names)} AND {tests}", _BATCH_ROWS)
    )


def with_cuts(database: Database, view: View, column: Column, bins: int, is_tuned: bool) -> Column:
    field = view.table.fields[column.name]
    if not can_share_column(column.kind, field.kind):  # appended data in which it is blank
        return column
    ruler = Ruler(field.kind or column.kind, field.type)
    sketch = sketch_column(database, view, identifier(column.name), [column.name], ruler)
    finite = sketch.take(np.isfinite(sketch.lows))
    if column.points and len(sketch.counts):
        column = _with_points_that_hold(database, view, column)
    if not len(finite.counts):
        return replace(column, cuts=column.cuts or ())
    if column.span is not None:
        return _after_append(column, column.span, finite, bins, ruler)
    column = replace(column, span=(float(finite.lows[0]), float(finite.highs[-1])))
    return _with_first_cuts(database, view, column, ruler, sketch, bins, is_tuned)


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
        sketch = sketch_column(database, view, cell, [column.name], ruler)
    cuts = choose_cuts(sketch.take(np.isfinite(sketch.lows)), bins, ruler)
    is_crowded = (sketch.lows < sketch.highs) & (sketch.counts >= FREQUENT * sketch.counts.sum())
    if is_tuned and is_crowded.any():  # such a bucket may hide a frequent value
        crowded = zip(sketch.lows[is_crowded], sketch.highs[is_crowded])
        test = " OR ".join(f"{{}} BETWEEN '{low}'::DOUBLE AND '{high}'::DOUBLE" for low, high in crowded)
        sketch = sketch.take(~is_crowded).joined(
            sketch_column(database, view, cell, [column.name], ruler, test)
        )
    return with_fine_cuts(replace(column, cuts=tuple(cuts)), cuts, sketch, ruler, is_tuned)


def _spans_many_floats(sketch: Sketch) -> bool:
    return sketch.quantile(0.9) - sketch.quantile(0.1) > 1e-12 * abs(sketch.median)


def _after_append(column: Column, span: tuple[float, float], new: Sketch, bins: int, ruler: Ruler) -> Column:
    """Cuts stay, but a column that was constant can get some above its value."""
    low, high = span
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
    return replace(column, is_outgrown=True) if 2 * outside > new.counts.sum() else column


def _with_points_that_hold(database: Database, view: View, column: Column) -> Column:
    """A fine bin that gets a second value no longer stands for its first."""
    cell, kind = identifier(column.name), column.kind
    is_point = " OR ".join(f"{cell} = {label_literal(value, kind)}" for _, value in column.points)
    fine_bin = bin_sql(cell, column.all_cuts, 0, kind, "INTEGER")
    mixed = database.run(f"SELECT DISTINCT {fine_bin} {view.rows([column.name])} AND NOT ({is_point})")
    points = {number: value for number, value in column.points if (number,) not in mixed}
    specials = tuple(value for value in column.specials if value in points.values())
    return replace(column, points=tuple(points.items()), specials=specials)
