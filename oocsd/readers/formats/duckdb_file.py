"""DuckDB's own files, attached read-only."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oocsd.readers.database import Database, QueryError
from oocsd.readers.doubts import Unreadable
from oocsd.readers.formats.reader import Reader, ReadRequest, Staged
from oocsd.readers.formats.staging import stage_query
from oocsd.sql import constant, identifier

_TABLES = """
    SELECT if(table_schema = 'main', '', table_schema || '.') || table_name, table_schema, table_name
    FROM information_schema.tables WHERE table_catalog = 'attached' ORDER BY 2, 3
"""


def _stage(request: ReadRequest) -> Staged:
    with _attached(request) as database:
        tables = {name: path for name, *path in database.run(_TABLES)}
        path = tables[request.chosen_table(list(tables))]
        return stage_query(database, ".".join(map(identifier, ["attached", *path])))


def _tables(request: ReadRequest) -> list[str]:
    with _attached(request) as database:
        return [name for name, *_ in database.run(_TABLES)]


@contextmanager
def _attached(request: ReadRequest) -> Iterator[Database]:
    """A connection that reaches only this file, since its views may come from anyone."""
    path = request.local_path()
    try:
        with request.database.confined([path, Path(f"{path}.wal")]) as confined:
            confined.run(f"ATTACH {constant(str(path))} AS attached (TYPE duckdb, READ_ONLY)")
            yield confined
    except QueryError as error:
        if error.is_forbidden:
            raise Unreadable(
                "its view reaches outside the database, which oocsd does not allow; "
                "name the view's own files as the source, or save its rows as a table"
            ) from error
        causes = {"encrypted": "it has a password", "lock": "another program has it open for writing"}
        cause = next((cause for word, cause in causes.items() if f" {word} " in error.full_text), error)
        raise Unreadable(str(cause)) from error


READER = Reader(
    "DuckDB",
    _stage,
    "typed",
    named_suffixes=(".duckdb", ".ddb"),
    magic=b".{8}DUCK",
    options=("table",),
    tables=_tables,
)
