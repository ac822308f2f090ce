"""Looking through the target: whether it is numeric, and its classes or its scale."""

import numpy as np

from oocsd.conditions import NUMBER_KINDS
from oocsd.encoding.columns import case_note, commonest_labels, label_counts, sketch_column
from oocsd.encoding.cuts import Axis
from oocsd.encoding.sketch import Sketch
from oocsd.errors import DataError, UsageError
from oocsd.options import MAX_CLASSES
from oocsd.readers.database import Database, explained
from oocsd.readers.text.columns import MISSING_WORDS
from oocsd.readers.view import View
from oocsd.schema import Target
from oocsd.text import listing
from oocsd.tree.fixed_point import unit_for

_MOST_NUMBERS_AS_CLASSES = 20


def count_targets(database: Database, view: View) -> tuple[int, int]:
    """The rows that have a target, and those that lack one."""
    with explained(f"cannot read the target {view.target.name!r}" + " under --where" * bool(view.where)):
        query = f"SELECT count(*), count(*) FILTER ({view.target.is_present}) {view.rows(with_target=False)}"
        [(rows, present)] = database.run(query)
    return present, rows - present


def profile_target(database: Database, view: View, is_numeric: bool | None, notes: list[str]) -> Target:
    """With `is_numeric` left open, many numbers or fractions make a numeric target."""
    target = view.target
    if is_numeric and target.kind not in NUMBER_KINDS:
        advice = "; --numeric reads text as numbers" * (target.kind == "text")
        raise UsageError(f"a mean needs a numeric target, and {target.name!r} is {target.kind}{advice}")
    if target.kind in NUMBER_KINDS and is_numeric is not False:
        sketch = sketch_column(database, view.rows(), target.sql, Axis("float", "DOUBLE"))
        values, has_fractions = len(sketch.counts), bool((sketch.highs != np.floor(sketch.highs)).any())
        if is_numeric or values > _MOST_NUMBERS_AS_CLASSES or (values > 2 and has_fractions):
            return Target(
                target.name, target.kind, centre=sketch.median, unit=_unit(target.name, sketch, notes)
            )
        if values > 2:
            notes.append(
                f"The target's {values} numbers are taken as classes. --numeric takes them as amounts."
            )
    classes = find_classes(database, view, ())
    notes += case_note(target.name, classes)
    if blanks := [label for label in classes if label.lower() in MISSING_WORDS - {"none", "-"}]:
        notes.append(
            f"The target's {listing(blanks)} counts as a class. If it means missing, leave it out with --where."
        )
    return Target(target.name, target.kind, classes)


def find_classes(database: Database, view: View, known: tuple[str, ...]) -> tuple[str, ...]:
    target = view.target
    with explained(f"cannot read the target {target.name!r}"):
        found = commonest_labels(
            database, label_counts(target.sql, target.kind, view.rows()), MAX_CLASSES + 1
        )
    classes = (*known, *sorted(found.keys() - set(known)))
    if len(classes) > MAX_CLASSES:
        advice = '; a test such as --target "x > 0" makes two' * (target.kind in NUMBER_KINDS)
        raise DataError(
            f"the target {target.name!r} has more classes than the limit of {MAX_CLASSES:,}{advice}"
        )
    return classes


def _unit(name: str, sketch: Sketch, notes: list[str]) -> float:
    extreme = max(sketch.lows[0], sketch.highs[-1], key=lambda end: abs(end - sketch.median))
    reach = abs(extreme - sketch.median)
    if not reach < 1e150:
        raise DataError(f"the target {name!r} has values past the limit of 1e150")
    if 0 < 1e10 * (sketch.quantile(0.9) - sketch.quantile(0.1)) < reach:
        notes.append(
            f"The target reaches {extreme:.4g}, which decides the ranking and blurs the means of ordinary "
            "values. If it is a placeholder, leave it out with --where."
        )
    return unit_for(reach)
