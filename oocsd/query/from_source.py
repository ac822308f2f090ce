"""A forest for one use, straight from the source."""

from dataclasses import replace
from importlib import import_module
from threading import Thread

from oocsd.encoding.profile import Profiler
from oocsd.options.groups import Reading
from oocsd.options.query import Query
from oocsd.query.sides import Sides
from oocsd.query.source_sides import SidedDataset
from oocsd.readers.database import Engine
from oocsd.readers.dataset import open_dataset
from oocsd.readers.sources import Sources
from oocsd.readers.units import named_unit, with_units
from oocsd.runtime import Runtime
from oocsd.store.building import ForestBuilder
from oocsd.tree.forest import Forest


def grow_forest(sources: Sources, query: Query, runtime: Runtime) -> tuple[Forest, Sides | None]:
    """Segments stay in RAM as far as the budget allows. The rest go to temporary shards."""
    Thread(target=import_module, args=["oocsd.kernels.compiling"]).start()  # numba loads while DuckDB reads
    with open_dataset(
        sources, query.part(Reading), query, Engine.within(runtime), measures=query.expressions
    ) as dataset:
        sided = SidedDataset(dataset, sources, query) if query.has_sides else None
        view = (sided.dataset if sided else dataset).view(query.predictions)
        view = with_units(dataset.database, view, query)
        unit = named_unit(view, query)
        unused = (*filter(None, [unit]), *(sided.unused if sided else ()))
        view = sided.marked(view) if sided else view
        schema = Profiler(dataset.database, runtime, view, query.is_tuned).new_schema(
            query, query, dataset.notes, unused=unused
        )
    is_apart = query.holdout or query.is_tuned
    schema = replace(schema, unit=unit, target=schema.target.for_parting() if is_apart else schema.target)
    room, engine = runtime.room_for_trees // (2 if query.holdout else 1), dataset.database.engine
    forest = ForestBuilder(engine, view, schema, engine.scratch, durable=False).build(runtime, room)
    return forest, sided.sides_in(schema) if sided else None
