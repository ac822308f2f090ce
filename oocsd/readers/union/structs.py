"""The members of structs, as columns such as `user.plan`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from oocsd.columns.types import Spelling
from oocsd.readers.database import Database
from oocsd.readers.table import Field, Table
from oocsd.readers.union.footers import PageCost
from oocsd.sql import identifier, member

MOST_MEMBERS = 500  # a struct with more is really a map, whose keys are data


def members_of(database: Database, type: str) -> dict[str, str]:
    """Their types. Anything but a struct has none."""
    is_struct = type.startswith("STRUCT(") and type.endswith(")")
    return database.types(f"SELECT unnest(NULL::{type})") if is_struct else {}


def with_members(database: Database, table: Table, weights: Mapping[str, PageCost]) -> Table:
    """Each follows its struct, which stays for expressions. A column that has the same name goes before it."""
    fields, taken = dict[str, Field](), {name.casefold() for name in table.fields}
    for name, field in table.fields.items():
        fields[name], leaves = field, list(_leaves(database, field.type, (name,)))
        for path, type in leaves if len(leaves) <= MOST_MEMBERS else ():
            if (own_name := ".".join(path)).casefold() not in taken:
                taken.add(own_name.casefold())
                weight = weights.get(", ".join(path).casefold(), PageCost())
                sql = member(f"({field.sql})", path[1:])
                fields[own_name] = Field(type, sql, spelling=Spelling(path=path), **vars(weight))
    return replace(table, fields=fields)


def with_typed_members(table: Table, name: str) -> str:
    """SQL for a column. The members of a JSON object are typed only as columns, and so are put back in it."""
    members = (own for own in table.fields.values() if own.spelling.path[:1] == (name,))
    if all(own.sql == member(f"({table.fields[name].sql})", own.spelling.path[1:]) for own in members):
        return table.fields[name].text_sql or table.cell(name)
    return f"if({table.cell(name)} IS NULL, NULL, {_typed_struct(table, (name,))})"


def _typed_struct(table: Table, path: tuple[str, ...]) -> str:
    below = {
        own.spelling.path: name
        for name, own in table.fields.items()
        if own.spelling.path[: len(path)] == path
    }
    if path in below:
        return table.fields[below[path]].text_sql or table.cell(below[path])
    names = dict.fromkeys(own[len(path)] for own in below)
    members = (f"{identifier(name)} := {_typed_struct(table, (*path, name))}" for name in names)
    return f"struct_pack({', '.join(members)})"


def _leaves(database: Database, type: str, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    members = members_of(database, type)
    for name, own in members.items():
        yield from _leaves(database, own, (*path, name))
    if not members and len(path) > 1:
        yield path, type
