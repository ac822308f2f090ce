"""A forest for one use, straight from the source."""

from dataclasses import replace

from oocsd.encoding.profile import Profiler
from oocsd.options import Reading, Shape
from oocsd.readers.database import Engine
from oocsd.readers.dataset import open_dataset
from oocsd.readers.sources import Sources
from oocsd.runtime import Runtime
from oocsd.store.building import ForestBuilder
from oocsd.tree.forest import Forest


def grow_forest(
    sources: Sources,
    reading: Reading,
    shape: Shape,
    runtime: Runtime,
    wants_amounts: bool | None,
    will_split: bool,
    is_tuned: bool,
) -> Forest:
    """Segments stay in RAM as far as the budget allows. The rest go to temporary shards."""
    with open_dataset(sources, reading, shape, Engine.within(runtime)) as dataset:
        view = dataset.view()
        schema = Profiler(dataset.database, runtime, view, is_tuned).new_schema(
            shape, wants_amounts, dataset.notes
        )
    if will_split or is_tuned:
        schema = replace(schema, target=schema.target.for_parting())
    room, engine = runtime.room_for_trees // (2 if will_split else 1), dataset.database.engine
    return ForestBuilder(engine, view, schema, engine.scratch, durable=False).build(runtime, room)
