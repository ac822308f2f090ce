"""DuckDB's own files, attached read-only."""

from collections.abc import Iterator
from contextlib import contextmanager

from oocsd.errors import DataError
from oocsd.options import Reading
from oocsd.readers.database import Database, QueryError
from oocsd.readers.reader import Reader, Source, Staged, chosen_table, local_file
from oocsd.readers.staging import stage_query
from oocsd.sql import constant, identifier

_CATALOG = "attached"


def _stage(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    with _attached(database, source) as tables:
        return stage_query(database, tables[chosen_table(list(tables), reading.table, source)])


def _tables(database: Database, source: Source) -> list[str]:
    with _attached(database, source) as tables:
        return list(tables)


@contextmanager
def _attached(database: Database, source: Source) -> Iterator[dict[str, str]]:
    """Yields the SQL for each table and view, by its name. Only the schema `main` goes unsaid."""
    try:
        path = constant(str(local_file(source.path).absolute()))
        database.run(f"ATTACH {path} AS {_CATALOG} (TYPE duckdb, READ_ONLY)")
        found = database.run(
            "SELECT table_schema, table_name FROM information_schema.tables "
            f"WHERE table_catalog = '{_CATALOG}' ORDER BY ALL"
        )
        yield {
            f"{schema}.{name}".removeprefix("main."): f"{_CATALOG}.{identifier(schema)}.{identifier(name)}"
            for schema, name in found
        }
        database.run(f"DETACH {_CATALOG}")
    except QueryError as error:
        causes = {"encrypted": "it has a password", "lock": "another program has it open for writing"}
        cause = next((cause for word, cause in causes.items() if f" {word} " in error.full_text), error)
        raise DataError(f"cannot read {source.path}: {cause}") from error


READER = Reader(
    "DuckDB",
    _stage,
    "typed",
    named_suffixes=(".duckdb", ".ddb"),
    magic=b".{8}DUCK",
    options=("table",),
    tables=_tables,
)
