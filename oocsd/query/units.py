"""Whether rows are independent, and the hold-out that suits them."""

from dataclasses import replace

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.units import Units
from oocsd.errors import DataError
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.readers.keys import is_named_as_key
from oocsd.text import counted
from oocsd.tree.forest import SegmentKeeper
from oocsd.tree.sampling import split_forest
from oocsd.tree.schema import Item
from oocsd.tree.selection import Not

_FEW_UNITS = 30  # with fewer, Student's tails are so wide that the user should know


def with_found_unit(data: Data, query: Query, keeps_column: bool) -> Data:
    """Unless one was named: the key within whose values the target clusters most, if there is one."""
    forest, schema = data.forest, data.forest.schema
    names = dict.fromkeys(
        column.unit_of or column.name for column in schema.columns if not column.is_helper or column.unit_of
    )
    keys = [
        name
        for name in names
        if is_named_as_key(name, surely=True)
        and name not in schema.target_inputs
        and schema.units_place(name) is not None
    ]
    if not schema.unit and (query.no_unit or not keys):
        return data
    counter, objective = data.counter, forest.objective(query)
    if schema.unit:
        count = Units(counter, objective, schema.unit).cells.shape[1]
        few = (
            f"{schema.unit!r} has only about {counted(count, 'value')}, so its tests have few cases to go on."
        )
        return replace(data, notes=(*data.notes, few)) if count < _FEW_UNITS else data
    effects = {key: Units(counter, objective, key).clustering() for key in keys}
    if not effects[unit := max(keys, key=effects.__getitem__)]:
        return data
    note = (
        f"Rows with the same {unit!r} tend to have the same outcome, so tests and hold-outs count each {unit!r} "
        "as one case. --no-unit turns that off."
    )
    return replace(
        data,
        forest=replace(forest, schema=replace(schema, unit=unit)),
        columns=data.columns if keeps_column else data.without([unit]).columns or data.columns,
        notes=(*data.notes, note),
    )


def held_out_and_rest(data: Data, query: Query) -> tuple[Counter | None, Data]:
    forest, schema, runtime, share, seed = (
        data.forest,
        data.forest.schema,
        data.runtime,
        query.holdout,
        query.seed,
    )
    if share is None:
        return None, data
    if schema.unit is None:
        parts = split_forest(forest, share, seed, SegmentKeeper(runtime.scratch, runtime.room_for_trees // 2))
    else:
        place, counter = schema.units_place(schema.unit), data.counter
        assert place is not None
        codes = np.random.default_rng(seed).permutation(schema.columns[place].codes)
        drawn = Item.of(place, codes[: round(share * len(codes))].tolist())
        parts = counter.narrowed(drawn).forest, counter.narrowed(Not(drawn)).forest
    if not all(part.totals.rows for part in parts):
        what = f"the values of {schema.unit!r}" if schema.unit else counted(forest.totals.rows, "row")
        raise DataError(f"{what} are too few to split with --holdout {share}")
    return Counter(parts[0], runtime), replace(data, forest=parts[1])
