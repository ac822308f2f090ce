"""The kinds of column, and the record of how one was read."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, cast, get_args

from oocsd.columns.cycles import TimePart
from oocsd.columns.tags import Split
from oocsd.sql import identifier, member, quoted, without_nan

Kind = Literal[
    "text", "boolean", "integer", "float", "decimal", "date", "timestamp", "timestamptz", "time", "duration"
]

NUMBER_KINDS = ("integer", "float", "decimal")
DATE_KINDS = ("date", "timestamp", "timestamptz")
CLOCK_KINDS = ("time", "duration")
TIME_KINDS = DATE_KINDS + CLOCK_KINDS

TRIMMED = "nullif(trim({}), '')"

# From a column as DuckDB reads it in the source to the values that oocsd means.
# Saved files name a conversion and never spell it out, so they cannot bring SQL of their own.
CONVERSIONS = {
    "composed": "nfc_normalize({})",
    "integer": "{}::BIGINT",
    "float": "{}::DOUBLE",
    "date": "{}::DATE",
    "month": "({} || '-01')::DATE",
    "timestamp": "{}::TIMESTAMP",
    "time": "{}::TIME",
    "duration in s": "to_microseconds({} * 1000000)",
    "duration in ms": "to_microseconds({} * 1000)",
    "duration in us": "to_microseconds({})",
    "duration in ns": "to_microseconds({} // 1000)",
    "period of D": "(DATE '1970-01-01' + {}::INTEGER)",
    "period of M": "(DATE '1970-01-01' + to_months({}::INTEGER))::DATE",
    "period of Q-DEC": "(DATE '1970-01-01' + to_months(3 * {}::INTEGER))::DATE",
    "period of Y-DEC": "(DATE '1970-01-01' + to_years({}::INTEGER))::DATE",
}


def can_share_column(first: Kind | None, second: Kind | None) -> bool:
    families = (NUMBER_KINDS, ("date", "timestamp"))
    return first == second or any(first in family and second in family for family in families)


def without_words(cell: str, kind: Kind) -> str:
    """How an expression asks for just the numbers or dates of a column that has words too."""
    return f"TRY_CAST({cell} AS {widest_type(kind)})"


def widest_type(kind: Kind) -> str:
    return "INTERVAL" if kind == "duration" else kind.upper() if kind in TIME_KINDS else "DOUBLE"


def presence_sql(cell: str, kind: Kind) -> str:
    """The test that a target has a value."""
    return f"isfinite(try({cell})) IS TRUE" if kind == "float" else f"{cell} IS NOT NULL"


def unless_among(cell: str, words: tuple[str, ...]) -> str:
    """SQL for the cell, or NULL where it is one of `words`."""
    return f"if({cell} IN ({', '.join(map(quoted, words))}), NULL, {cell})" if words else cell


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How a column's values were written in the source."""

    style: str | None = None  # the decimal mark, date order or clock of its text
    # Of the files that showed `style`, which holds only for their like; else for all.
    delimiter: str | None = None
    unit: str | None = None  # the symbol or word that was dropped from its numbers
    is_unit_known: bool = True  # if not, later data may bring any
    short_years: str | None = None
    missing: tuple[str, ...] = ()  # from --missing
    retyped: bool = False  # made numbers by --numeric
    conversion: str | None = None
    # SQL from its text, in place of {}, to its values. It is shown, and never run here.
    parser: str | None = None
    path: tuple[str, ...] = ()  # for a member of a struct: the column, and the names within it
    has_words: bool = False  # among its numbers or dates
    blanks: tuple[str, ...] = ()  # if it has: those of its words that mean that there is no value
    is_caseless: bool = False  # labels or words that differ only in case or outer spaces are one
    is_folded: bool = False  # such spellings have been met, so SQL must allow for them
    order: tuple[str, ...] = ()  # of its labels, if the source gives one
    time_part: TimePart | None = None  # the rest is then about the column that it is a part of
    split: Split | None = None  # how its cells hold tags

    @property
    def origin(self) -> str | None:
        """The column that it is made from."""
        return self.time_part.column if self.time_part else self.path[0] if self.path else None

    def after(self, earlier: "Spelling") -> "Spelling":
        """What is known once this data has joined the earlier."""
        styled = self if self.style else earlier
        return Spelling(
            style=styled.style,
            delimiter=styled.delimiter,
            unit=earlier.unit if earlier.is_unit_known else self.unit,
            short_years=self.short_years or earlier.short_years,
            missing=tuple(dict.fromkeys(earlier.missing + self.missing)),
            retyped=earlier.retyped,
            conversion=self.conversion or earlier.conversion,
            parser=max(self.parser or "", earlier.parser or "", key=len)
            or None,  # the one that copes with more
            path=self.path,
            has_words=self.has_words or earlier.has_words,
            blanks=tuple(sorted({*self.blanks, *earlier.blanks})),
            is_caseless=self.is_caseless or earlier.is_caseless,
            is_folded=self.is_folded or earlier.is_folded,
            order=self.order or earlier.order,
            time_part=earlier.time_part,
            split=earlier.split,
        )


