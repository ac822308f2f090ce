"""`--sql`: the user's own query over the sources, as one more source."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

from oocsd.errors import UsageError
from oocsd.notes import about
from oocsd.options.groups import Reading, Shape
from oocsd.readers.database import Database, QueryError
from oocsd.readers.dataset import options_for, read_dataset
from oocsd.readers.formats.postgres import is_server
from oocsd.readers.formats.reader import Reader, ReadRequest, Source, Staged
from oocsd.readers.formats.staging import stage_query
from oocsd.readers.locations import as_list, as_path, source_name, store_path
from oocsd.readers.sources import Sources, find_sources
from oocsd.readers.syntax.trees import statement_tree
from oocsd.readers.table import Declared, Table
from oocsd.readers.union.structs import with_typed_members
from oocsd.sql import identifier
from oocsd.text import counted, folded, listing

ALL_SOURCES = "source"


@dataclass(frozen=True)
class _Query:
    """Its text comes from the options of the call, and from nowhere else."""

    given: list[Any]
    named: dict[str, Sources]


def find_queried(source: Any, sql: str | None, partitions: Collection[str] = ()) -> Sources:
    """Without a query, just the sources. So too for a lone server, which runs the query itself."""
    if sql is None or (len(as_list(source)) == 1 and is_server(as_list(source)[0])):
        return find_sources(source, partitions)
    given = list(source.values()) if isinstance(source, Mapping) else as_list(source)
    names = list(source) if isinstance(source, Mapping) else list(map(_name_of, given))
    named = {
        name: find_sources([one for own, one in zip(names, given) if own == name])
        for name in dict.fromkeys(names)
    }
    everything = sum(named.values(), Sources())
    query = Source(Path(f"<query of {source_name(given)}>"), _READER, frame=_Query(given, named))
    return Sources((query,), everything.places, queried=everything.inputs.files)


def find_sides(old: Any, new: Any, sql: str | None, partitions: Collection[str] = ()) -> Sources:
    """The files of both, the old first. A query is run on each."""
    if any(map(store_path, (old, new))):
        raise UsageError(
            "a store must hold both sides; append to it, and name them with --before and --after"
        )
    sides = [find_sources(one, partitions) for one in (old, new)]
    both = find_sources([*as_list(old), *as_list(new)], partitions)
    if shared := sum(len(side.files) for side in sides) - len(both.files):
        raise UsageError(f"the sides overlap: {counted(shared, 'file')} would be in both")
    if sql is not None:
        sides = [find_queried(one, sql) for one in (old, new)]
        both = sides[0] + sides[1]
    names = [source_name(old), source_name(new)]
    if names[0] == names[1]:  # their folders may tell them apart
        paths = [as_path(as_list(one)[0]) for one in (old, new)]
        names = ["/".join(path.absolute().parts[-2:]) for path in paths if path]
    if len(set(names)) < 2:
        names = ["old", "new"]
    return replace(both, sides=tuple(zip(names, (len(side.files) for side in sides))))


def _name_of(source: Any) -> str:
    """A file's or folder's name up to its first dot. A pattern goes by its folder."""
    parts = path.absolute().parts if (path := as_path(source)) else (type(source).__name__,)
    return next(part for part in reversed(parts) if not re.search(r"[*?]", part)).partition(".")[0]


def _stage(request: ReadRequest) -> Staged:
    database, reading, query = request.database, request.reading, request.frame
    text, notes = str(reading.sql).strip().rstrip(";"), list[str]()
    wanted, offered = set(_tables_named(_parsed(database, text))), _tables_offered(database, query)
    tables = dict[tuple[str, str], Table]()
    for name in dict.fromkeys(name for name in (*offered, ALL_SOURCES) if folded(name) in wanted):
        sources, table = offered.get(name) or (find_sources(query.given), None)
        own = options_for(sources.files, replace(reading, table=table or reading.table))
        dataset = read_dataset(database, sources, own, Shape(no_time_parts=True))
        notes += (about(name, note) for note in dataset.notes)
        schema, _, bare = name.partition(".") if table and "." in name else ("main", "", name)
        tables[identifier(schema), identifier(bare)] = dataset.table
    named = [path for sources in query.named.values() for path in sources.inputs.files]
    try:
        with database.confined(chain(named, *(one.paths for one in tables.values()))) as confined:
            for (schema, bare), one in tables.items():
                confined.run(f"CREATE SCHEMA IF NOT EXISTS {schema}")
                confined.run(f"CREATE OR REPLACE VIEW {schema}.{bare} AS {_rows_of(one)}")
            staged = stage_query(confined, f"({text}\n)")
    except QueryError as error:
        names = f"The sources are called {listing([*offered, ALL_SOURCES], 20)}."
        if error.is_forbidden:
            raise UsageError(
                f"--sql may read only the sources that you name; add the file to those. {names}"
            ) from error
        is_unknown = "Table with name" in error.full_text
        raise UsageError(f"--sql failed: {error}{f' {names}' * is_unknown}") from error
    # The query sees a column with words as text. If that comes out as it went in, it is typed again.
    with_words = (name for one in tables.values() for name, field in one.fields.items() if field.text_sql)
    declared: dict[str, Declared] = {**dict.fromkeys(with_words, "words"), **staged.declared}
    return replace(staged, declared=declared, notes=tuple(notes))


def _rows_of(table: Table) -> str:
    cells = (
        f"{with_typed_members(table, name)} AS {identifier(name)}"
        for name, field in table.fields.items()
        if not field.spelling.path
    )
    return f"SELECT {', '.join(cells)} FROM {table.scan}"


def _parsed(database: Database, text: str) -> Any:
    tree = statement_tree(database, text)
    if tree["error"] or len(tree["statements"]) != 1:
        raise UsageError(f"--sql must be one SELECT: {tree.get('error_message', 'this is several, or none')}")
    return tree


def _tables_named(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and node.get("type") == "BASE_TABLE":
        schema = node["schema_name"]
        yield folded(f"{schema}.{node['table_name']}" if schema not in ("", "main") else node["table_name"])
    for part in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _tables_named(part)


def _tables_offered(database: Database, query: _Query) -> dict[str, tuple[Sources, str | None]]:
    """Each source by its name, and each sheet or table in it by its own, and after that of its file."""
    offered = dict[str, list[tuple[Sources, str | None]]]()
    for name, sources in query.named.items():
        tables = sources.files[0].tables(database)
        for table in tables:
            for own_name in (table, f"{name}.{table}"):
                offered.setdefault(own_name, []).append((sources, table))
        if name not in tables:
            offered.setdefault(name, []).append((sources, None))
    return {name: found[0] for name, found in offered.items() if len(found) == 1}


_READER = Reader("query", _stage, cells="typed", options=tuple(one.name for one in fields(Reading)))
