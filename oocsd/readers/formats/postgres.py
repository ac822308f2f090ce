"""A table or query on a PostgreSQL server, streamed as Arrow in one read-only transaction."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from oocsd.errors import UsageError, needing
from oocsd.readers.database import QueryError
from oocsd.readers.doubts import Unreadable
from oocsd.readers.formats.json_cells import with_json_opened
from oocsd.readers.formats.postgres_types import fetched
from oocsd.readers.formats.reader import Reader, ReadRequest, Source, Staged
from oocsd.readers.formats.staging import stage_arrow
from oocsd.readers.locations import public_address, source_name
from oocsd.runtime.waiting import result_of

Outcome = TypeVar("Outcome")

_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")  # SQLAlchemy puts its driver's name after a plus
_BATCH_BYTES = 1 << 20  # the driver's own 16 MB, held a few times over, would not fit the least budget

# A scan that joined another one midway would give the rows in another order, and `append` would not know them.
_SETTINGS = (
    "SET TRANSACTION READ ONLY",
    "SET LOCAL client_encoding = 'UTF8'",
    "SET LOCAL synchronize_seqscans = off",
)
_TABLES = """
    SELECT nspname || '.' || relname, CASE WHEN pg_table_is_visible(one.oid) THEN relname::text END,
        one.oid::regclass::text
    FROM pg_class one JOIN pg_namespace ON relnamespace = pg_namespace.oid
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
    ORDER BY relispartition, 2, 1
"""


@dataclass(frozen=True)
class _Server:
    address: str = field(repr=False)  # it may hold a password


def is_server(source: Any) -> bool:
    return isinstance(source, str) and bool(_SCHEME.match(source))


def server_source(address: str) -> Source:
    """Like a frame, a server is known only by the rows that it gives."""
    address = _SCHEME.sub("postgresql://", address, count=1)
    # Where libpq and oocsd could disagree on where a password ends, a part of it might be shown or sent as a host.
    parts = re.fullmatch(r"postgresql://(?:[^@/]*@)?([^@?]*)(\?[^@]*)?", address)
    if not parts or public_address(address) != f"postgresql://{parts[1]}":
        raise UsageError(
            "a PostgreSQL address is postgresql://user@host:port/database; write any @ / ? # or ; in a name or "
            "password as %40 %2F %3F %23 or %3B, or keep the password in ~/.pgpass"
        )
    return Source(Path(f"<PostgreSQL {source_name(address)}>"), READER, frame=_Server(address))


def _stage(request: ReadRequest) -> Staged:
    with _connected(request) as cursor:
        return _interruptible(lambda: _copy(request, cursor), cursor.adbc_cancel)


def _copy(request: ReadRequest, cursor: Any) -> Staged:
    query = (request.reading.sql or "").strip().rstrip(";") or f"TABLE {_chosen_table(request, cursor)}"
    cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
    stream, labels = fetched(cursor, query)
    staged = with_json_opened(request.database, stage_arrow(request.database, stream))
    return replace(staged, declared=dict.fromkeys(labels, "labels"))


def _chosen_table(request: ReadRequest, cursor: Any) -> str:
    """As SQL. A table on the search path goes by its bare name too."""
    tables = cursor.execute(_TABLES).fetchall()
    names = {full if full == request.reading.table else bare or full: sql for full, bare, sql in tables}
    return names[request.chosen_table(list(names))]


def _tables(request: ReadRequest) -> list[str]:
    with _connected(request) as cursor:
        return [bare or full for full, bare, _ in cursor.execute(_TABLES).fetchall()]


@contextmanager
def _connected(request: ReadRequest) -> Iterator[Any]:
    with needing("postgres", "reading from PostgreSQL"):
        from adbc_driver_postgresql import dbapi

    try:
        connection = _interruptible(lambda: dbapi.connect(request.frame.address))
    except dbapi.Error as error:
        # Any other complaint of libpq's may quote the address.
        cause = re.search(r"connection to server .*|could not translate host name .*", str(error))
        raise Unreadable(
            cause[0] if cause else "the address or its options are not as psql takes them"
        ) from None
    try:
        with connection, connection.cursor() as cursor:
            for setting in _SETTINGS:
                cursor.execute(setting)
            yield cursor
    except (dbapi.Error, pa.ArrowException, OSError, QueryError) as error:
        if not (
            cause := re.search(
                r"(?:ERROR|FATAL): +(.*)|\[libpq\] (.*)", getattr(error, "full_text", str(error))
            )
        ):
            raise
        raise Unreadable(cause[1] or cause[2]) from None


def _interruptible(action: Callable[[], Outcome], cancel: Callable[[], None] | None = None) -> Outcome:
    """libpq ignores Ctrl-C while it waits for the server, so it works on another thread while this one listens."""
    thread = ThreadPoolExecutor(1)
    work = thread.submit(action)
    thread.shutdown(wait=False)
    try:
        return result_of(work)
    finally:
        while cancel and not work.done():
            cancel()
            wait([work], timeout=0.1)


READER = Reader("PostgreSQL", _stage, cells="typed", options=("table",), tables=_tables)
