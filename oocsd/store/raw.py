"""A forest for one use, straight from the source."""

from oocsd.encoding.profile import Profiler
from oocsd.options import Reading, Shape
from oocsd.readers.database import Engine
from oocsd.readers.dataset import open_dataset
from oocsd.readers.sources import Sources
from oocsd.runtime import Runtime
from oocsd.store.planting import Planter
from oocsd.tree.forest import Forest


def grow_forest(
    sources: Sources,
    reading: Reading,
    shape: Shape,
    runtime: Runtime,
    numeric_target: bool | None,
    will_split: bool,
) -> Forest:
    """Segments stay in RAM as far as the budget allows. The rest go to temporary shards."""
    with open_dataset(sources, reading, shape, Engine.within(runtime)) as dataset:
        view = dataset.view()
        schema = Profiler(dataset.database, runtime, view).new_schema(shape, numeric_target, dataset.notes)
    # Once rows with different numeric targets are merged, they cannot be parted again.
    merge = not (will_split and schema.target.is_numeric)
    room = runtime.room_for_trees // (2 if will_split else 1)
    engine = dataset.database.engine
    return Planter(engine, view, schema, engine.scratch, durable=False, merge=merge).plant_all(runtime, room)
