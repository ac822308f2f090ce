"""Reading a rule as `describe` prints it. SQL may stand in place of any of its conditions.

Names and labels are not quoted, so the table tells where a name ends, and whether `a = b` names a label or a column.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from oocsd.columns.conditions import Condition, Value, shown
from oocsd.columns.cycles import CYCLES, arc, arc_in_words, cycle_of
from oocsd.columns.labels import among_sql
from oocsd.columns.tags import Split, tag_key
from oocsd.columns.types import NUMBER_KINDS, TIME_KINDS, widest_type
from oocsd.errors import UnknownName, UsageError
from oocsd.readers.database import Database
from oocsd.readers.syntax.trees import Syntax, references
from oocsd.readers.table import Table
from oocsd.sql import conjunction, identifier, quoted
from oocsd.text import folded, printable, suggestions

_JOINT = r"\s+(and|or)(?![^\s(])"
_END = rf"(?=\s*(?:\)|\Z)|{_JOINT})"
_QUOTED = r""""(?:[^"]|"")*"|'(?:[^']|'')*'"""
_VALUE = rf"""({_QUOTED}|(?![\s'"])(?:(?!{_JOINT})[^()]|\([^()]*\))+?)"""
_MEMBER = rf"""\s*({_QUOTED}|[^\s,{{}}'"][^,{{}}]*?)\s*([,}}])"""
_SQL_TOKEN = rf"{_QUOTED}|--[^\n]*|/\*.*?\*/|[()]|(?P<joint>{_JOINT})"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
_TIME = r"-?infinity|\d+ days?|(\d+ days? )?-?\d+:[\d:.]+|\d{4,}-\d\d?-\d\d?([ T][\d:.]+([+-][\d:]+|Z)?)?"
_RANGE = "a range is written as in 6 < tenure <= 24"
_WORD = re.compile(r"\w+")
_SPELLED = {"==": "=", "<>": "!="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_EXAMPLES = {
    "boolean": "true or false",
    "time": "a time such as 14:30",
    "duration": "a time such as 01:30:00",
}
_EXAMPLES |= dict.fromkeys(NUMBER_KINDS, "a number")
_MOST_SUGGESTED = 2000  # labels that are read to find the one that was meant


class _Read(NamedTuple):
    """A part of the text."""

    conditions: list[Condition]  # all of which hold
    sql: str
    end: int


class _Fault(Exception):
    """Its arguments are a place in the text, and what is wrong there."""


class RuleReader:
    def __init__(self, database: Database, table: Table, text: str, flag: str) -> None:
        self._database, self._table, self._text, self._flag = database, table, text, flag
        # Labels that no row has: the column, each, and all others.
        self._absent: list[tuple[str, str, str]] = []
        try:
            self.conditions, self.sql, end = self._clauses(0)
            if text[end:].strip():
                raise _Fault(end, "this bracket was never opened")
        except _Fault as fault:
            self.conditions, self.sql, self._absent = [Condition.of_sql(text)], text, []
            if self._syntax.parse(text) is None:
                raise self._error(*fault.args) from None

    def require_labels(self) -> None:
        """For a rule that has just been typed. A saved filter must also do for data that lacks one."""
        for name, label, cells in self._absent[:1]:
            labels = f"SELECT DISTINCT cell FROM {cells} WHERE cell IS NOT NULL"
            known = [shown(one, "text") for (one,) in self._database.run(f"{labels} LIMIT {_MOST_SUGGESTED}")]
            raise UnknownName(
                f"{self._flag} {self._text!r}: {name!r} has no value {label!r}; {suggestions(label, sorted(known))}"
            )

    @cached_property
    def _syntax(self) -> Syntax:
        return Syntax(self._database)

    def _error(self, at: int, reason: str) -> UsageError:
        rest = self._text[at:].strip()
        place = "" if rest == self._text.strip() else f" at {rest[:40]!r}" if rest else " at its end"
        return UsageError(f"cannot read {self._flag} {self._text!r}{place}: {reason}")

    def _match(self, pattern: str, at: int) -> re.Match | None:
        return re.compile(pattern, re.IGNORECASE | re.DOTALL).match(self._text, at)

    # How conditions are joined

    def _clauses(self, start: int) -> _Read:
        conditions, sql, end = self._clause(start)
        is_union = False
        while joint := self._match(_JOINT, end):
            more, its_sql, end = self._clause(joint.end())
            conditions, sql = [*conditions, *more], f"{sql} {joint[1]} {its_sql}"
            is_union |= joint[1].lower() == "or"
        text = self._text[start:end].strip() + "\n" * ("--" in sql)  # a comment would hide the bracket
        return _Read([Condition.of_sql(f"({text})")] if is_union else conditions, sql, end)

    def _clause(self, at: int) -> _Read:
        """The first way to read it that works. If none does, the one that got furthest has the fault."""
        at, faults = len(self._text) - len(self._text[at:].lstrip()), list[_Fault]()
        if self._match(r"\)|\Z", at):
            raise _Fault(at, "a condition is missing")
        if self._match(r"└\s+and\s", at):
            raise self._error(
                at, "this adds to the finding above it; put that finding's rule in place of the └"
            )
        for way in (self._in_words, self._bracketed, self._negated, self._misnamed, self._in_sql):
            try:
                if found := way(at):
                    return found
            except _Fault as fault:
                faults.append(fault)
        other = _Fault(at, "this is neither a condition nor one SQL expression")
        raise max(faults, key=lambda fault: fault.args[0], default=other)

    def _misnamed(self, at: int) -> None:
        """SQL's own complaint about `Monthly Chrges > 5` would be of no help."""
        if name := self._match(
            r"([^\W\d][^=<>!'\"(){};]*?)(\s*(?:[<>]|!?=)|\s+(?:is|in|not in|contains|does not)\s)", at
        ):
            has_column = any(self._names(word.start()) for word in _WORD.finditer(self._text, *name.span(1)))
            if not (has_column and self._in_sql(at)) and not self._is_sql(at) and not self._names(at):
                hint = suggestions(name[1], self._table.fields)
                raise UnknownName(f"{self._flag} {self._text!r}: no column {name[1]!r}; {hint}")

    def _bracketed(self, at: int) -> _Read | None:
        if self._text[at] != "(":
            return None
        inner = self._clauses(at + 1)
        if not (closing := self._match(r"\s*\)", inner.end)):
            raise _Fault(at, "this bracket is never closed")
        if other := self._match(rf"\s*is not true{_END}", closing.end()):
            written = Condition.of_sql(self._text[at : other.end()])
            return _Read([written], f"(({inner.sql}) IS NOT TRUE)", other.end())
        if not self._match(_END, closing.end()):
            raise _Fault(closing.end(), "expected 'and' or 'or'")
        return _Read(inner.conditions, f"({inner.sql})", closing.end())

    def _negated(self, at: int) -> _Read | None:
        if not (word := self._match(r"not(?=[\s(])", at)):
            return None
        _, sql, end = self._clause(word.end())
        return _Read([Condition.of_sql(self._text[at:end])], f"NOT {sql}", end)

    def _in_sql(self, at: int) -> _Read | None:
        """The shortest stretch that is an expression: BETWEEN and CASE have an AND of their own."""
        for end in self._ends(at):
            if self._syntax.parse(sql := self._text[at:end]):
                return _Read([Condition.of_sql(sql.strip())], f"({sql}\n)", end)
        return None

    def _ends(self, at: int) -> Iterator[int]:
        depth = 0
        for token in re.compile(_SQL_TOKEN, re.IGNORECASE | re.DOTALL).finditer(self._text, at):
            if not depth and (token["joint"] or token[0] == ")"):
                yield token.start()
            if (depth := depth + (token[0] == "(") - (token[0] == ")")) < 0:
                return
        yield len(self._text)

    def _is_sql(self, at: int) -> bool:
        """Whether it was meant as that: it calls a function, or else all of its names are columns."""
        if not (found := self._in_sql(at)) or not (root := self._syntax.parse(found.sql)):
            return False
        known = set(map(folded, self._table.fields))
        names = (folded(node["column_names"][0]) for node in references(root))
        return bool(re.search(r"=.*\(", self._text[at : found.end])) or known.issuperset(names)

    # One condition

    def _in_words(self, at: int) -> _Read | None:
        if everything := self._match(f"every row{_END}", at):
            return _Read([], "true", everything.end())
        faults = list[_Fault]()
        for name, start, low in self._subjects(at):
            try:
                conditions, end = self._predicate(at, name, start, low)
            except _Fault as fault:
                faults += [fault] * (low is None or bool(self._match(r"\s*[<>]", start)))
                continue
            if more := self._match(rf"\s+or missing( or text)?{_END}", end):
                end = more.end()
                if (
                    conditions[0].is_mixed and not more[1]
                ):  # beside a number, `or_missing` would take the words too
                    test = conjunction(one.filter for one in conditions)
                    conditions = [Condition.of_sql(f"({test} OR {identifier(name)} IS NULL)")]
                else:
                    conditions = [replace(one, or_missing=True) for one in conditions]
            return _Read(conditions, f"({conjunction(one.filter for one in conditions)})", end)
        if faults:
            raise faults[0]
        return None

    def _subjects(self, at: int) -> Iterator[tuple[str, int, re.Match | None]]:
        """Each column that the condition could be on, where its name ends, and any bound that stands before it."""
        yield from ((name, end, None) for name, end in self._names(at))
        for sign in re.compile(r"[<>]=?\s*").finditer(self._text, at):
            pattern = re.compile(rf"{_VALUE}\s*(?P<op>[<>]=?)\s*", re.IGNORECASE | re.DOTALL)
            if low := pattern.fullmatch(self._text, at, sign.end()):
                yield from ((name, end, low) for name, end in self._names(sign.end()))

    def _names(self, at: int) -> list[tuple[str, int]]:
        """The longest first, and of those the one that is spelled so."""
        found = []
        for name in self._table.fields:
            for written in (printable(name).strip(), identifier(name)):
                typed = self._text[at : (end := at + len(written))]
                if folded(typed) == folded(written) and not self._match(r"(?<=\w)\w", end):
                    is_exact = self._text.startswith(printable(name).lstrip(), at)
                    found.append((end, typed == written, is_exact, name))
        return [(name, end) for end, *_, name in sorted(found, reverse=True)]

    def _predicate(self, start: int, name: str, at: int, low: re.Match | None) -> tuple[list[Condition], int]:
        """What follows the column's name. The condition began at `start`."""
        field = self._table.fields[name]
        has_only_numbers = field.kind in NUMBER_KINDS and not field.text_sql and not cycle_of(name)
        if has_only_numbers and self._match(rf"\s*(=|in)\s*\d+-\d+{_END}", at):
            raise self._error(at, _RANGE)  # SQL would subtract, and find no rows
        if test := self._match(rf"\s*(?P<op><=|>=|<>|[!=]?=|<|>)(?![<>=])\s*{_VALUE}{_END}", at):
            bounds = [(_SPELLED.get(test["op"], test["op"]), test[2], test.start(2))]
            if low and low["op"][0] != test["op"][0]:
                raise _Fault(at, _RANGE)
            bounds[:0] = [(_MIRRORED[low["op"]], low[1], start)] if low else []
            return [self._compared(start, name, *bound) for bound in bounds], test.end()
        if low:
            raise _Fault(at, _RANGE)
        if word := self._match(rf"\s+is (?P<op>(not )?missing|text|other text)(?P<all> or text)?{_END}", at):
            return [self._missing(name, word["op"].lower(), bool(word["all"]), at)], word.end()
        if word := self._match(r"\s+(not )?in\s*(?=\{)|\s+(not )?in\s+(?![\s(\[])", at):
            values, end = self._members(name, word.end())
            return [self._named(start, name, "not in" if word[1] or word[2] else "in", values, at)], end
        if tag := self._match(rf"\s+(?P<op>contains|does not contain)\s+{_VALUE}{_END}", at):
            if not (split := field.spelling.split):
                raise _Fault(
                    at, f"{name!r} is no list; split it with --tags, or write LIKE '%...%' for any part of it"
                )
            op: Any = tag["op"].lower()
            return [Condition(name, op, self._tag(name, split, tag[2]))], tag.end()
        if self._match(r"\s*=[<>]", at):
            raise self._error(at, "write >= or <=")
        if sign := self._match(r"\s*(<=|>=|<>|[!=]?=|<|>)(?![<>=])\s*", at):
            is_blank = self._match(r"\Z|\)|(and|or)\s", sign.end())
            raise _Fault(
                sign.end(), "a value is missing" if is_blank else "a quote or bracket is out of place"
            )
        raise _Fault(at, f"after {name!r}, expected =, !=, <, <=, >, >=, in {{...}}, contains or is missing")

    def _missing(self, name: str, word: str, or_text: bool, at: int) -> Condition:
        field = self._table.fields[name]
        if word == "other text":
            raise _Fault(at, f"this leaves the words out; write {name} is text and {name} not in {{...}}")
        if word == "text" and not field.text_sql:
            raise _Fault(at, f"{name!r} has no words among numbers or dates")
        op: Any = "is other text" if word == "text" else f"is {word}"
        kind = "text" if field.text_sql and not or_text else field.kind or "text"
        return Condition(name, op, () if word == "text" else None, kind, is_mixed=bool(field.text_sql))

    def _members(self, name: str, at: int) -> tuple[list[str], int]:
        """As they are written."""
        if (cycle := cycle_of(name)) and (stretch := self._match(rf"[\w:]+-[\w:]+{_END}", at)):
            size = len(CYCLES[cycle])
            for values in (arc(cycle, *span) for span in product(range(size), range(1, size + 1))):
                words = (arc_in_words(name, values), f"{values[0]}-{values[-1]}")
                if folded(stretch[0]) in (folded(str(one)) for one in words):
                    return list(map(str, values)), stretch.end()
        if self._text[at : at + 1] != "{":
            example = ", or a stretch such as 22:00-05:59 or Monday-Friday" if cycle else ""
            raise _Fault(at, f"expected values in braces, as in {{a, b}}{example}")
        members, end = list[str](), at + 1
        while member := self._match(_MEMBER, end):
            if self._match(r"\s*\.\.\. [\d,]+ values in all\}", end):
                raise _Fault(
                    end, "this list was cut short; the finding's conditions in the JSON have all of it"
                )
            members, end = [*members, member[1]], member.end()
            if member[2] == "}":
                if not self._match(_END, end):
                    raise _Fault(end, "expected 'and' or 'or'")
                return members, end
        raise _Fault(end, "expected a value, and then a comma or }")

    def _compared(self, start: int, name: str, op: Any, written: str, at: int) -> Condition:
        field = self._table.fields[name]
        if op in ("=", "!="):
            return self._named(start, name, op, [written], at)
        if not (order := field.spelling.order):
            if field.kind == "text":
                raise self._bad_value(
                    start, written, at, f"{name!r} holds labels, which have no order; use =, != or in {{...}}"
                )
            return Condition(
                name,
                op,
                self._value(start, name, written, at),
                field.kind or "text",
                is_mixed=bool(field.text_sql),
            )
        label = _unquoted(written)
        known = [one for one in order if printable(one) == label] or [
            one for one in order if folded(one) == folded(label)
        ]
        if not known:
            raise self._bad_value(
                start, written, at, f"{name!r} has no value {label!r}; {suggestions(label, order)}"
            )
        edge = order.index(known[0]) + (op in ("<=", ">"))
        if not 0 < edge < len(order):
            return Condition.of_sql(f"{identifier(name)} {op} {quoted(known[0])}")
        members = order[:edge] if op[0] == "<" else order[edge:]
        return Condition(name, "<=" if op[0] == "<" else ">", order[edge - 1], members=members)

    def _named(self, start: int, name: str, op: Any, written: list[str], at: int) -> Condition:
        """For =, != and sets."""
        field = self._table.fields[name]
        kind, is_mixed, values = field.kind or "text", bool(field.text_sql), list[Value]()
        if kind != "text":
            with suppress(*(_Fault, UsageError) * is_mixed):
                values = [self._value(start, name, one, at) for one in written]
            if is_mixed and (op in ("!=", "not in") if values else written[0][0] == "'"):
                raise _Fault(at, "write this in SQL, which takes the rows with words too")
        if not values:
            kind, values = "text", [self._label(start, name, one, at) for one in written]
        return Condition(name, op, tuple(values) if op.endswith("in") else values[0], kind, is_mixed=is_mixed)

    # Values

    def _bad_value(self, start: int, written: str, at: int, reason: str) -> Exception:
        """SQL would take a word for a column, and a date for a sum. Anything else is left to it."""
        is_word = re.fullmatch(r"\w+", written) and not self._is_sql(start)
        is_date = re.fullmatch(r"\d+([/.-])\d+\1\d+", written)
        return self._error(at, reason) if is_word or is_date else _Fault(at, reason)

    def _value(self, start: int, name: str, written: str, at: int) -> Value:
        """Of a column that does not hold text."""
        kind = self._table.fields[name].kind
        if kind == "boolean" and written.lower() in ("true", "false"):
            return written.lower() == "true"
        if kind == "float" and written in ("inf", "-inf"):
            return written
        if kind in NUMBER_KINDS and re.fullmatch(_NUMBER, written, re.ASCII):
            if written.lstrip("+-").isdigit():
                return int(written)
            if Decimal(repr(float(written))) == Decimal(written):
                return float(written)
            if kind == "decimal":
                return written
        if kind in NUMBER_KINDS and (number := re.match(rf"{_NUMBER}(\s+|(?=, ))", written)):
            raise _Fault(at + number.end(), "expected 'and' or 'or'")
        if (
            kind
            and kind in TIME_KINDS
            and re.fullmatch(_TIME, written)
            and not (kind == "date" and ":" in written)
        ):
            [(is_time,)] = self._database.run(
                f"SELECT try_cast('{written}' AS {widest_type(kind)}) IS NOT NULL"
            )
            if is_time:
                return written
            raise self._error(at, f"there is no such {kind}")
        example = _EXAMPLES.get(str(kind), "a date such as 2024-03-05") if kind else "SQL"
        raise self._bad_value(start, written, at, f"{name!r} needs {example}")

    def _label(self, start: int, name: str, written: str, at: int) -> str:
        label, spelling = _unquoted(written), self._table.fields[name].spelling
        if written[0] == "'":
            return label
        if part := spelling.time_part:
            if known := [one for one in CYCLES[part.cycle] if folded(one) == folded(label)]:
                return known[0]
            raise self._bad_value(
                start, written, at, f"expected a {part.cycle} such as {CYCLES[part.cycle][0]}"
            )
        forms = {label, unicodedata.normalize("NFD", label)}
        tests = [
            f"cell IN ({', '.join(map(quoted, forms))})",
            *[among_sql("cell", forms)] * spelling.is_caseless,
        ]
        cells = self._table.labels_of(name)
        if any(self._database.run(f"SELECT 1 FROM {cells} WHERE {test} LIMIT 1") for test in tests):
            return label
        if escaped := self._unescaped(label, cells):
            return escaped
        if self._is_sql(start):
            raise _Fault(at, "this is SQL")
        self._absent.append((name, label, cells))
        return label

    def _tag(self, name: str, split: Split, written: str) -> str:
        tag, cells = _unquoted(written), self._table.tags_of(name, split)
        key = tag_key(tag, split)
        if written[0] == "'" or self._database.run(
            f"SELECT 1 FROM {cells} WHERE cell = {quoted(key)} LIMIT 1"
        ):
            return tag
        if not (escaped := self._unescaped(key, cells)):
            self._absent.append((name, tag, cells))
        return escaped or tag

    def _unescaped(self, label: str, cells: str) -> str | None:
        """Control characters are printed as escapes, and a backslash as itself."""
        if "\\" not in label:
            return None
        test = f"starts_with(cell, {quoted(label.partition(chr(92))[0])}) AND regexp_matches(cell, '[^ -~]')"
        found = self._database.run(f"SELECT DISTINCT cell FROM {cells} WHERE {test} LIMIT {_MOST_SUGGESTED}")
        return next((one for (one,) in found if printable(one) == label), None)


def _unquoted(written: str) -> str:
    quote = written[0]
    return written[1:-1].replace(2 * quote, quote) if quote in "'\"" else written
