"""Conditions on one column, and how a conjunction of them reads in words and in SQL."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal, get_args

from oocsd.column_types import TIME_KINDS, ColumnType, Kind
from oocsd.cycles import arc_in_words
from oocsd.sql import conjunction, identifier, is_nan, quoted
from oocsd.text import printable

Op = Literal["=", "!=", "<=", ">", "in", "not in", "is missing", "is not missing"]
Value = str | bool | int | float

_MOST_VALUES_SHOWN = 16


@dataclass(frozen=True)
class Condition:
    column: str
    op: Op
    value: Any = None  # a Value, or a tuple of them for `in` and `not in`
    kind: Kind = "text"
    or_missing: bool = False  # only bump's boxes use this

    @property
    def values(self) -> tuple[Value, ...]:
        """Those that it names."""
        return self.value if isinstance(self.value, tuple) else () if self.value is None else (self.value,)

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
            test = f"{name} {self.op.upper()} ({', '.join(label_literal(v, self.kind) for v in self.value)})"
        elif self.op in ("=", "!="):
            test = f"{name} {self.op} {label_literal(self.value, self.kind)}"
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


def in_order(values: Iterable[Value]) -> tuple[Value, ...]:
    """A column of floats may also hold the label "inf"."""
    return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))


def describe(conditions: Sequence[Condition]) -> str:
    """`contract = monthly and 6 < tenure <= 24`. Of two conditions on a column, the later may narrow the earlier."""
    by_column: dict[str, list[Condition]] = {}
    for one in conditions:
        earlier = by_column.get(one.column, [])
        by_column[one.column] = [*(other for other in earlier if not _replaces(one, other)), one]
    return (
        printable(" and ".join(phrase for own in by_column.values() for phrase in _phrases(own)))
        or "every row"
    )


def _replaces(later: Condition, earlier: Condition) -> bool:
    is_subset = later.op == "in" and (earlier.op != "in" or set(later.values) <= set(earlier.values))
    return (
        later.op == "="
        or (later.op == earlier.op and later.op in ("<=", ">"))
        or (is_subset and earlier.value not in later.values)
    )


def union_sql(boxes: Sequence[Sequence[Condition]], scope: str, types: Mapping[str, ColumnType]) -> str:
    """SQL on the source, for the rows in `scope` that meet all the conditions of any box."""

    def test(one: Condition) -> str:
        return one.sql_on(types[one.column].in_source(one.column)) if one.column in types else one.sql

    tests = [conjunction(map(test, box)) for box in boxes]
    union = tests[0] if len(tests) == 1 else f"({' OR '.join(f'({test})' for test in tests) or 'false'})"
    return conjunction([union, scope])


def literal(value: Value, kind: Kind = "text") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return repr(value)
    if kind == "duration":
        return f"INTERVAL {quoted(value)}"
    if kind in TIME_KINDS:
        has_nanoseconds = bool(re.search(r"\.\d{7}", value))
        return f"{kind.upper()}{'_NS' * has_nanoseconds} {quoted(value)}"
    if kind == "decimal" and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):  # more digits than a float has
        return value
    return quoted(value)


def label_literal(value: Value, kind: Kind) -> str:
    """1e-05 is a DOUBLE, which no FLOAT equals. In quotes it takes the column's type."""
    return quoted(repr(value)) if isinstance(value, float) and "e" in repr(value) else literal(value, kind)


def _phrases(conditions: list[Condition]) -> list[str]:
    """For conditions on one column. The two ends of a range make one."""
    first, ends = conditions[0], {one.op: one.value for one in conditions}
    if ends.keys() != {">", "<="}:
        return list(map(_phrase, conditions))
    (above, low), (upto, high) = (_threshold(op, ends[op], first.kind) for op in (">", "<="))
    phrase = f"{low} {above.replace('>', '<')} {first.column} {upto} {high}"
    return [f"({phrase} or missing)" if first.or_missing else phrase]


def _phrase(condition: Condition) -> str:
    if condition.op in ("in", "not in") and (stretch := arc_in_words(condition.column, condition.value)):
        phrase = f"{condition.column} {condition.op} {stretch}"
    elif condition.op in ("in", "not in"):
        texts = [shown(value, condition.kind) for value in condition.value]
        if len(texts) > _MOST_VALUES_SHOWN:  # the SQL and the JSON still have them all
            texts[_MOST_VALUES_SHOWN // 2 :] = [f"... {len(texts):,} values in all"]
        phrase = f"{condition.column} {condition.op} {{{', '.join(texts)}}}"
    elif condition.value is None:
        phrase = f"{condition.column} {condition.op}"
    else:
        phrase = " ".join([condition.column, *_threshold(condition.op, condition.value, condition.kind)])
    return f"({phrase} or missing)" if condition.or_missing else phrase


def day_after(cut: Value) -> str | None:
    """If a cut is the last moment of a day."""
    if match := re.fullmatch(r"(?!0000|9999)(\d{4}-\d\d-\d\d) 23:59:59\.9{6,9}(\+00)?", str(cut)):
        return str(date.fromisoformat(match[1]) + timedelta(days=1))
    return None


def _threshold(op: str, value: Value, kind: Kind) -> tuple[str, str]:
    """People say `at < 2024-03-05`, and not that it is up to the last moment of the 4th."""
    if op in ("<=", ">") and kind in TIME_KINDS and (day := day_after(value)):
        return "<" if op == "<=" else ">=", day
    return op, shown(value, kind)


def shown(value: Value, kind: Kind) -> str:
    if not isinstance(value, str):
        return literal(value)
    if kind in TIME_KINDS:
        return value.removesuffix(" 00:00:00")
    reads_as_syntax = re.search(r'^$|^\s|\s$| and | or |[,{}"]', value)
    return identifier(value) if reads_as_syntax else value
