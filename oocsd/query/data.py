"""The one way from a source or a store to the forest that a query is about."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from oocsd.counting.counter import Counter
from oocsd.options.query import Query
from oocsd.query.from_store import Asker
from oocsd.query.origin import Origin
from oocsd.query.periods import keep_to_recent_days
from oocsd.query.sides import Sides, sides_of_forecast
from oocsd.query.store_options import coarser_bins, refuse_rebuilds, usable_columns, with_unit
from oocsd.query.store_sides import store_sides
from oocsd.runtime import Runtime
from oocsd.store.foreign_sql import check_sql
from oocsd.store.records import source_notes
from oocsd.tree.forest import Forest


@dataclass(frozen=True)
class Data:
    """A forest, and how much of it this call may use."""

    name: str
    runtime: Runtime
    forest: Forest
    columns: tuple[int, ...]
    sides: Sides | None
    notes: tuple[str, ...]
    bins: int | None = None  # set where the call wants fewer than the store has
    bytes_read: int = 0  # from a store, so far

    @property
    def counter(self) -> Counter:
        return Counter(self.forest, self.runtime)

    def without(self, names: Collection[str]) -> "Data":
        """No condition may use these."""
        columns = self.forest.schema.columns
        return replace(
            self, columns=tuple(place for place in self.columns if columns[place].origin not in names)
        )

    def population(self, *notes: str) -> dict[str, Any]:
        """The fields that every result has."""
        return self.forest.population | {"source": self.name, "notes": [*self.notes, *notes]}


def open_data(origin: Origin, query: Query, runtime: Runtime) -> Data:
    forecast = None if query.expected is None else sides_of_forecast(query)
    if not (manifest := origin.manifest):
        from oocsd.query.from_source import forest_of  # a store is mined without loading DuckDB

        assert origin.sources
        forest, sides = forest_of(origin.sources, query, runtime)
        forest = forest if query.holdout else Counter(forest, runtime).made_ready().forest
        data = Data(
            origin.name, runtime, forest, forest.schema.predictors, sides or forecast, forest.schema.all_notes
        )
        return data.without(sides.inputs) if sides else data
    refuse_rebuilds(manifest, query)
    check_sql(manifest.forest.schema, runtime)
    asker = Asker(manifest.forest, query, runtime)
    if query.over:
        keep_to_recent_days(asker, query)
    sides = store_sides(asker, query) if query.has_sides and not forecast else forecast
    forest = with_unit(asker.ask(), query)
    columns = usable_columns(forest.schema, query, sides.inputs if sides else ())
    notes = (*forest.schema.all_notes, *source_notes(manifest.sources))
    return Data(
        origin.name,
        runtime,
        forest,
        columns,
        sides,
        notes,
        coarser_bins(manifest, query),
        asker.meter.bytes_read,
    )
