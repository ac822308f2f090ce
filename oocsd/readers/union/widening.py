"""The one type in which each column of several files can be read without loss."""

import re
from collections import defaultdict
from collections.abc import Sequence

from oocsd.columns.types import can_share_column
from oocsd.errors import DataError
from oocsd.readers.database import Database, parquet_scan
from oocsd.readers.formats.reader import Source
from oocsd.readers.remote import Location
from oocsd.readers.table import kind_of
from oocsd.readers.union.footers import Footer
from oocsd.sql import identifier


def converted_type(conversion: str) -> str:
    return {"duration": "INTERVAL", "period": "DATE", "time": "TIME"}[conversion.split()[0]]


def common_types(
    database: Database, sources: Sequence[Source], paths: Sequence[Location], footers: Sequence[Footer]
) -> dict[str, str]:
    """DuckDB's own choice, but where that would merge values."""
    likenesses = {
        (id(one.types), *one.conversions): place for place, one in reversed(list(enumerate(footers)))
    }
    if len(examples := sorted(likenesses.values())) == 1:
        return footers[0].types
    # A file for each way in which a column is stored.
    met = defaultdict[str, dict[tuple[str, bool], int]](dict)
    for place in examples:
        for name, type in footers[place].types.items():
            conversion = footers[place].conversions.get(name)
            if "NULL" not in type:
                way = (converted_type(conversion), True) if conversion else (type, False)
                met[name.casefold()].setdefault(way, place)
    types = database.types(f"FROM {parquet_scan((paths[n] for n in examples), ', union_by_name=true')}")
    for name, type in types.items():
        ways = met[name.casefold()]
        usual, is_converted = next(iter(ways), (type, False))
        for (own, converted), place in ways.items():
            if can_share_column(kind_of(own), kind_of(usual)) and converted == is_converted:
                continue
            if sources[place].reader.cells != "text":
                others = (kind_of(usual) or usual) if own != usual else "stored in another way"
                raise DataError(
                    f"column {name!r} is {own} in {sources[place].path}, but {others} in other files"
                )
            types[name] = "VARCHAR"  # as when one sheet has a word among its numbers
        exact = [own for own, _ in ways if kind_of(own) in ("integer", "decimal")]
        if exact and kind_of(types[name]) == "float":
            whole = [
                path for path, one in zip(paths, footers) if kind_of(one.types.get(name, "")) == "integer"
            ]
            _check_fit_in_floats(database, name, whole)
            types[name] = "DOUBLE"  # DuckDB would squeeze them into single precision
        elif exact and types[name] != "VARCHAR" and _scale(finest := max(exact, key=_scale)) > _scale(type):
            raise DataError(f"no type holds both {type} and {finest}, as column {name!r} needs")
    return types


def _check_fit_in_floats(database: Database, name: str, paths: Sequence[Location]) -> None:
    too_long = f"{identifier(name)} NOT BETWEEN {-(2**53)} AND {2**53}"
    if paths and database.run(f"FROM {parquet_scan(paths, ', union_by_name=true')} WHERE {too_long} LIMIT 1"):
        raise DataError(
            f"column {name!r} has floats in some files, and in others whole numbers that floats cannot tell "
            "apart; write it in one type, or leave it out of the files"
        )


def _scale(type: str) -> int:
    return int(match[1]) if (match := re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", type)) else 0
