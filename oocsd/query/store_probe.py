"""The `Probe` of a target that is made of a store's columns and measures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from oocsd.columns.conditions import shown
from oocsd.columns.types import NUMBER_KINDS
from oocsd.counting.meter import Reads
from oocsd.errors import UsageError
from oocsd.options.groups import TARGET_OPTIONS
from oocsd.options.query import Query
from oocsd.query.stored_columns import StoredColumn
from oocsd.readers.class_spellings import settle_spellings
from oocsd.stats.sketch import Sketch
from oocsd.targets.probe import Predictions, Probe, check_companion
from oocsd.targets.target import Input, Target
from oocsd.text import folded
from oocsd.tree.forest import Forest
from oocsd.tree.lens import Lens
from oocsd.tree.selection import EVERY_ROW, Selection, any_of


class StoreProbe(Probe):
    """`forest` has the query's filter. Labels are respelled as in a table, unless that was done at build."""

    def __init__(
        self,
        forest: Forest,
        column: StoredColumn,
        stated: Mapping[str, str],
        query: Query,
        reads: Reads,
        outputs: Sequence[StoredColumn],
    ) -> None:
        self._forest, self._column, self._reads, self.query = forest, column, reads, query
        self.name, self.kind, self.has_labels = column.name, column.kind, column.classes is not None
        self.option, self.companion = next(iter(stated.items()), (None, None))
        numbers = {name: number for number, name in enumerate(forest.schema.measures)}
        names: dict[Input, str | None] = {"amount": column.name, "companion": self.companion}
        self._outputs = dict(zip(query.predictions, outputs))
        names |= {role: one.name for role, one in self._outputs.items()}
        self._measures = {role: numbers[name] for role, name in names.items() if name in numbers}
        self._labelled = {
            role: _labels_of(one) for role, one in self._outputs.items() if one.name not in numbers
        }
        self._rows, self.missing = self._count_rows()
        own = forest.schema.target
        labels_stay = folded(self.name) in map(folded, query.categorical) or (
            own.classes and own.name == self.name
        )
        is_text = column.kind == "text" and column.classes is not None and not labels_stay
        self.respelled = settle_spellings(self.name, self._rows, ()) if is_text else {}
        self.missing += sum(self._rows[label] for label in self.blanks)
        self.present = sum(self._rows.values()) - sum(self._rows[label] for label in self.blanks)
        if self.option and self.companion:
            companions = (cells["companion"] for cells in self._cells_with_target())
            check_companion(
                self.option, self.companion, forest.schema.measures[self.companion], companions, True
            )

    def labels(self) -> Iterable[str]:
        if self._column.classes is None:
            raise UsageError(
                f"the store cannot tell all values of {self.name!r} apart; rebuild it with that --target"
            )
        return {new for label in self._rows if (new := self.respelled.get(label, label)) is not None}

    @property
    def predictions(self) -> list[Predictions]:
        return [
            Predictions(role, one.name, one.kind, tuple(self._labelled.get(role, ())))
            for role, one in self._outputs.items()
        ]

    def cells(self, classes: tuple[str, ...] = ()) -> Iterator[list[np.ndarray]]:
        if not classes:
            self._require_amounts()
        places = {label: place for place, label in enumerate(classes)}
        codes = np.array(
            [places.get(self.respelled.get(one, one) or "", 0) for one in self._column.classes or ()]
        )
        for cells in self._cells_with_target():
            yield [
                codes[cells["class"]] if classes else cells["amount"],
                *(cells[role] for role in ("companion", *self._outputs) if role in cells),
            ]

    @cached_property
    def sketch(self) -> Sketch:
        """Without a measure, the few values that the codes tell apart show whether they are classes."""
        if "amount" in self._measures or self._column.classes is None or self.kind not in NUMBER_KINDS:
            return super().sketch
        values = np.array(list(map(float, self._rows)))
        return Sketch(values, values, np.array(list(self._rows.values()))).take(np.argsort(values))

    def lens(self, target: Target) -> Lens:
        if "amount" in target.inputs:
            self._require_amounts()
        spellings = {label: self.respelled.get(label, label) for label in self._rows}
        selections = self._column.classes or {}
        classes = [
            any_of(selections[old] for old in spellings if spellings[old] == new) for new in target.classes
        ]
        measures = {role: self._measures[role] for role in target.measures}
        return self._lens(target, tuple(classes) if "class" in target.inputs else (EVERY_ROW,), measures)

    def _lens(self, target: Target, classes: tuple[Selection, ...], measures: Mapping[Input, int]) -> Lens:
        labelled = {role: tuple(labels.values()) for role, labels in self._labelled.items()}
        return Lens(target=target, classes=classes, measures=measures, labelled=labelled)

    def _require_amounts(self) -> None:
        if "amount" not in self._measures:
            raise UsageError(
                f"the store has {self.name!r} only in bins; rebuild it with --measure {self.name!r} for a mean "
                f'or a quantile, or compare it with a cut, as in --target "{self.name} > {self._middle_cut}"'
            )

    @property
    def _middle_cut(self) -> str:
        schema = self._forest.schema
        cuts = schema.columns[schema.places[self.name]].cuts if self.name in schema.places else None
        return shown(cuts[len(cuts) // 2], self.kind) if cuts else "0"

    def _count_rows(self) -> tuple[dict[str, int], int]:
        """By label, and without a target. Amounts that have no classes count under an empty label."""
        labels, rows = list(self._column.classes or [""]), Counter[int]()
        is_grouped = self.option and TARGET_OPTIONS[self.option].counts_rows
        for sizes, cells in self._cells():
            sizes = np.nan_to_num(cells["companion"], posinf=0) if is_grouped else sizes
            rows.update(dict(enumerate(np.bincount(cells["class"] + 1, sizes).astype(np.int64).tolist(), -1)))
        return {label: rows[place] for place, label in enumerate(labels) if rows[place]}, rows[-1]

    def _cells_with_target(self) -> Iterator[dict[Input, np.ndarray]]:
        blanks = [place for place, label in enumerate(self._column.classes or ()) if label in self.blanks]
        for _, cells in self._cells():
            has_target = ~np.isin(cells["class"], [-1, *blanks])
            yield {role: one[has_target] for role, one in cells.items()}

    def _cells(self) -> Iterator[tuple[np.ndarray, dict[Input, np.ndarray]]]:
        """Each segment's rows by leaf, and its cells."""
        classes = tuple((self._column.classes or {"": EVERY_ROW}).values())
        for segment in self._forest.by(
            self._lens(self._forest.schema.target, classes, self._measures)
        ).segments:
            loaded = segment.load(self._reads.load)
            slots, cells = loaded.cells()
            if "amount" in cells:
                cells["class"][~np.isfinite(cells["amount"])] = -1
            yield loaded.rows(slots), cells


def _labels_of(output: StoredColumn) -> Mapping[str, Selection]:
    if output.classes is None:
        raise UsageError(
            f"the store has {output.name!r} only in bins; rebuild it with --measure {output.name!r}"
        )
    return output.classes
