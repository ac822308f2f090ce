"""Conditions on one column, and how a conjunction of them reads in words and in SQL."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal, get_args

from oocsd.text import CONTROL, printable

Kind = Literal["text", "boolean", "integer", "float", "decimal", "date", "timestamp", "timestamptz", "time"]
Op = Literal["=", "!=", "<=", ">", "in", "not in", "is missing", "is not missing"]
Value = str | bool | int | float

_MOST_VALUES_SHOWN = 16

NUMBER_KINDS = ("integer", "float", "decimal")
TIME_KINDS = ("date", "timestamp", "timestamptz", "time")


def can_share_column(first: Kind | None, second: Kind | None) -> bool:
    families = (NUMBER_KINDS, ("date", "timestamp"))
    return first == second or any(first in family and second in family for family in families)


@dataclass(frozen=True)
class ColumnType:
    """How a column was read. New data for a store or a saved result is read to match."""

    kind: Kind
    style: str | None = None  # the decimal mark or date order of its text
    truths: tuple[str, ...] = ()  # its labels, if they spell true and false
    retyped: bool = False  # numbers made from Parquet strings, on request
    in_path: bool = False  # a Hive partition

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "ColumnType":
        type = cls(**saved)
        if type.kind not in get_args(Kind) or type.style not in (None, "point", "comma", "dmy", "mdy"):
            raise ValueError(f"bad column type {saved}")
        return replace(type, truths=tuple(map(str, type.truths)))


@dataclass(frozen=True)
class Condition:
    column: str
    op: Op
    value: Any = None  # a Value, or a tuple of them for `in` and `not in`
    kind: Kind = "text"
    or_missing: bool = False  # only bump's boxes use this

    @property
    def description(self) -> str:
        return describe([self])

    @property
    def sql(self) -> str:
        return self.sql_on(identifier(self.column))

    def sql_on(self, name: str) -> str:
        # DuckDB orders NaN above every number, and oocsd reads it as missing.
        can_be_nan = self.kind == "float"
        missing = f"({name} IS NULL OR {is_nan(name)})" if can_be_nan else f"{name} IS NULL"
        if self.op == "is missing":
            return missing
        if self.op == "is not missing":
            test = f"{name} IS NOT NULL"
        elif self.op in ("in", "not in"):
            test = f"{name} {self.op.upper()} ({', '.join(_label_literal(v, self.kind) for v in self.value)})"
        elif self.op in ("=", "!="):
            test = f"{name} {self.op} {_label_literal(self.value, self.kind)}"
        else:
            test = f"{name} {self.op} {literal(self.value, self.kind)}"
        if can_be_nan:
            test += f" AND NOT {is_nan(name)}"
        return f"({test} OR {missing})" if self.or_missing else test

    def to_dict(self) -> dict[str, Any]:
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        extra = {"or_missing": True} if self.or_missing else {}
        return {"column": self.column, "op": self.op, "value": value, **extra}

    @classmethod
    def from_dict(cls, saved: dict[str, Any], kind: Kind) -> "Condition":
        """Checked, since a saved result may come from anyone and its conditions become SQL."""
        op, value = saved["op"], saved["value"]
        values = (
            value if op in ("in", "not in") else [] if op in ("is missing", "is not missing") else [value]
        )
        is_known = op in get_args(Op) and isinstance(saved["column"], str)
        if not is_known or not all(isinstance(one, Value) for one in values):
            raise ValueError(f"bad condition {saved}")
        value = tuple(value) if isinstance(value, list) else value
        return cls(saved["column"], op, value, kind, bool(saved.get("or_missing")))


def describe(conditions: Sequence[Condition]) -> str:
    """`contract = monthly and 6 < tenure <= 24`. The two ends of a range must be neighbours."""
    phrases = [_phrase(list(group)) for _, group in groupby(conditions, lambda condition: condition.column)]
    return printable(" and ".join(phrases)) or "every row"


def conjunction(predicates: Iterable[str]) -> str:
    return " AND ".join(predicate for predicate in predicates if predicate) or "true"


def union_sql(boxes: Sequence[Sequence[Condition]], scope: str) -> str:
    """SQL for the rows in `scope` that meet all the conditions of any box."""
    tests = [conjunction(condition.sql for condition in box) for box in boxes]
    union = tests[0] if len(tests) == 1 else f"({' OR '.join(f'({test})' for test in tests) or 'false'})"
    return conjunction([union, scope])


def is_nan(cell: str) -> str:
    """Parquet's statistics leave NaN out, and DuckDB would answer a bare `isnan` from them. `try` stops that."""
    return f"isnan(try({cell}))"


def without_nan(cell: str) -> str:
    return f"if({is_nan(cell)}, NULL, {cell})"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literal(value: Value, kind: Kind = "text") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return repr(value)
    if kind in TIME_KINDS:
        has_nanoseconds = bool(re.search(r"\.\d{7}", value))
        return f"{kind.upper()}{'_NS' * has_nanoseconds} {quoted(value)}"
    if CONTROL.search(value):
        return "(" + CONTROL.sub(lambda match: f"' || chr({ord(match[0])}) || '", quoted(value)) + ")"
    return quoted(value)


def _label_literal(value: Value, kind: Kind) -> str:
    """1e-05 is a DOUBLE, which no FLOAT equals. In quotes it takes the column's type."""
    return quoted(repr(value)) if isinstance(value, float) and "e" in repr(value) else literal(value, kind)


def _phrase(conditions: list[Condition]) -> str:
    """One condition, or the two ends of a range."""
    first = conditions[0]
    if len(conditions) == 2:
        ends = {condition.op: _shown(condition.value, first.kind) for condition in conditions}
        phrase = f"{ends['>']} < {first.column} <= {ends['<=']}"
    elif first.op in ("in", "not in"):
        shown = [_shown(value, first.kind) for value in first.value]
        if len(shown) > _MOST_VALUES_SHOWN:  # the SQL and the JSON still have them all
            shown[_MOST_VALUES_SHOWN // 2 :] = [f"... {len(shown):,} values in all"]
        phrase = f"{first.column} {first.op} {{{', '.join(shown)}}}"
    elif first.value is None:
        phrase = f"{first.column} {first.op}"
    else:
        phrase = f"{first.column} {first.op} {_shown(first.value, first.kind)}"
    return f"({phrase} or missing)" if first.or_missing else phrase


def _shown(value: Value, kind: Kind) -> str:
    if not isinstance(value, str):
        return literal(value)
    if kind in TIME_KINDS:
        return value.removesuffix(" 00:00:00")
    reads_as_syntax = re.search(r'^$|^\s|\s$| and | or |[,{}"]', value)
    return identifier(value) if reads_as_syntax else value
