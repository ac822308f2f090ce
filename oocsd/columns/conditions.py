"""Conditions on one column, and how a conjunction of them reads in words and in SQL."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Literal, get_args

from oocsd.columns.cycles import arc_in_words
from oocsd.columns.labels import among_sql
from oocsd.columns.tags import Split, contains_sql, tag_name
from oocsd.columns.types import TIME_KINDS, ColumnType, Kind, without_words
from oocsd.sql import conjunction, identifier, is_nan, quoted
from oocsd.text import printable

Op = Literal[
    "=",
    "!=",
    "<=",
    ">",
    "in",
    "not in",
    "is missing",
    "is not missing",
    "is other text",
    "contains",
    "does not contain",
]
# Only a user writes these. The `value` of the last is any test that --where takes.
WrittenOp = Literal["<", ">=", "sql"]
Value = str | bool | int | float

_MOST_VALUES_SHOWN = 16  # more would not read as a rule


@dataclass(frozen=True)
class Condition:
    column: str
    op: Op | WrittenOp
    # A Value. For `in` and `not in` a tuple of them, and for `is other text` the words that it is not.
    value: Any = None
    kind: Kind = "text"
    or_missing: bool = False  # only bump's boxes use this
    # Its column has words among numbers or dates. If its kind is text, it tests the text of every cell.
    # Otherwise it tests the numbers or dates, and takes the words as missing.
    is_mixed: bool = False
    members: tuple[str, ...] = ()  # for a threshold on ordered labels: those that meet it

    @classmethod
    def of_sql(cls, test: str) -> "Condition":
        return cls("", "sql", test, "boolean")

    @property
    def values(self) -> tuple[Value, ...]:
        """Those that it names."""
        if self.members or isinstance(self.value, tuple):
            return self.members or self.value
        return () if self.value is None else (self.value,)

    @property
    def is_cut(self) -> bool:
        """Whether it is a threshold on numbers or times."""
        return self.op in ("<", "<=", ">", ">=") and not self.members

    @property
    def is_on_tag(self) -> bool:
        return self.op in ("contains", "does not contain")

    @property
    def feature(self) -> str:
        """The name of the coded column that it tests. Each tag has its own."""
        return tag_name(self.column, self.value) if self.is_on_tag else self.column

    @property
    def is_on_words(self) -> bool:
        return self.is_mixed and self.kind == "text"

    @property
    def description(self) -> str:
        return describe([self])

    @property
    def sql(self) -> str:
        """For the table as oocsd has read it, as in --where."""
        if self.op == "sql":
            return self.value
        name = identifier(self.column)
        return self.sql_on(without_words(name, self.kind), name) if self.is_mixed else self.sql_on(name)

    @property
    def filter(self) -> str:
        """The same without a guard against NaN, which is missing there anyway. A store could not work that out."""
        return (replace(self, kind="decimal") if self.kind == "float" else self).sql

    def sql_on(
        self, cell: str, text: str | None = None, is_folded: bool = False, split: Split | None = None
    ) -> str:
        """`text` is given if the column may have words. If it `is_folded`, a label has several spellings."""
        if self.is_on_tag:  # a missing cell has no tags
            test = contains_sql(cell, split or "list", str(self.value))
            return test if self.op == "contains" else f"(NOT {test} OR {cell} IS NULL)"
        if self.op == "is other text":
            others = replace(self, op="not in").sql_on(cell, text, is_folded) if self.value else ""
            return conjunction([f"{text} IS NOT NULL", f"{cell} IS NULL", others])
        is_on_text = text is not None and (self.is_on_words or (not self.is_mixed and not self.values))
        name = str(text) if is_on_text else cell
        # DuckDB orders NaN above every number, and oocsd reads it as missing.
        can_be_nan = self.kind == "float" and not is_on_text
        missing = f"({name} IS NULL OR {is_nan(name)})" if can_be_nan else f"{name} IS NULL"
        if self.op == "is missing":
            return missing
        if self.op == "is not missing":
            test = f"{name} IS NOT NULL"
        elif self.is_cut:
            test = f"{name} {self.op} {literal(self.value, self.kind)}"
        elif is_folded and self.kind == "text":
            test = "NOT " * (self.op in ("!=", "not in")) + among_sql(name, map(str, self.values))
        elif self.op in ("=", "!="):
            test = f"{name} {self.op} {label_literal(self.value, self.kind)}"
        else:
            labels = ", ".join(label_literal(one, self.kind) for one in self.values)
            test = f"{name} {'NOT IN' if self.op == 'not in' else 'IN'} ({labels})"
        if can_be_nan:
            test += f" AND NOT {is_nan(name)}"
        return f"({test} OR {missing})" if self.or_missing else test

    def to_dict(self) -> dict[str, Any]:
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        extras = {
            "or_missing": self.or_missing,
            "on": self.is_mixed and ("text" if self.is_on_words else "values"),
            "members": list(self.members),
        }
        return {"column": self.column, "op": self.op, "value": value} | {k: v for k, v in extras.items() if v}

    @classmethod
    def from_dict(cls, saved: dict[str, Any], kind: Kind) -> "Condition":
        """Checked, since a saved result may come from anyone and its conditions become SQL."""
        op, value, on = saved["op"], saved["value"], saved.get("on")
        values = (
            value if op in ("in", "not in", "is other text") else [] if op.endswith("missing") else [value]
        )
        is_known = op in get_args(Op) + get_args(WrittenOp) and isinstance(saved["column"], str)
        if not is_known or not all(isinstance(one, Value) for one in values):
            raise ValueError(f"bad condition {saved}")
        return cls(
            saved["column"],
            op,
            tuple(value) if isinstance(value, list) else value,
            "text" if on == "text" else kind,
            bool(saved.get("or_missing")),
            bool(on),
            tuple(map(str, saved.get("members", ()))),
        )


def in_order(values: Iterable[Value]) -> tuple[Value, ...]:
    """A column of floats may also hold the label "inf"."""
    return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))


def describe(conditions: Sequence[Condition]) -> str:
    """`contract = monthly and 6 < tenure <= 24`. Of two conditions on a column, the later may narrow the earlier."""
    by_column: dict[str, list[Condition]] = {}
    for one in conditions:
        earlier = by_column.get(one.feature, [])
        by_column[one.feature] = [*(other for other in earlier if not _replaces(one, other)), one]
    return (
        printable(" and ".join(phrase for own in by_column.values() for phrase in _phrases(own)))
        or "every row"
    )


def in_full(boxes: Sequence[Sequence[Condition]]) -> str:
    """A union of conjunctions as `describe` would print it, but for lists that are cut short or left unsaid."""

    def phrase(one: Condition) -> str:
        if one.op == "is other text" and one.value:
            return f"{one.column} is text and {phrase(replace(one, op='not in'))}"
        return _phrase(one, math.inf)

    rules = [printable(" and ".join(map(phrase, box))) or "every row" for box in boxes]
    return rules[0] if len(rules) == 1 else " or ".join(f"({one})" for one in rules) or "false"


def all_of(rules: Iterable[str | None]) -> str:
    """Written rules as one."""
    parts = list(filter(None, rules))
    return " and ".join(f"({one})" if parts[1:] and re.search(r"(?i)\bor\b", one) else one for one in parts)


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
        if (type := types.get(one.column)) is None:
            return one.sql
        text = type.text_in_source(one.column) if type.has_words or one.is_mixed else None
        return one.sql_on(type.in_source(one.column), text, type.is_folded, type.split)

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
    ends = {one.op: one for one in conditions}
    if ends.keys() != {">", "<="}:
        return list(map(_phrase, conditions))
    (above, low), (upto, high) = (_comparison(ends[op]) for op in (">", "<="))
    return [
        _or_missing(f"{low} {above.replace('>', '<')} {conditions[0].column} {upto} {high}", conditions[0])
    ]


def _phrase(condition: Condition, most: float = _MOST_VALUES_SHOWN) -> str:
    if condition.op == "sql":
        return condition.value
    if condition.op in ("in", "not in") and (stretch := arc_in_words(condition.column, condition.value)):
        phrase = f"{condition.op} {stretch}"
    elif condition.op in ("in", "not in"):
        texts = [shown(value, condition.kind) for value in condition.value]
        if len(texts) > most:  # the SQL and the JSON still have them all
            texts[_MOST_VALUES_SHOWN // 2 :] = [f"... {len(texts):,} values in all"]
        phrase = f"{condition.op} {{{', '.join(texts)}}}"
    elif condition.op == "is other text":
        phrase = condition.op if condition.value else "is text"
    elif condition.value is None:
        phrase = condition.op + " or text" * (condition.is_mixed and not condition.is_on_words)
    else:
        phrase = " ".join(_comparison(condition))
    return _or_missing(f"{condition.column} {phrase}", condition)


def _or_missing(phrase: str, condition: Condition) -> str:
    or_text = " or text" * (condition.is_mixed and not condition.is_on_words)
    return f"({phrase} or missing{or_text})" if condition.or_missing else phrase


def day_after(cut: Value) -> str | None:
    """If a cut is the last moment of a day."""
    if match := re.fullmatch(r"(?!0000|9999)(\d{4}-\d\d-\d\d) 23:59:59\.9{6,9}(\+00)?", str(cut)):
        return str(date.fromisoformat(match[1]) + timedelta(days=1))
    return None


def _comparison(condition: Condition) -> tuple[str, str]:
    """People say `at < 2024-03-05`, and not that it is up to the last moment of the 4th."""
    op, value, kind = condition.op, condition.value, condition.kind
    if op in ("<=", ">") and kind in TIME_KINDS and (day := day_after(value)):
        return "<" if op == "<=" else ">=", day
    if condition.members and op == ">":
        return ">=", shown(condition.members[0], kind)
    if condition.is_on_words and not value[:1].isalpha():  # or it would read as a number or a comparison
        return op, identifier(value)
    return op, shown(value, kind)


def shown(value: Value, kind: Kind) -> str:
    if not isinstance(value, str):
        return literal(value)
    if kind in TIME_KINDS:
        return value.removesuffix(" 00:00:00")
    has_lone_bracket = re.search("[()]", re.sub(r"\([^()]*\)", "", value))
    reads_as_syntax = re.search(r"""^$|^[\s']|\s$|\s(and|or)(?![^\s(])|[,{}"]""", value, re.IGNORECASE)
    return identifier(value) if reads_as_syntax or has_lone_bracket else value
