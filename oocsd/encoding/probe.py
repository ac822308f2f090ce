"""Looking through a table's target, on behalf of whichever kind of target it turns out to be."""

from functools import cached_property

import numpy as np

from oocsd.column_types import CLOCK_KINDS, NUMBER_KINDS
from oocsd.encoding.columns import commonest_labels, label_sql
from oocsd.encoding.cuts import Ruler
from oocsd.encoding.ordered import sketch_column
from oocsd.errors import DataError, UsageError
from oocsd.notes import Note
from oocsd.option_spec import flag
from oocsd.options import MAX_CLASSES
from oocsd.readers.database import Database, explained
from oocsd.readers.expressions import Expression
from oocsd.readers.view import View
from oocsd.stats.sketch import Sketch
from oocsd.text import listing

_MOST_NUMBERS_AS_CLASSES = 20


def amount_sql(target: Expression) -> str:
    return f"(epoch_us({target.sql}) / 1e6)" if target.kind in CLOCK_KINDS else f"{target.sql}::DOUBLE"


class TableProbe:
    """The `Probe` of `oocsd.targets.target`. `wants_amounts` is what the user has said or implied, if anything."""

    def __init__(self, database: Database, view: View, wants_amounts: bool | None = None) -> None:
        self._database, self._view, self._wants_amounts = database, view, wants_amounts
        target = view.target
        self.name, self.kind, self.blanks = target.name, target.kind, view.blanks
        self.option, self.companion = view.option, view.companion.name if view.companion else None
        with view.reading_target():
            present = f"{view.size_sql} FILTER ({target.presence().sql})"
            [(rows, found)] = database.run(
                f"SELECT {view.size_sql}, {present} {view.rows(with_target=False)}"
            )
        self.present: int = found or 0
        self.missing: int = (rows or 0) - self.present

    @cached_property
    def holds_amounts(self) -> bool:
        """Where it is left open, many numbers or fractions are amounts."""
        if self._wants_amounts and self.kind not in NUMBER_KINDS + CLOCK_KINDS:
            raise UsageError(
                f"a mean or a --direction needs a numeric target, and {self.name!r} is {self.kind}; to find "
                f"where a class is rare, name the other with --positive{self._advice}"
            )
        if self._wants_amounts is not None or self.kind not in NUMBER_KINDS + CLOCK_KINDS:
            return bool(self._wants_amounts)
        values, highs = len(self.sketch.counts), self.sketch.highs
        has_fractions = self.kind in CLOCK_KINDS or bool((highs != np.floor(highs)).any())
        return values > _MOST_NUMBERS_AS_CLASSES or (values > 2 and has_fractions)

    @cached_property
    def sketch(self) -> Sketch:
        return sketch_column(self._database, self._view, self._amount, (), Ruler("float", "DOUBLE"))

    def classes(self, known: tuple[str, ...] = ()) -> tuple[str, ...]:
        view, found = self._view, self._view.labels
        if found is None:
            with explained(f"cannot read the target {self.name!r}"):
                label = label_sql(view.target.sql, self.kind)
                found = frozenset(commonest_labels(self._database, view, label, (), MAX_CLASSES + 1))
        classes = (*known, *sorted(found - set(known)))
        if len(classes) > MAX_CLASSES:
            advice = '; a test such as --target "x > 0" makes two' if self.kind in NUMBER_KINDS else ""
            raise DataError(
                f"the target {self.name!r} has more classes than the limit of {MAX_CLASSES:,}{advice}"
            )
        return classes

    def refuse(self, test: str, complaint: str) -> None:
        view = self._view
        test = test.format(amount=self._amount, companion=view.companion and view.companion.sql)
        if found := self._database.run(
            f"SELECT {view.target.sql}::VARCHAR {view.rows()} AND ({test}) LIMIT 1"
        ):
            raise DataError(f"the target {self.name!r} {complaint}, as in a row that has {found[0][0]}")

    def notes(self, classes: tuple[str, ...]) -> list[str]:
        """On how it was read, given the classes that came of it."""
        view, notes = self._view, list[str]()
        if merged := [f"{old!r} as {new!r}" for old, new in view.respelled.items() if new is not None]:
            notes.append(
                Note.of("Other spellings of the target's classes were read as those", ", ".join(merged[:6]))
            )
        if view.blanks:
            notes.append(
                Note.of("Words for no value in the target were read as missing", listing(view.blanks))
            )
        if len(classes) > 2 and self.kind in NUMBER_KINDS and self._wants_amounts is None:
            notes.append(
                f"The target's {len(classes)} numbers are taken as classes. --numeric takes them as amounts."
            )
        return notes

    @property
    def _amount(self) -> str:
        if self.kind not in (*NUMBER_KINDS, *CLOCK_KINDS, "boolean"):
            option = flag(self.option or "numeric")
            raise UsageError(
                f"{option} needs a numeric target, and {self.name!r} is {self.kind}{self._advice}"
            )
        return amount_sql(self._view.target)

    @property
    def _advice(self) -> str:
        return "; --numeric reads text as numbers" if self.kind == "text" else ""
