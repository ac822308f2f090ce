"""The two sides of a table that is read from its source. A helper column tells them apart."""

from dataclasses import replace

from oocsd.columns.labels import key_sql
from oocsd.encoding.labels import label_sql
from oocsd.options.query import Query
from oocsd.query.sides import MOST_VALUES_SHOWN, Sides, check_sides, sides_of_filters, sides_of_values
from oocsd.readers.database import explained
from oocsd.readers.dataset import Dataset
from oocsd.readers.sources import Sources
from oocsd.readers.syntax.expressions import Expression, resolve, resolve_filter
from oocsd.readers.table import Field
from oocsd.readers.view import NO_TARGET, Helper, View
from oocsd.sql import conjunction, identifier
from oocsd.tree.schema import FIRST_VALUE, Column, Item, Schema


class SidedDataset:
    """`dataset` has just the rows of both sides, if the query has any."""

    def __init__(self, dataset: Dataset, sources: Sources, query: Query) -> None:
        self.dataset = dataset
        self._sides: Sides | None = None
        self._is_filtered = not sources.sides and query.by not in dataset.table.fields
        if not query.has_sides or query.expected is not None:
            return
        self._where = dataset.filter()
        if sources.sides:
            self.dataset, self._sides, self._after = self._by_sources(dataset, sources)
            return
        sides = sides_of_filters(query) if query.by is None else self._by_values(dataset, query)
        assert sides.tests
        before, after = (
            resolve_filter(dataset.database, dataset.table, text, flag)
            for text, flag in zip(sides.tests, ("--before", "--after"))
        )
        inputs = tuple(dict.fromkeys(before.columns + after.columns))
        if query.by is None:
            counts = (
                f"count(*) FILTER ({test})"
                for test in (before.sql, after.sql, f"{before.sql} AND {after.sql}")
            )
            with explained("cannot work out --before and --after"):
                check_sides(
                    sides,
                    dataset.database.run(f"SELECT {', '.join(counts)} {self._rows(dataset, inputs)}")[0],
                )
        where = conjunction(f"({text})" for text in (dataset.shape.where, sides.either) if text)
        self.dataset = replace(dataset, shape=replace(dataset.shape, where=where))
        self._sides, self._after = replace(sides, inputs=inputs), after

    @property
    def unused(self) -> tuple[str, ...]:
        """The columns that define the sides and tell no more. A filter's may also tell the periods of a side."""
        return self._sides.inputs if self._sides and not self._is_filtered else ()

    def marked(self, view: View) -> View:
        """With the helper. A finding's SQL is for both sides, so it gets only the user's own filter."""
        if not self._sides:
            return view
        column = Column(view.table.free_name("side"), "boolean", labels=("false", "true"), is_helper=True)
        helper = Helper(column, f"coalesce({self._after.sql}, false)::UTINYINT", self._after.columns)
        where = view.where and replace(view.where, source_sql=self._where.source_sql if self._where else "")
        return replace(view, where=where, helpers=(*view.helpers, helper))

    def sides_in(self, schema: Schema) -> Sides | None:
        return self._sides and replace(self._sides, after=Item.of(len(schema.columns) - 1, [FIRST_VALUE + 1]))

    def _by_sources(self, dataset: Dataset, sources: Sources) -> tuple[Dataset, Sides, Expression]:
        assert sources.sides
        (before, first_files), (after, _) = sources.sides
        earlier = set(map(id, sources.files[:first_files]))
        later = {
            file.path: "true"
            for one, file in zip(dataset.sources, dataset.table.files)
            if id(one) not in earlier
        }
        table, name = dataset.table.with_field("is after", Field("BOOLEAN", "false", later))
        test = Expression(name, identifier(name), "", "BOOLEAN", (name,))
        return replace(dataset, table=table), Sides((before, after), inputs=(name,)), test

    def _by_values(self, dataset: Dataset, query: Query) -> Sides:
        by = resolve(dataset.database, dataset.table, str(query.by), "--by")
        label = label_sql(by.sql, by.kind)
        groups = f"SELECT {label} AS label, count(*) AS n {self._rows(dataset, by.columns)} GROUP BY {by.sql}"
        is_caseless = by.is_column and dataset.table.fields[by.name].spelling.is_caseless
        sides = f"SELECT first(label ORDER BY n DESC, label), sum(n) FROM ({groups})"
        with explained(f"cannot read --by {by.name!r}"):
            key = key_sql("label") if is_caseless else "label"
            rows = dict(dataset.database.run(f"{sides} GROUP BY {key} LIMIT {MOST_VALUES_SHOWN + 2}"))
        return sides_of_values(by.name, by.is_column, by.kind, rows, query)

    def _rows(self, dataset: Dataset, names: tuple[str, ...]) -> str:
        return View(dataset.table, NO_TARGET, self._where).rows(names)
