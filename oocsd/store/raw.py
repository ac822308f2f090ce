"""A forest for one use, straight from the source."""

from typing import Any

from oocsd.encoding.profile import Profiler
from oocsd.options import Reading, Shape
from oocsd.readers.database import Engine
from oocsd.readers.dataset import open_table
from oocsd.readers.sources import find_sources
from oocsd.readers.view import open_view
from oocsd.runtime import Runtime
from oocsd.store.planting import Planter
from oocsd.tree.forest import Forest


def grow_forest(
    source: Any,
    reading: Reading,
    shape: Shape,
    runtime: Runtime,
    numeric_target: bool | None,
    will_split: bool,
) -> Forest:
    """Segments stay in RAM as far as the budget allows. The rest go to temporary shards."""
    notes: list[str] = []
    sources = find_sources(source, notes)
    engine = Engine.within(runtime)
    with engine.connect() as database:
        table = open_table(database, sources, reading, shape, notes)
        view = open_view(database, table, shape.target, shape.where)
        schema = Profiler(database, runtime, view).new_schema(shape, numeric_target, notes)
    # Once rows with different numeric targets are merged, they cannot be parted again.
    merge = not (will_split and schema.target.is_numeric)
    room = runtime.room_for_trees // (2 if will_split else 1)
    return Planter(engine, view, schema, engine.scratch, durable=False, merge=merge).plant_all(runtime, room)
