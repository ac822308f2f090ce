"""DuckDB's own files, attached read-only."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oocsd.errors import DataError
from oocsd.options.groups import Reading
from oocsd.readers.database import Database, QueryError
from oocsd.readers.formats.reader import Reader, Source, Staged, chosen_table, local_file
from oocsd.readers.formats.staging import stage_query
from oocsd.sql import constant, identifier

_CATALOG = "attached"


def _stage(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    with _attached(database, source) as (confined, tables):
        return stage_query(confined, tables[chosen_table(list(tables), reading.table, source)])


def _tables(database: Database, source: Source) -> list[str]:
    with _attached(database, source) as (_, tables):
        return list(tables)


@contextmanager
def _attached(database: Database, source: Source) -> Iterator[tuple[Database, dict[str, str]]]:
    """Yields a connection that reaches only this file, since its views may come from anyone.

    With it comes the SQL for each table and view, by its name. Only the schema `main` goes unsaid.
    """
    path = local_file(source.path).resolve()
    try:
        with database.confined([path, Path(f"{path}.wal")]) as confined:
            confined.run(f"ATTACH {constant(str(path))} AS {_CATALOG} (TYPE duckdb, READ_ONLY)")
            found = confined.run(
                "SELECT table_schema, table_name FROM information_schema.tables "
                f"WHERE table_catalog = '{_CATALOG}' ORDER BY ALL"
            )
            tables = {
                f"{schema}.{name}".removeprefix(
                    "main."
                ): f"{_CATALOG}.{identifier(schema)}.{identifier(name)}"
                for schema, name in found
            }
            yield confined, tables
    except QueryError as error:
        if error.is_forbidden:
            raise DataError(
                f"cannot read {source.path}: its view reaches outside the database, which oocsd does not allow; "
                "name the view's own files as the source, or save its rows as a table"
            ) from error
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
