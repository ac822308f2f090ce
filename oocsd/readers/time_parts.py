"""Which timestamps and dates offer their hour, weekday and month."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from oocsd.columns.cycles import TimePart, check_same_clock
from oocsd.columns.types import DATE_KINDS, ColumnType, Spelling, time_parts_in, zone_of
from oocsd.errors import UsageError
from oocsd.readers.database import Database, explained
from oocsd.readers.table import Field, Table
from oocsd.text import folded, listing, suggestions

# How often each value of a part must come round, on average, for a cycle to be told from a trend.
_LEAST_TURNS = {"hour": 3, "weekday": 3, "month": 1.9}
_LEAST_DAYS_A_MONTH = 4  # with fewer, the dates stand for months, and their weekdays mean nothing


def with_time_parts(database: Database, table: Table, unused: Collection[str], zone: str | None) -> Table:
    """`unused` are folded names."""
    zone = zone and _known_zone(database, zone)
    parts = list[TimePart]()
    for name, field in table.fields.items():
        if field.kind in DATE_KINDS and folded(name) not in unused:
            cycles, is_at_midnight = _cycles_in(database, table, name)
            holds_dates = (
                is_at_midnight and field.kind != "timestamptz"
            )  # pandas has no other way to keep them
            parts += (
                TimePart(cycle, name, str(field.kind), None if holds_dates else zone) for cycle in cycles
            )
    return _with_parts(replace(table, zone=zone), parts)


def with_earlier_parts(table: Table, types: Mapping[str, ColumnType]) -> Table:
    """Those that a store or a saved result has, as far as this table has their columns."""
    kinds = {folded(name): str(field.kind) for name, field in table.fields.items()}
    parts = [part for part in time_parts_in(types) if folded(part.column) in kinds]
    here = [replace(part, kind=kinds[folded(part.column)]) for part in parts]
    check_same_clock(parts, here)
    return _with_parts(replace(table, zone=zone_of(types)), here)


def zone_notes(parts: Iterable[TimePart]) -> list[str]:
    names = dict[str, list[str]]()
    for part in parts:
        if part.zone or part.kind == "timestamptz" or part.cycle == "hour":
            names.setdefault(part.clock + ". --timezone changes that" * (not part.zone), []).append(part.name)
    return [f"{listing(own)} {'is' if len(own) == 1 else 'are'} {clock}." for clock, own in names.items()]


def _with_parts(table: Table, parts: Iterable[TimePart]) -> Table:
    """A column that has the same name goes before it."""
    fields, origins = dict(table.fields), {folded(name): field for name, field in table.fields.items()}
    for part in (one for one in parts if folded(one.name) not in origins):
        origin, type = origins[folded(part.column)], "BIGINT" if part.cycle == "hour" else "VARCHAR"
        if origin.kind in DATE_KINDS:
            spelling = replace(origin.spelling, time_part=part)
            fields[part.name] = Field(
                type, "", spelling=spelling, is_categorical=True, page_bytes=origin.page_bytes
            )
        else:  # it is blank here
            fields[part.name] = Field(type, f"NULL::{type}", spelling=Spelling(path=(part.column,)))
    return replace(table, fields=fields)


def _cycles_in(database: Database, table: Table, name: str) -> tuple[list[str], bool]:
    """Also gives whether all of its times lie in the first hour of their day."""
    cell = "moment::TIMESTAMPTZ" if table.fields[name].kind == "timestamptz" else "moment::TIMESTAMP"
    hours = f"SELECT DISTINCT try(epoch_us({cell})) // 3600000000 AS n FROM {table.select([name])} AS cells(moment)"
    counts = ", ".join(
        f"count(DISTINCT {part})"
        for part in (
            "at_",
            "hour(at_)",
            "at_::DATE",
            "dayofweek(at_)",
            "date_trunc('month', at_)",
            "month(at_)",
        )
    )
    with explained(f"cannot read column {name!r}", "leave it out with --exclude"):
        [(last_hour, *found)] = database.run(
            f"SELECT max(hour(at_)), {counts} FROM (SELECT try(make_timestamp(n * 3600000000)) AS at_ FROM ({hours}))"
        )
    met, values = dict(zip(_LEAST_TURNS, found[::2])), dict(zip(_LEAST_TURNS, found[1::2]))
    if met["weekday"] < _LEAST_DAYS_A_MONTH * met["month"]:
        values["weekday"] = 0
    if values["hour"] <= 2:  # midnight, in another zone's summer and winter
        values["hour"] = 0
    return [
        cycle
        for cycle, least in _LEAST_TURNS.items()
        if values[cycle] > 1 and met[cycle] >= least * values[cycle]
    ], last_hour == 0


def _known_zone(database: Database, zone: str) -> str:
    known = {name.lower(): name for (name,) in database.run("SELECT name FROM pg_timezone_names()")}
    if zone.lower() not in known:
        raise UsageError(
            f"no time zone {zone!r}; {suggestions(zone, ['UTC', 'Europe/Oslo', 'America/New_York', *known.values()])}"
        )
    return known[zone.lower()]
