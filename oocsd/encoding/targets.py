"""Looking through the target: whether it is numeric, and its classes or its scale."""

import numpy as np

from oocsd.column_types import CLOCK_KINDS, NUMBER_KINDS
from oocsd.encoding.columns import commonest_labels, label_sql, sketch_column
from oocsd.encoding.cuts import Ruler
from oocsd.encoding.sketch import Sketch
from oocsd.errors import DataError, UsageError
from oocsd.notes import Note
from oocsd.options import MAX_CLASSES
from oocsd.readers.database import Database, explained
from oocsd.readers.expressions import Expression
from oocsd.readers.view import View
from oocsd.schema import Target
from oocsd.text import listing
from oocsd.tree.fixed_point import unit_for

_MOST_NUMBERS_AS_CLASSES = 20
_MOST_BLUR = 1e-5  # the fixed point's unit, as a share of how far the values usually lie from their median


def count_targets(database: Database, view: View) -> tuple[int, int]:
    """The rows that have a target, and those that lack one."""
    with explained(f"cannot read the target {view.target.name!r}" + " under --where" * bool(view.where)):
        present = f"count(*) FILTER ({view.target.presence().sql})"
        [(rows, found)] = database.run(f"SELECT count(*), {present} {view.rows(with_target=False)}")
    return found, rows - found


def amount_sql(target: Expression) -> str:
    """A numeric target's values. Times and durations count in seconds."""
    return f"(epoch_us({target.sql}) / 1e6)" if target.kind in CLOCK_KINDS else f"{target.sql}::DOUBLE"


def profile_target(database: Database, view: View, is_numeric: bool | None) -> tuple[Target, list[str]]:
    """With `is_numeric` left open, many numbers or fractions make a numeric target."""
    target, notes = view.target, spelling_notes(view)
    has_amounts = target.kind in NUMBER_KINDS + CLOCK_KINDS
    if is_numeric and not has_amounts:
        advice = "; --numeric reads text as numbers" * (target.kind == "text")
        raise UsageError(
            f"a mean or a --direction needs a numeric target, and {target.name!r} is {target.kind}; "
            f"to find where a class is rare, name the other with --positive{advice}"
        )
    if has_amounts and is_numeric is not False:
        sketch = sketch_column(database, view.rows(), amount_sql(target), Ruler("float", "DOUBLE"))
        values = len(sketch.counts)
        has_fractions = target.kind in CLOCK_KINDS or bool((sketch.highs != np.floor(sketch.highs)).any())
        if is_numeric or values > _MOST_NUMBERS_AS_CLASSES or (values > 2 and has_fractions):
            return Target(
                target.name, target.kind, centre=sketch.median, unit=_unit(target.name, sketch)
            ), notes
        if values > 2:
            notes.append(
                f"The target's {values} numbers are taken as classes. --numeric takes them as amounts."
            )
    return Target(target.name, target.kind, find_classes(database, view, ()), blanks=view.blanks), notes


def spelling_notes(view: View) -> list[str]:
    merged = [f"{old!r} as {new!r}" for old, new in view.respelled.items() if new is not None]
    notes: list[str] = []
    if merged:
        notes.append(
            Note.of("Other spellings of the target's classes were read as those", ", ".join(merged[:6]))
        )
    if view.blanks:
        notes.append(Note.of("Words for no value in the target were read as missing", listing(view.blanks)))
    return notes


def find_classes(database: Database, view: View, known: tuple[str, ...]) -> tuple[str, ...]:
    target = view.target
    with explained(f"cannot read the target {target.name!r}"):
        found = commonest_labels(database, label_sql(target.sql, target.kind), view.rows(), MAX_CLASSES + 1)
    classes = (*known, *sorted(found.keys() - set(known)))
    if len(classes) > MAX_CLASSES:
        advice = '; a test such as --target "x > 0" makes two' * (target.kind in NUMBER_KINDS)
        raise DataError(
            f"the target {target.name!r} has more classes than the limit of {MAX_CLASSES:,}{advice}"
        )
    return classes


def _unit(name: str, sketch: Sketch) -> float:
    extreme = max(sketch.lows[0], sketch.highs[-1], key=lambda end: abs(end - sketch.median))
    reach = abs(extreme - sketch.median)
    if not reach < 1e150:
        raise DataError(f"the target {name!r} has values past the limit of 1e150")
    distances, unit = np.abs(sketch.highs - sketch.median), unit_for(reach)
    counts = sketch.counts[distances > 0]
    usual = (
        np.quantile(distances[distances > 0], 0.9, weights=counts, method="inverted_cdf")
        if len(counts)
        else 0
    )
    if unit > _MOST_BLUR * usual > 0 and (sketch.highs % unit).any():
        raise DataError(
            f"the target {name!r} reaches {extreme:.4g}, beside which its usual values cannot be told apart; "
            "if that is a placeholder, leave it out with --where"
        )
    return unit
