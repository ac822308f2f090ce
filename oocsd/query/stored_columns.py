"""What a store holds of the columns and expressions that a target can be made from."""

from collections.abc import Mapping
from dataclasses import dataclass

from oocsd.columns.types import NUMBER_KINDS, Kind
from oocsd.errors import UsageError, find_name
from oocsd.options.groups import MAX_CLASSES
from oocsd.targets.probe import MOST_NUMBERS_AS_CLASSES
from oocsd.text import folded
from oocsd.tree.schema import FIRST_VALUE, Column, Item, Schema
from oocsd.tree.selection import CLASS_LEVEL, Selection


@dataclass(frozen=True)
class StoredColumn:
    name: str
    kind: Kind
    classes: Mapping[str, Selection] | None  # by label, if the store can tell all of its values apart
    inputs: tuple[str, ...]  # the columns that it is made from
    source_sql: str | None  # None for an expression that the store was built with


def as_stored(schema: Schema, text: str) -> str:
    """A column's name in the store's spelling. An expression stays as it is."""
    names = [*schema.places, *schema.left_out]
    is_column = text not in schema.measures and folded(text) in map(folded, names)
    return find_name(text, names) if is_column else text


def stored_column(schema: Schema, name: str) -> StoredColumn | None:
    """None for an expression that the store was not built with."""
    own, places = schema.target, schema.places
    type = schema.types.get(name)
    inputs = (name,) if type else schema.expression_inputs.get(name, ())
    if name == own.name and "class" in own.inputs:
        classes = {label: Item.of(CLASS_LEVEL, [code]) for code, label in enumerate(own.classes, 1)}
        return StoredColumn(name, own.kind, classes, inputs, None)
    sql = type.in_source(name) if type else None
    if name in places:
        column = schema.columns[places[name]]
        return StoredColumn(name, column.kind, _classes_of(column, places[name]), inputs, sql)
    if name in schema.measures:
        return StoredColumn(name, schema.measures[name], None, inputs, sql)
    if name in schema.left_out:
        raise UsageError(f"this store does not hold the column {name!r}; rebuild it, or mine the source")
    return None


def targets_of(schema: Schema) -> list[str]:
    """The names that can be a --target as they are."""
    columns = [
        column.name
        for place, column in enumerate(schema.own_columns if schema.is_open else ())
        if not column.tag_of
        and len(_classes_of(column, place) or ()) > 1
        and len(column.points) <= MOST_NUMBERS_AS_CLASSES
    ]
    return list(dict.fromkeys(filter(None, [schema.target.name, *schema.measures, *columns])))


def _classes_of(column: Column, place: int) -> dict[str, Selection] | None:
    """The leaves of each of its values, by label. None unless its codes tell them all apart."""
    if column.cuts is None:
        labels = {column.labels[code - FIRST_VALUE]: Item.of(place, [code]) for code in column.live_codes}
        return None if column.split or column.largest_other or len(labels) > MAX_CLASSES else dict(labels)
    if column.has_words or len(column.points) <= len(column.all_cuts) or column.kind not in NUMBER_KINDS:
        return None
    edges, bits = column.fine_edges, column.fine_bits
    return {
        str(float(value) if column.kind == "float" else value): Item.of_ranges(
            place, [(edges[n], edges[n + 1])], bits
        )
        for n, value in column.points
        if not isinstance(value, str)  # infinite targets are left out
    }
