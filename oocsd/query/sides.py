"""The two sides of a comparison: from the user's words to tests of rows, checked."""

import calendar
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oocsd.columns.conditions import shown
from oocsd.columns.types import NUMBER_KINDS, TIME_KINDS, Kind
from oocsd.errors import EmptySide, UsageError
from oocsd.options.query import Query
from oocsd.sql import identifier, quoted
from oocsd.targets.classes import as_number, find_class
from oocsd.text import counted, folded, listing, words_of
from oocsd.tree.selection import EVERY_ROW, Selection

MOST_VALUES_SHOWN = 12  # they still fit a message's line

_CONTROLS = re.compile(r"c|ctrl|ctl|.*control.*|base(line)?|placebo|holdout")
_EARLIER = re.compile(r"before|pre|old|off|previous|prior|last.*")
_ARM_NAMES = re.compile(
    r"\b(arm|variant|variation|treat\w*|test|experiment|exp|ab|bucket|condition|assignment)s?\b"
)
_PERIOD_NAMES = re.compile(r"\b(date|day|week|month|quarter|year|period|time|season|phase|era)s?\b")
_PERIOD_VALUES = {"before", "after", "pre", "post", "previous", "prior"}
_CALENDAR = {
    word.lower(): place
    for words in (calendar.month_abbr, calendar.month_name, calendar.day_abbr, calendar.day_name)
    for place, word in enumerate(words)
}


@dataclass(frozen=True)
class Sides:
    names: tuple[str, str]
    tests: tuple[str, str] | None = None  # as for --where; None where each is a source
    is_experiment: bool = False
    notes: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()  # the columns that define them
    arms: tuple[str, ...] = ()  # all but the control, if there are several
    after: Selection = EVERY_ROW  # in a forest that holds just the rows of both

    @property
    def either(self) -> str | None:
        return self.tests and "({}) OR ({})".format(*self.tests)


def sides_of_filters(query: Query) -> Sides:
    assert query.before is not None and query.after is not None
    return Sides((query.before, query.after), (query.before, query.after))


def sides_of_values(
    name: str, is_column: bool, kind: Kind, rows: Mapping[str | None, int], query: Query
) -> Sides:
    """From the `rows` of each of the first few values of --by, as DuckDB prints them."""
    labels = sorted((label for label in rows if label is not None), key=_natural_order)
    is_lettered = set(map(folded, labels)) >= {"a", "b"}  # then C is a third arm, and no control
    controls = [
        label
        for label in labels
        if _CONTROLS.fullmatch(folded(label)) and not (is_lettered and len(label) == 1)
    ]
    has_control = query.control is not None or len(controls) == 1 or is_lettered
    if len(labels) != 2 and not (has_control and 2 < len(labels) <= MOST_VALUES_SHOWN):
        found = (
            listing(labels, MOST_VALUES_SHOWN)
            if len(labels) <= MOST_VALUES_SHOWN
            else f"over {MOST_VALUES_SHOWN}"
        )
        advice = (
            "; name the one to compare the others with by --control," * (len(labels) <= MOST_VALUES_SHOWN)
            or ";"
        )
        advice = f"{advice} pick two with --where, or give --before and --after" if len(labels) > 2 else ""
        raise UsageError(f"--by needs two values, and {name!r} has {found or 'none'}{advice}")
    is_ordered = is_period(name, kind) or not is_column or bool(_PERIOD_VALUES & set(map(folded, labels)))
    earlier, notes = [label for label in labels if _EARLIER.fullmatch(folded(label))], []
    if query.control is not None:
        spelled = {shown(label, kind): label for label in labels}
        first = spelled.get(str(query.control)) or find_class(query.control, labels, "value")
    else:
        first = [*controls, *earlier, *labels][0]
        if not controls and not earlier and (kind == "text" or not is_ordered):
            notes.append(f"{first!r} is taken as the side to compare against. --control changes that.")
    labels.sort(key=lambda label: label != first)
    has_arms = controls or _ARM_NAMES.search(words_of(name)) or is_lettered
    arms = tuple(labels[1:]) if labels[2:] else ()
    labels = [first, query.treatment or labels[1]]
    is_experiment = not is_ordered and bool(has_arms or query.control is not None)
    if missing := rows.get(None):
        notes.append(f"Left out {counted(missing, 'row')} in which {name!r} is missing.")
    cell = identifier(name) if is_column else f"({name})"

    def test(label: str) -> str:
        if kind == "boolean":
            return cell if label == "true" else f"NOT {cell}"
        return f"{cell} = {label if kind in NUMBER_KINDS and re.fullmatch(r'[-0-9.]+', label) else quoted(label)}"

    before, after = (f"{name if is_column else cell} = {shown(label, kind)}" for label in labels)
    return Sides((before, after), (test(labels[0]), test(labels[1])), is_experiment, tuple(notes), arms=arms)


def sides_of_forecast(query: Query) -> Sides:
    return Sides((str(query.expected), str(query.target)))


def is_period(name: str, kind: Kind) -> bool:
    return kind in TIME_KINDS or bool(_PERIOD_NAMES.search(words_of(name)))


def check_sides(sides: Sides, rows: Sequence[int], having: str = "") -> None:
    """From the rows of each, and perhaps those of both. `having` says what else they were counted for."""
    if both := sum(rows[2:]):
        raise UsageError(f"the sides overlap: --before and --after both hold for {counted(both, 'row')}")
    for name, own in zip(sides.names, rows):
        if not own:
            raise EmptySide(f"one side is empty: {name!r} has no rows{having}")


def _natural_order(label: str) -> tuple:
    """March before April, and W9 before W10. A year counts before the month, wherever it stands."""
    named = [_CALENDAR[word] for word in words_of(label).split() if word in _CALENDAR]
    years = re.findall(r"\b\d{4}\b", label) if named or "q" in folded(label) else []
    return (
        as_number(label) or 0,
        years,
        named,
        re.sub(r"\d+", lambda digits: digits[0].zfill(20), folded(label)),
    )
