"""The two sides of a comparison: from the user's words to tests of rows, checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oocsd.column_types import NUMBER_KINDS, TIME_KINDS, Kind
from oocsd.conditions import shown
from oocsd.errors import EmptySide, UsageError
from oocsd.options import Parting
from oocsd.sql import identifier, quoted
from oocsd.targets.classes import as_number, find_class
from oocsd.text import counted, folded, listing
from oocsd.tree.selection import EVERY_ROW, Selection

MOST_VALUES_SHOWN = 12

_FIRST_NAMES = re.compile(
    r"c|ctrl|ctl|.*control.*|base(line)?|placebo|holdout|before|pre|old|off|previous|prior|last.*"
)
_PERIOD_NAMES = re.compile(
    r"(^|[^a-z])(date|day|week|month|quarter|year|period|time|season|phase|era)s?([^a-z]|$)"
)
_PERIOD_VALUES = {"before", "after", "pre", "post", "previous", "prior"}


@dataclass(frozen=True)
class Sides:
    names: tuple[str, str]
    tests: tuple[str, str] | None = None  # as for --where; None where each is a source
    is_experiment: bool = False
    notes: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()  # the columns that define them
    after: Selection = EVERY_ROW  # in a forest that holds just the rows of both

    @property
    def either(self) -> str | None:
        return self.tests and "({}) OR ({})".format(*self.tests)


def sides_of_filters(parting: Parting) -> Sides:
    assert parting.before is not None and parting.after is not None
    return Sides((parting.before, parting.after), (parting.before, parting.after))


def sides_of_values(
    name: str, is_column: bool, kind: Kind, rows: Mapping[str | None, int], parting: Parting
) -> Sides:
    """From the `rows` of each of the first few values of --by, as DuckDB prints them."""
    labels = sorted(
        (label for label in rows if label is not None), key=lambda one: (as_number(one) or 0, one)
    )
    if len(labels) != 2:
        found = (
            listing(labels, MOST_VALUES_SHOWN)
            if len(labels) <= MOST_VALUES_SHOWN
            else f"over {MOST_VALUES_SHOWN}"
        )
        advice = "; pick two with --where, or give --before and --after" if len(labels) > 2 else ""
        raise UsageError(f"--by needs two values, and {name!r} has {found or 'none'}{advice}")
    if parting.control is None:
        first = min(labels, key=lambda label: not _FIRST_NAMES.fullmatch(folded(label)))
    else:
        first = find_class(parting.control, labels, "value")
    labels.sort(key=lambda label: label != first)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    is_period = kind in TIME_KINDS or _PERIOD_NAMES.search(words) or _PERIOD_VALUES & set(map(folded, labels))
    is_experiment = is_column and not is_period
    notes = []
    if parting.control is None and is_experiment and not _FIRST_NAMES.fullmatch(folded(first)):
        notes.append(f"The control is {first!r}. --control changes that.")
    if missing := rows.get(None):
        notes.append(f"Left out {counted(missing, 'row')} in which {name!r} is missing.")
    cell = identifier(name) if is_column else f"({name})"

    def test(label: str) -> str:
        if kind == "boolean":
            return cell if label == "true" else f"NOT {cell}"
        return f"{cell} = {label if kind in NUMBER_KINDS and re.fullmatch(r'[-0-9.]+', label) else quoted(label)}"

    before, after = (f"{name if is_column else cell} = {shown(label, kind)}" for label in labels)
    return Sides((before, after), (test(labels[0]), test(labels[1])), is_experiment, tuple(notes))


def check_sides(sides: Sides, rows: Sequence[int], having: str = "") -> None:
    """From the rows of each, and perhaps those of both. `having` says what else they were counted for."""
    if both := sum(rows[2:]):
        raise UsageError(f"the sides overlap: --before and --after both hold for {counted(both, 'row')}")
    for name, own in zip(sides.names, rows):
        if not own:
            raise EmptySide(f"one side is empty: {name!r} has no rows{having}")
