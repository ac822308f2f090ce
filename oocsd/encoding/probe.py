"""The `Probe` of a table's target."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from oocsd.encoding.codes import code_sql, prediction_sql
from oocsd.encoding.labels import commonest_labels, label_sql
from oocsd.encoding.tallies import tallied_numbers
from oocsd.options.groups import MAX_CLASSES
from oocsd.options.query import Query
from oocsd.readers.database import BATCH_ROWS, Database, explained
from oocsd.readers.syntax.expressions import Expression
from oocsd.readers.view import View
from oocsd.sql import constant
from oocsd.targets.probe import Predictions, Probe
from oocsd.tree.schema import Column


class TableProbe(Probe):
    def __init__(self, database: Database, view: View, query: Query | None = None) -> None:
        self._database, self._view, self.query = database, view, query or Query()
        target = view.target
        self.name, self.kind, self.respelled = target.name, target.kind, view.respelled
        self.option, self.companion = view.option, view.companion.name if view.companion else None
        with view.reading_target():
            present = f"{view.size_sql} FILTER ({target.presence().sql})"
            if not view.is_grouped and self.kind != "float":
                present = f"count({target.sql})"  # for a whole column, the footers have that
            # Only their sketch tells whether such numbers are amounts, and it counts them on the way.
            is_sketched = self.kind == "float" and not view.option and self.query.amounts is None
            [(rows, found)] = database.run(
                f"SELECT {view.size_sql}, {0 if is_sketched else present} {view.rows(with_target=False)}"
            )
            self.present = int(self.sketch.counts.sum()) if is_sketched else found or 0
        self.missing = (rows or 0) - self.present

    def labels(self) -> Iterable[str]:
        if self._view.labels is not None:
            return self._view.labels
        with explained(f"cannot read the target {self.name!r}"):
            return self._labels_of(self._view.target)

    def _labels_of(self, cells: Expression) -> Iterable[str]:
        label = label_sql(cells.sql, cells.kind)
        return commonest_labels(self._database, self._view, label, (), MAX_CLASSES + 1)

    def sizes_before_filter(self, classes: tuple[str, ...]) -> Mapping[str, float]:
        if not (view := self._view).where:
            return {}
        # The filter may be there to keep out the rows in which an expression fails.
        label, size = label_sql(f"try({view.target.sql})", self.kind), f"try({view.companion_sql or 1})"
        rows = replace(view, where=None).rows(with_target=False, with_empty=True)
        sums = ", ".join(f"coalesce(sum({size}) FILTER ({label} = {constant(one)}), 0)" for one in classes)
        with view.reading_target():
            return dict(zip(classes, self._database.run(f"SELECT {sums} {rows}")[0]))

    @cached_property
    def predictions(self) -> list[Predictions]:
        def of(role: str, one: Expression) -> Predictions:
            labels = self._labels_of(one) if one.kind == "text" else ()
            return Predictions(role, one.name, one.kind, tuple(sorted(labels)))

        return list(map(of, self.query.predictions, self._view.predictions))

    def amounts(self) -> Iterator[list[np.ndarray]]:
        each_row = super().amounts()
        return (
            tallied_numbers(self._database, self._view, self._view.target.amount_sql, View.rows) or each_row
        )

    def cells(self, classes: tuple[str, ...] = ()) -> Iterator[list[np.ndarray]]:
        database, view = self._database, self._view
        own = Column(self.name, self.kind, labels=classes)
        cells = [
            code_sql(database, view.target.sql, own) if classes else view.target.amount_sql,
            *([view.companion.amount_sql] if view.companion else []),
            *(
                prediction_sql(database, one, found.labels)
                for one, found in zip(view.predictions, self.predictions)
            ),
        ]
        return database.stream(
            f"SELECT {', '.join(cells)} {view.rows()}", min(BATCH_ROWS, 3 * BATCH_ROWS // len(cells))
        )
