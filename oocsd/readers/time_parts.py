"""Which timestamps and dates offer their hour, weekday and month."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from oocsd.columns.cycles import CYCLES, TimePart, check_same_clock
from oocsd.columns.types import DATE_KINDS, ColumnType, Spelling, time_parts_in, zone_of
from oocsd.errors import UsageError
from oocsd.readers.database import Database, explained
from oocsd.readers.roles import Role
from oocsd.readers.table import Field, Table
from oocsd.text import folded, listing, suggestions

# How often each value of a part must come round, on average, for a cycle to be told from a trend.
_LEAST_TURNS = {"hour": 3, "weekday": 3, "month": 1.9}
_LEAST_DAYS_A_MONTH = 4  # with fewer, the dates stand for months, and their weekdays mean nothing


def with_time_parts(database: Database, table: Table, roles: Mapping[str, Role], zone: str | None) -> Table:
    zone = zone and _known_zone(database, zone)
    parts = list[TimePart]()
    for name, field in table.fields.items():
        if field.kind in DATE_KINDS and roles[name].is_used:
            cycles, is_at_midnight = _cycles_in(database, table, name)
            # pandas has no other way to keep dates than as midnights.
            own_zone = None if is_at_midnight and field.kind != "timestamptz" else zone
            parts += (TimePart(cycle, name, str(field.kind), own_zone) for cycle in cycles)
    return _with_parts(replace(table, zone=zone), parts)


def with_all_parts(table: Table) -> Table:
    """Even those that come round too seldom to be offered to a search. That takes no look at the rows."""
    times = {name: str(field.kind) for name, field in table.fields.items() if field.kind in DATE_KINDS}
    return _with_parts(
        table, (TimePart(cycle, *time, table.zone) for time in times.items() for cycle in CYCLES)
    )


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
                type, "", spelling=spelling, declared="labels", page_bytes=origin.page_bytes
            )
        else:  # it is blank here
            fields[part.name] = Field(type, f"NULL::{type}", spelling=Spelling(path=(part.column,)))
    return replace(table, fields=fields)


def _cycles_in(database: Database, table: Table, name: str) -> tuple[list[str], bool]:
    """Also gives whether all of its times lie in the first hour of their day."""
    cell = "moment::TIMESTAMPTZ" if table.fields[name].kind == "timestamptz" else "moment::TIMESTAMP"
    cells = table.select([name])
    # Distinct dates are few.
    cells = f"(SELECT DISTINCT * FROM {cells})" if table.fields[name].kind == "date" else cells
    hours = f"SELECT DISTINCT try(epoch_us({cell})) // 3600000000 AS n FROM {cells} AS cells(moment)"
    with explained(f"cannot read column {name!r}", "leave it out with --exclude"):
        [(last_hour, hours_met, days_met, months_met, *values)] = database.run(f"""
            SELECT max(hour(t)), count(t), count(DISTINCT t::DATE), count(DISTINCT date_trunc('month', t)),
                count(DISTINCT hour(t)), count(DISTINCT dayofweek(t)), count(DISTINCT month(t))
            FROM (SELECT try(make_timestamp(n * 3600000000)) AS t FROM ({hours}))
        """)
    # Two hours can be midnight, in another zone's summer and winter.
    vary = (values[0] > 2, values[1] > 1 and days_met >= _LEAST_DAYS_A_MONTH * months_met, values[2] > 1)
    cycles = zip(_LEAST_TURNS.items(), vary, (hours_met, days_met, months_met), values)
    return [
        cycle for (cycle, least), varies, met, own in cycles if varies and met >= least * own
    ], last_hour == 0


def _known_zone(database: Database, zone: str) -> str:
    known = {name.lower(): name for (name,) in database.run("SELECT name FROM pg_timezone_names()")}
    if zone.lower() not in known:
        raise UsageError(
            f"no time zone {zone!r}; {suggestions(zone, ['UTC', 'Europe/Oslo', 'America/New_York', *known.values()])}"
        )
    return known[zone.lower()]