@dataclass(frozen=True, kw_only=True)
class ColumnType(Spelling):
    """How a column was read. New data for a store or a saved result is read to match."""

    kind: Kind
    bits: int | None = None  # 32 for single-precision floats, and 64 for other numbers
    truths: tuple[str, ...] = ()  # its labels, if they spell true and false
    in_path: bool = False  # a Hive partition

    def in_source(self, name: str) -> str:
        """SQL for the column's values, for a query on the user's own files."""
        if part := self.time_part:
            return part.sql(replace(self, time_part=None, kind=cast(Kind, part.kind)).in_source(part.column))
        cell = self._as_stored(name)
        if self.missing and self.kind != "text":  # DuckDB may well have read a code such as -999 as a number
            cell = f"if(trim({cell}::VARCHAR) IN ({', '.join(map(quoted, self.missing))}), NULL, {cell})"
        cell = self.parser.replace("{}", cell) if self.parser else cell
        cell = unless_among(cell, self.missing if self.kind == "text" else ())
        return CONVERSIONS[self.conversion].format(cell) if self.conversion else cell

    def text_in_source(self, name: str) -> str:
        """The same for the text of a column of numbers or dates, which shows its words."""
        if not self.has_words:
            cell = self.in_source(name)
            return f"({without_nan(cell) if self.kind == 'float' else cell})::VARCHAR"
        return unless_among(
            TRIMMED.format(f"{self._as_stored(name)}::VARCHAR"), (*self.missing, *self.blanks)
        )

    def _as_stored(self, name: str) -> str:
        return member(identifier(self.path[0]), self.path[1:]) if self.path else identifier(name)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        type = cls(**saved)
        is_known = (
            type.kind in get_args(Kind)
            and type.style in (None, "point", "comma", "dmy", "mdy", "ymd", "h:mm", "m:ss")
            and type.short_years in (None, "past", "near")
            and type.split in (None, *get_args(Split))
            and type.conversion in (None, *CONVERSIONS)
            and isinstance(type.unit, str | None)
            and isinstance(type.parser, str | None)
            and all(label.lower() in ("true", "false") for label in type.truths)
        )
        if not is_known:
            raise ValueError(f"bad column type {saved}")
        part = TimePart(**saved["time_part"]) if type.time_part else None
        lists = ("truths", "missing", "blanks", "order", "path")
        texts: dict[str, Any] = {name: tuple(map(str, getattr(type, name))) for name in lists}
        return replace(type, **texts, time_part=part)


def time_parts_in(spellings: Mapping[str, Spelling]) -> list[TimePart]:
    return [one.time_part for one in spellings.values() if one.time_part]


def zone_of(spellings: Mapping[str, Spelling]) -> str | None:
    return next((part.zone for part in time_parts_in(spellings) if part.zone), None)


def kin_of(names: Iterable[str], spellings: Mapping[str, Spelling]) -> set[str]:
    """These columns, the members of those that are structs, and the parts of those that are times."""
    found = set(names)
    found |= {
        name
        for name, one in spellings.items()
        if one.path and any(".".join(one.path[:n]) in found for n in range(1, len(one.path)))
    }
    return found | {
        name for name, one in spellings.items() if one.time_part and one.time_part.column in found
    }


def chosen_by(
    listed: Set[str], excluded: Set[str], names: Iterable[str], spellings: Mapping[str, Spelling]
) -> set[str]:
    """What --columns and --exclude leave. A part that is listed stays, though what it is made from is excluded."""
    return (kin_of(listed, spellings) or set(names)) - (kin_of(excluded, spellings) - (listed - excluded))


def barred_by(inputs: Sequence[str], spellings: Mapping[str, Spelling]) -> tuple[str, ...]:
    """The columns that no condition may use beside a target that is made from these."""
    times = [part.column for name in inputs if name in spellings and (part := spellings[name].time_part)]
    return tuple(dict.fromkeys((*inputs, *sorted(kin_of([*inputs, *times], spellings)))))
