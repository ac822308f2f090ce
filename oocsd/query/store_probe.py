"""The `Probe` of a target that is made of a store's columns and measures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oocsd.columns.types import NUMBER_KINDS, Kind
from oocsd.counting.meter import Reads
from oocsd.errors import UsageError
from oocsd.options.groups import TARGET_OPTIONS
from oocsd.options.query import Query
from oocsd.readers.class_spellings import settle_spellings
from oocsd.stats.sketch import Sketch
from oocsd.targets.probe import Predictions, Probe, check_companion
from oocsd.targets.target import PREDICTIONS, Input, Target
from oocsd.tree.forest import Forest
from oocsd.tree.lens import Recipe
from oocsd.tree.selection import EVERY_ROW, Selection, any_of


@dataclass(frozen=True)
class Subject:
    """What a store holds of a target."""

    name: str
    kind: Kind
    classes: Mapping[str, Selection] | None  # by label, if it can tell all of its values apart
    inputs: tuple[str, ...]  # the columns that it is made from
    source_sql: str | None  # None for an expression that the store was built with


class StoreProbe(Probe):
    """`forest` has the question's filter. Labels are respelled as in a table, unless they must `stay`."""

    def __init__(
        self,
        forest: Forest,
        subject: Subject,
        stated: Mapping[str, str],
        query: Query,
        labels_stay: bool,
        reads: Reads,
        outputs: Sequence[Subject] = (),
    ) -> None:
        self._forest, self._subject, self._reads, self.query = forest, subject, reads, query
        self.name, self.kind = subject.name, subject.kind
        self.option, self.companion = next(iter(stated.items()), (None, None))
        numbers = {name: number for number, name in enumerate(forest.schema.measures)}
        names: dict[Input, str | None] = {"amount": subject.name, "companion": self.companion}
        self._outputs = dict(zip(PREDICTIONS, outputs))
        names |= {role: one.name for role, one in self._outputs.items()}
        self._measures = {role: numbers[name] for role, name in names.items() if name in numbers}
        self._labelled = {
            role: _labels_of(one) for role, one in self._outputs.items() if one.name not in numbers
        }
        self._rows, self.missing = self._count_rows()
        is_text = subject.kind == "text" and subject.classes is not None and not labels_stay
        self.respelled = settle_spellings(self.name, self._rows, ()) if is_text else {}
        self.missing += sum(self._rows[label] for label in self.blanks)
        self.present = sum(self._rows.values()) - sum(self._rows[label] for label in self.blanks)
        if self.option and self.companion:
            companions = (cells["companion"] for cells in self._cells_with_target())
            check_companion(
                self.option, self.companion, forest.schema.measures[self.companion], companions, True
            )

    def labels(self) -> Iterable[str]:
        if self._subject.classes is None:
            raise UsageError(
                f"the store cannot tell all values of {self.name!r} apart; rebuild it with that --target"
            )
        return {new for label in self._rows if (new := self.respelled.get(label, label)) is not None}

    def amounts(self) -> Iterator[list[np.ndarray]]:
        self._require_amounts()
        return (
            [cells[role] for role in ("amount", "companion") if role in cells]
            for cells in self._cells_with_target()
        )

    @property
    def predictions(self) -> list[Predictions]:
        return [
            Predictions(one.name, one.kind, tuple(self._labelled.get(role, ())))
            for role, one in self._outputs.items()
        ]

    def model_cells(self, classes: tuple[str, ...]) -> Iterator[list[np.ndarray]]:
        if not classes:
            self._require_amounts()
        places = {label: place for place, label in enumerate(classes)}
        codes = np.array(
            [places.get(self.respelled.get(one, one) or "", 0) for one in self._subject.classes or ()]
        )
        for cells in self._cells_with_target():
            yield [
                codes[cells["class"]] if classes else cells["amount"],
                *(cells[role] for role in self._outputs),
            ]

    @cached_property
    def sketch(self) -> Sketch:
        """Without a measure, the few values that the codes tell apart show whether they are classes."""
        if "amount" in self._measures or self._subject.classes is None or self.kind not in NUMBER_KINDS:
            return super().sketch
        values = np.array(list(map(float, self._rows)))
        return Sketch(values, values, np.array(list(self._rows.values()))).take(np.argsort(values))

    def recipe(self, target: Target) -> Recipe:
        if "amount" in target.inputs:
            self._require_amounts()
        spellings = {label: self.respelled.get(label, label) for label in self._rows}
        selections = self._subject.classes or {}
        classes = [
            any_of(selections[old] for old in spellings if spellings[old] == new) for new in target.classes
        ]
        measures = {role: self._measures[role] for role in target.measures}
        return Recipe(
            target, tuple(classes) if "class" in target.inputs else (EVERY_ROW,), measures, self._selections
        )

    @property
    def _selections(self) -> dict[Input, tuple[Selection, ...]]:
        return {role: tuple(labels.values()) for role, labels in self._labelled.items()}

    def _require_amounts(self) -> None:
        if "amount" not in self._measures:
            raise UsageError(
                f"the store has {self.name!r} only in bins; rebuild it with --measure {self.name!r} for a mean, "
                f'or compare it with a cut, as in --target "{self.name} > 0"'
            )

    def _count_rows(self) -> tuple[dict[str, int], int]:
        """By label, and without a target. Amounts that have no classes count under an empty label."""
        labels, rows = list(self._subject.classes or [""]), Counter[int]()
        is_grouped = self.option and TARGET_OPTIONS[self.option].counts_rows
        for sizes, cells in self._cells():
            sizes = np.nan_to_num(cells["companion"], posinf=0) if is_grouped else sizes
            rows.update(dict(enumerate(np.bincount(cells["class"] + 1, sizes).astype(np.int64).tolist(), -1)))
        return {label: rows[place] for place, label in enumerate(labels) if rows[place]}, rows[-1]

    def _cells_with_target(self) -> Iterator[dict[Input, np.ndarray]]:
        blanks = [place for place, label in enumerate(self._subject.classes or ()) if label in self.blanks]
        for _, cells in self._cells():
            has_target = ~np.isin(cells["class"], [-1, *blanks])
            yield {role: one[has_target] for role, one in cells.items()}

    def _cells(self) -> Iterator[tuple[np.ndarray, dict[Input, np.ndarray]]]:
        """Each segment's rows by leaf, and its cells."""
        classes = tuple((self._subject.classes or {"": EVERY_ROW}).values())
        for segment in self._forest.by(
            Recipe(self._forest.schema.target, classes, self._measures, self._selections)
        ).segments:
            loaded = segment.load(self._reads.load)
            slots, cells = loaded.cells()
            if "amount" in cells:
                cells["class"][~np.isfinite(cells["amount"])] = -1
            yield loaded.rows(slots), cells


def _labels_of(output: Subject) -> Mapping[str, Selection]:
    if output.classes is None:
        raise UsageError(
            f"the store has {output.name!r} only in bins; rebuild it with --measure {output.name!r}"
        )
    return output.classes
