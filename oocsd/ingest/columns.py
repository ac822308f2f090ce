"""Looking through one column to decide its codes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from oocsd.conditions import Kind, identifier
from oocsd.ingest.cuts import Axis, choose_cuts
from oocsd.ingest.database import Database, explained
from oocsd.ingest.sketch import Sketch, sketch_values
from oocsd.ingest.view import View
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
        axis = Axis(request.column.kind, view.table.fields[name].type)
        sketch = sketch_column(database, view.rows([name]), identifier(name), axis)
        if axis.is_whole and len(sketch.counts) and abs(sketch.median) > 2**52:
            # Floats no longer tell neighbours apart out here, so look again from nearer by.
            axis = replace(axis, origin=int(sketch.median))
            sketch = sketch_column(database, view.rows([name]), identifier(name), axis)
        return replace(request.column, cuts=choose_cuts(sketch, request.bins, axis))


def sketch_column(database: Database, rows: str, cell: str, axis: Axis) -> Sketch:
    is_finite = (
        f"isfinite({cell})" if axis.kind not in ("integer", "decimal", "time") else f"{cell} IS NOT NULL"
    )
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
