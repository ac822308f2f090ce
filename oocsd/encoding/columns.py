"""Looking through one column to decide its codes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from oocsd.conditions import Kind, can_share_column, identifier
from oocsd.encoding.cuts import Axis, choose_cuts
from oocsd.encoding.sketch import Sketch, sketch_values
from oocsd.readers.database import Database, explained
from oocsd.readers.view import View
from oocsd.schema import Column
from oocsd.text import listing

_BATCH_ROWS = 1 << 18
_LEAST_IDENTIFIER_VALUES = 10
_FREE_TEXT_LENGTH = 50


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True)
class Request:
    """One column to look through. It may already have labels, from the store that it is appended to."""

    column: Column
    bins: int | None  # None for a categorical column
    max_values: int
    may_skip: bool = False


def label_sql(cell: str, kind: Kind) -> str:
    return f"({cell} + 0)::VARCHAR" if kind == "float" else f"{cell}::VARCHAR"  # -0.0 + 0 is 0.0


def profile_column(database: Database, view: View, request: Request) -> Column | Skipped:
    name = request.column.name
    with explained(f"cannot read column {name!r}", "leave it out with --exclude"):
        if request.bins is None:
            return _with_labels(database, view, request)
        return _with_cuts(database, view, request.column, request.bins)


def _with_cuts(database: Database, view: View, column: Column, bins: int) -> Column:
    field, cell, rows = view.table.fields[column.name], identifier(column.name), view.rows([column.name])
    if not can_share_column(column.kind, field.kind):  # appended data in which it is blank
        return column
    axis = Axis(field.kind or column.kind, field.type)
    sketch = sketch_column(database, rows, cell, axis)
    if not len(sketch.counts):
        return replace(column, cuts=column.cuts or ())
    is_far_out = axis.is_whole and abs(sketch.median) > 2**52
    if column.span is None:
        span = float(sketch.lows[0]), float(sketch.highs[-1])
        if is_far_out:  # floats no longer tell neighbours apart out here, so look again from nearer by
            axis = replace(axis, origin=int(sketch.median))
            sketch = sketch_column(database, rows, cell, axis)
        return replace(column, cuts=choose_cuts(sketch, bins, axis), span=span)
    # From here on the data is being appended. Cuts stay, but a column that was constant can get some above it.
    low, high = column.span
    if not column.cuts and not is_far_out and axis.kind == column.kind and sketch.lows[-1] > high:
        high = float(sketch.highs[-1])
        cuts = choose_cuts(sketch.above(column.span[1], 2 * int(sketch.counts.sum())), bins, axis)
        column = replace(column, cuts=cuts, span=(low, high))
    outside = sketch.counts[(sketch.highs < low) | (sketch.lows > high)].sum()
    return replace(column, is_outgrown=True) if 2 * outside > sketch.counts.sum() else column


def sketch_column(database: Database, rows: str, cell: str, axis: Axis) -> Sketch:
    is_finite = f"{cell} IS NOT NULL"
    if axis.kind not in ("integer", "decimal", "time") and not axis.type.endswith("TZ_NS"):
        is_finite = f"isfinite({cell})"
    query = f"SELECT {axis.sql(cell)} {rows} AND {is_finite}"
    return sketch_values(batch for (batch,) in database.stream(query, _BATCH_ROWS))


def label_counts(cell: str, kind: Kind, rows: str) -> str:
    return (
        f"(SELECT {label_sql(cell, kind)} AS label, count(*) AS n {rows} AND {cell} IS NOT NULL GROUP BY 1)"
    )


def commonest_labels(database: Database, counts: str, most: int) -> dict[str, int]:
    return dict(database.run(f"FROM {counts} ORDER BY n DESC, label LIMIT {most}"))


def case_note(name: str, labels: Iterable[str]) -> list[str]:
    spellings = defaultdict(list)
    for label in labels:
        spellings[label.strip().casefold()].append(label)
    alike = [label for group in spellings.values() if len(group) > 1 for label in sorted(group)]
    return [
        f"{name!r} has labels that differ only in case or spaces, and are kept apart: {listing(alike)}."
    ] * bool(alike)


def _with_labels(database: Database, view: View, request: Request) -> Column | Skipped:
    column = request.column
    counts = label_counts(identifier(column.name), column.kind, view.rows([column.name]))
    most = request.max_values + len(column.labels) + 1
    found = commonest_labels(database, counts, most)
    if request.may_skip and len(found) >= min(_LEAST_IDENTIFIER_VALUES, most):
        values, rows = len(found), sum(found.values())
        top_rows, length = max(found.values()), sum(map(len, found)) / len(found)
        if values == most and (top_rows <= max(5, view.table.rows // 1000) or length >= _FREE_TEXT_LENGTH):
            [(values, rows)] = database.run(f"SELECT count(*), sum(n) FROM {counts}")
        if values >= _LEAST_IDENTIFIER_VALUES and top_rows <= max(5, rows // 1000):
            if values > 0.5 * rows and length >= _FREE_TEXT_LENGTH:
                return Skipped(column.name, "free text")
            if values > 0.9 * rows:
                return Skipped(column.name, "an identifier")
    known = set(column.labels)
    new = [label for label in found if label not in known]
    # A value that was once counted as "other" cannot be told apart later, so a full column stays closed.
    room = 0 if column.largest_other else request.max_values - len(known)
    largest_dropped = found[new[room]] if len(new) > room else 0
    return replace(
        column, labels=(*column.labels, *new[:room]), largest_other=column.largest_other + largest_dropped
    )
