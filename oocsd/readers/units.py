"""Keys whose rows may not be independent, as columns of hashes."""

from collections.abc import Iterable
from dataclasses import replace

from oocsd.errors import find_name
from oocsd.options.query import Query
from oocsd.readers.database import Database, explained
from oocsd.readers.keys import is_named_as_key
from oocsd.readers.view import Helper, View
from oocsd.sql import identifier
from oocsd.tree.schema import Column

# Units that share a hash are still independent of all others, and so many give a variance to within 5%.
# With the two codes that every column has, they fill ten bits.
HASHES = 1022

_MOST_KEYS = 3  # each adds a column to every leaf
_LEAST_VALUES = 30  # by DuckDB's rough count; fewer units give no variance to go by
_LEAST_REPEATS = 1.5  # with fewer rows to a unit, rows are nearly independent anyway


def named_unit(view: View, query: Query) -> str | None:
    """As the table spells it."""
    return query.unit and find_name(query.unit, view.table.fields, hint=" (for --unit)")


def with_units(database: Database, view: View, query: Query) -> View:
    """With hashes of the unit that is named, or else of each key that could turn out to be one."""
    if unit := named_unit(view, query):
        return with_hashes_of(view, [unit])
    return view if query.no_unit else with_hashes_of(view, _repeating_keys(database, view))


def with_hashes_of(view: View, keys: Iterable[str]) -> View:
    def helper(key: str) -> Helper:
        name, labels, cell = (
            view.table.free_name(f"unit of {key}"),
            tuple(map(str, range(HASHES))),
            identifier(view.table.text_name(key)),
        )
        column = Column(name, "integer", labels=labels, is_helper=True, unit_of=key)
        # As text, a key has the same hash in every file, whatever the width of its type.
        return Helper(column, f"if({cell} IS NULL, NULL, hash({cell}::VARCHAR) % {HASHES})", (key,))

    return replace(view, helpers=(*view.helpers, *map(helper, keys)))


def _repeating_keys(database: Database, view: View) -> list[str]:
    """Those with the most rows to a value first."""
    repeats = {}
    for name, field in view.table.fields.items():
        if field.kind and name not in view.target_inputs and is_named_as_key(name, surely=True):
            cell = identifier(name)
            with explained(f"cannot read column {name!r}", "--no-unit leaves it alone"):
                [(rows, values)] = database.run(
                    f"SELECT {view.size_sql}, approx_count_distinct({cell}) {view.rows([name])} AND {cell} IS NOT NULL"
                )
            if values >= _LEAST_VALUES and rows >= _LEAST_REPEATS * values:
                repeats[name] = rows / values
    return sorted(repeats, key=lambda name: -repeats[name])[:_MOST_KEYS]
