"""Looking through a target's cells, on behalf of whichever kind of target it turns out to be."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from oocsd.columns.types import CLOCK_KINDS, NUMBER_KINDS, Kind
from oocsd.errors import DataError, UsageError
from oocsd.notes import Note
from oocsd.options.groups import MAX_CLASSES, MAX_RATIO_CELL, MAX_ROWS, TARGET_OPTIONS
from oocsd.options.query import Query
from oocsd.options.spec import flag
from oocsd.stats.sketch import Sketch, sketch_values
from oocsd.text import listing

Found = TypeVar("Found")

MOST_NUMBERS_AS_CLASSES = 20  # such as the grades of a school; more are a scale

_ADVICE = {"text": "; --numeric reads text as numbers", "duration": "; epoch(COL) / 3600 gives its hours"}


@dataclass(frozen=True)
class Predictions:
    """A column of them."""

    role: str  # as in `Query.predictions`
    name: str
    kind: Kind
    labels: tuple[str, ...] = ()  # if its cells come as places among these, and not as numbers


class Probe(ABC):
    """The cells are in a table or in a store."""

    name: str
    kind: Kind
    option: str | None  # the one that names a second column, such as "per"
    companion: str | None  # that column or expression
    respelled: Mapping[str, str | None]  # labels that stand for another class, or for none
    present: int  # rows with a target
    missing: int
    query: Query
    has_labels = True  # whether `labels` can be asked for

    @abstractmethod
    def labels(self) -> Iterable[str]:
        """Those of the classes that occur. It may stop once they are too many."""

    @property
    @abstractmethod
    def predictions(self) -> list[Predictions]:
        """Of the model, and then of its baseline."""

    @abstractmethod
    def cells(self, classes: tuple[str, ...] = ()) -> Iterator[list[np.ndarray]]:
        """Batches of the target's places among the `classes`, or else its numbers, and of any further inputs."""

    def sizes_before_filter(self, classes: tuple[str, ...]) -> Mapping[str, float]:
        """The rows or weight of each class in the whole source. It is empty where no filter hides those."""
        return {}

    def once(self, look: "Callable[[Probe], Found]") -> Found:
        """For a look through the cells that several kinds of target ask for."""
        if look not in self._found:
            self._found[look] = look(self)
        return self._found[look]

    @cached_property
    def _found(self) -> dict[Callable, Any]:
        return {}

    @property
    def blanks(self) -> tuple[str, ...]:
        return tuple(old for old, new in self.respelled.items() if new is None)

    @cached_property
    def holds_amounts(self) -> bool:
        """Where it is left open, many numbers or fractions are amounts."""
        if self.query.amounts and self.kind not in NUMBER_KINDS + CLOCK_KINDS:
            raise UsageError(
                f"a mean or a --direction needs a numeric target, and {self.name!r} is {self.kind}; to find "
                f"where a class is rare, name the other with --positive{_ADVICE.get(self.kind, '')}"
            )
        if self.query.amounts is not None or self.kind not in NUMBER_KINDS + CLOCK_KINDS:
            return bool(self.query.amounts)
        values, highs = len(self.sketch.counts), self.sketch.highs
        if self.query.prefers_amounts:
            return not set(highs.tolist()) <= {0, 1}
        has_fractions = self.kind in CLOCK_KINDS or bool((highs != np.floor(highs)).any())
        return values > MOST_NUMBERS_AS_CLASSES or (values > 2 and has_fractions)

    @cached_property
    def sketch(self) -> Sketch:
        """Of the amounts. It is an error if the cells are not numbers."""
        return sketch_values(self.amounts())

    def amounts(self) -> Iterator[list[np.ndarray]]:
        """Batches of the target's numbers, with how many rows each stands for if that is given."""
        if self.option and TARGET_OPTIONS[self.option].counts_rows:
            return ([one[rows > 0], rows[rows > 0].astype(np.int64)] for one, rows in self._numbers())
        return (batch[:1] for batch in self._numbers())

    def classes(self, known: tuple[str, ...] = ()) -> tuple[str, ...]:
        """The `known` ones, and after them the new."""
        classes = (*known, *sorted(set(self.labels()) - set(known)))
        if len(classes) > MAX_CLASSES:
            advice = '; a test such as --target "x > 0" makes two' if self.kind in NUMBER_KINDS else ""
            raise DataError(
                f"the target {self.name!r} has more classes than the limit of {MAX_CLASSES:,}{advice}"
            )
        return classes

    def refuse(self, faults: Mapping[str, Callable[..., np.ndarray]]) -> None:
        """Raise a complaint if its test holds for the amount and the companion of any row."""
        for batch in self._numbers():
            for complaint, test in faults.items():
                if len(found := batch[0][test(*batch)]):
                    raise DataError(
                        f"the target {self.name!r} {complaint}, as in a row that has {found[0]:.15g}"
                    )

    def notes(self, classes: tuple[str, ...]) -> list[str]:
        """On how it was read, given the classes that came of it."""
        notes = list[str]()
        if merged := [f"{old!r} as {new!r}" for old, new in self.respelled.items() if new is not None]:
            notes.append(
                Note.of(
                    "Different spellings of one class of the target were read as the same class",
                    ", ".join(merged[:6]),
                )
            )
        if self.blanks:
            notes.append(
                Note.of("Words in the target that mean 'no value' were read as missing", listing(self.blanks))
            )
        if len(classes) > 2 and self.kind in NUMBER_KINDS and self.query.amounts is None:
            notes.append(
                f"The target's {len(classes)} numbers are taken as classes. "
                "To explain their mean, name the target with --numeric."
            )
        return notes

    def _numbers(self) -> Iterator[list[np.ndarray]]:
        if self.kind not in (*NUMBER_KINDS, *CLOCK_KINDS, "boolean"):
            option = "quantile" if self.query.quantile else self.option or "numeric"
            raise UsageError(
                f"{flag(option)} needs a numeric target, and {self.name!r} is "
                f"{self.kind}{_ADVICE.get(self.kind, '')}"
            )
        return self.cells()


def check_companion(
    option: str, name: str, kind: Kind, batches: Iterable[np.ndarray], is_whole_table: bool
) -> None:
    """Of the counts, trials, weights or denominators in the rows that have a target. Missing ones are NaN."""
    subject, companion = f"{flag(option)} {name!r}", TARGET_OPTIONS[option]
    if kind not in NUMBER_KINDS:
        raise DataError(f"{subject} must hold numbers, but is {kind}{_ADVICE.get(kind, '')}")
    faults, total, rows = Counter[str](), 0.0, 0
    for cells in batches:
        is_sound = np.abs(cells) <= MAX_RATIO_CELL
        total, rows = total + cells[is_sound].sum(), rows + len(cells)
        tests = {"missing": np.isnan(cells), "too large": np.abs(cells) > MAX_RATIO_CELL}
        tests |= {} if companion.may_be_negative else {"negative": cells < 0}
        tests |= {"not a whole number": cells[is_sound] % 1 != 0} if companion.counts_rows else {}
        faults.update({fault: int(found.sum()) for fault, found in tests.items()})
    for fault, count in faults.items():
        if count:
            advice = (
                "--weight takes fractions"
                if "whole" in fault
                else "mend them, or leave them out with --where"
            )
            raise DataError(f"{subject} is {fault} in {count:,} of the rows; {advice}")
    if rows and not total and is_whole_table and not companion.may_be_negative:
        raise DataError(f"{subject} is 0 in every row")
    if companion.counts_rows and total > MAX_ROWS:
        raise DataError(f"{subject} stands for more rows than the limit of {MAX_ROWS:,}")
