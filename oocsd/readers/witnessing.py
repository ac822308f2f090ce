"""Taking witnesses from the rows that a search will see, and looking for them in other data."""

from collections.abc import Sequence
from dataclasses import replace

from oocsd.columns.types import NUMBER_KINDS, TIME_KINDS
from oocsd.readers.database import Database
from oocsd.readers.table import Table
from oocsd.readers.view import View
from oocsd.results.witnesses import MOST_WITNESSES, Witnesses
from oocsd.sql import identifier, quoted
from oocsd.text import folded

_MOST_ROWS_HASHED = 20_000  # hashing every column is slow, and an even sample serves as well
_LEAST_OF_WHOLE_SOURCES = 8  # fewer rows may recur by chance


def take_witnesses(
    database: Database, view: View, columns: Sequence[str], rows: int, first_source: int
) -> Witnesses:
    """The least hashes among the view's `rows`, or among an even sample of them if they are many."""
    one_in = 1 if rows <= _MOST_ROWS_HASHED else rows // (2 * MOST_WITNESSES)
    table, origin = view.table.with_origins()
    with_origins = replace(view, table=table).rows([*columns, origin], one_in=one_in)
    found = database.run(
        f"SELECT {_hash_sql(table, columns)}, count(*), min({origin}) "
        f"{with_origins} GROUP BY 1 ORDER BY 1 LIMIT {MOST_WITNESSES}"
    )
    hashes, repeat = tuple(hash for hash, _, _ in found), any(count > 1 for _, count, _ in found)
    sources = tuple(first_source + file for _, _, file in found)
    return Witnesses(tuple(columns), hashes, _hasher(database, table, columns), repeat, sources)


def share_found(database: Database, view: View, witnesses: Witnesses | None) -> float | None:
    """The share of the witnesses that are among the view's rows. None if they could not be recognised there."""
    found = _matches(database, view, witnesses)
    return None if witnesses is None or found is None else len(found) / len(witnesses.hashes)


def holds_rows_again(database: Database, view: View, witnesses: Witnesses | None) -> bool:
    """Whether many witnesses, or all of one source, are among the view's rows, each once.

    Chance would match some of them twice.
    """
    found = _matches(database, view, witnesses) if witnesses and not witnesses.repeat else None
    if not witnesses or not found or max(found.values()) > 1:
        return False
    unmatched = {source for one, source in zip(witnesses.hashes, witnesses.sources or ()) if one not in found}
    of_whole_sources = sum(source not in unmatched for source in witnesses.sources or ())
    return len(found) >= MOST_WITNESSES / 4 or of_whole_sources >= _LEAST_OF_WHOLE_SOURCES


def _matches(database: Database, view: View, witnesses: Witnesses | None) -> dict[int, int] | None:
    """How often each witness occurs that does."""
    names = {folded(name): name for name in view.table.fields}
    if not witnesses or not witnesses.hashes or any(folded(name) not in names for name in witnesses.columns):
        return None
    columns = [names[folded(name)] for name in witnesses.columns]
    if _hasher(database, view.table, columns) != witnesses.hasher:
        return None
    hashes = f"SELECT {_hash_sql(view.table, columns)} AS witness {view.rows(columns)}"
    wanted = f"witness IN (SELECT unnest({list(witnesses.hashes)}))"
    return dict(database.run(f"SELECT witness, count(*) FROM ({hashes}) WHERE {wanted} GROUP BY witness"))


def _canonical(table: Table, name: str) -> str:
    """SQL, with {} for the cell, that gives the same value whichever format has carried it."""
    kind = table.fields[name].kind
    if kind in NUMBER_KINDS:
        return "try_cast({} AS FLOAT) + 0"
    if kind == "timestamptz":  # there is no epoch_us for its form with nanoseconds
        return "try(epoch_us({}::TIMESTAMPTZ) // 1000000)"
    return "try(epoch_us({}) // 1000000)" if kind in TIME_KINDS else "nullif(lower(trim({}::VARCHAR)), '')"


def _hash_sql(table: Table, columns: Sequence[str]) -> str:
    """48 bits, which every reader of JSON holds exactly."""
    return f"(hash({', '.join(_canonical(table, name).format(identifier(name)) for name in columns)}) >> 16)"


def _hasher(database: Database, table: Table, columns: Sequence[str]) -> int:
    forms = " ".join(_canonical(table, name) for name in columns)
    return database.run(f"SELECT hash({quoted(forms)}, 1.5::FLOAT, 7::BIGINT, NULL) >> 16")[0][0]
