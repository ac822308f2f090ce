"""A forest for one use, straight from the source."""

from contextlib import AbstractContextManager

from oocsd.encoding.bins import Coded
from oocsd.encoding.profile import Profiler
from oocsd.kernels import load_numba
from oocsd.options.groups import Reading
from oocsd.options.query import Query
from oocsd.query.sides import Sides
from oocsd.query.source_periods import with_periods
from oocsd.query.source_sides import SidedDataset
from oocsd.readers.database import Engine
from oocsd.readers.dataset import Dataset, Earlier, open_dataset
from oocsd.readers.sources import Sources
from oocsd.readers.units import coding_units, named_unit, with_units
from oocsd.readers.view import View
from oocsd.runtime import Runtime
from oocsd.store.building import ForestBuilder
from oocsd.tree.forest import Forest
from oocsd.tree.schema import Schema


def forest_of(sources: Sources, query: Query, runtime: Runtime) -> tuple[Forest, Sides | None]:
    """With the cuts and labels that a look through the columns finds."""
    load_numba()
    with open_source(sources, query, runtime) as dataset:
        sided = SidedDataset(dataset, sources, query)
        view = (
            sided.dataset.view_without_target() if query.is_drift else sided.dataset.view(query.predictions)
        )
        view = dataset.with_measures(view, [query.value] if query.value else [], "value")
        unit, view = named_unit(view, query), sided.marked(view)
        view = with_periods(dataset.database, view, query) if query.over else view
        profiler = Profiler(dataset.database, runtime, view, query)
        schema = profiler.new_schema(dataset.notes, unused=(*filter(None, [unit]), *sided.unused))
        schema = with_units(dataset.database, view, schema, query)
    forest = grow_forest(dataset, view, schema, query, runtime, profiler.coded)
    return forest, sided.sides_in(schema)


def open_source(
    sources: Sources, query: Query, runtime: Runtime, earlier: Earlier | None = None
) -> AbstractContextManager[Dataset]:
    return open_dataset(
        sources, query.part(Reading), query, Engine.within(runtime), earlier, query.expressions
    )


def grow_forest(
    dataset: Dataset, view: View, schema: Schema, query: Query, runtime: Runtime, coded: Coded | None = None
) -> Forest:
    """Segments stay in RAM as far as the budget allows. The rest go to temporary shards."""
    room, engine = runtime.room_for_trees // (2 if query.holdout else 1), dataset.database.engine
    view = coding_units(view, schema)
    return ForestBuilder(
        engine, view, schema, engine.scratch, durable=False, coded=coded or {}, keeps_order=not query.written
    ).build(runtime, room)
