"""SQL tests as selections of a store's codes.

DuckDB judges each simple test on a few values that stand for each code. If those of one code disagree,
the store compares the exact values if it has them as a measure, and otherwise says that it cannot answer.
"""

import math
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import fields, replace
from typing import NamedTuple

from oocsd.columns.conditions import shown
from oocsd.columns.labels import label_key
from oocsd.columns.tags import tag_key
from oocsd.columns.types import CLOCK_KINDS, DATE_KINDS, Spelling, zone_of
from oocsd.encoding.bin_spans import spans_sql, unnested
from oocsd.errors import UsageError
from oocsd.readers.database import Database, explained
from oocsd.readers.syntax.comparisons import equality_in, follow_orders, tell_words_apart
from oocsd.readers.syntax.descriptions import RuleReader
from oocsd.readers.syntax.expressions import Expression, in_sql, name_column, resolve, resolve_filter
from oocsd.readers.syntax.tag_calls import tag_test_in
from oocsd.readers.syntax.time_calls import name_time_parts
from oocsd.readers.syntax.trees import Node, Syntax, operands, references, walk
from oocsd.readers.table import Field, NoRows
from oocsd.sql import identifier, quoted
from oocsd.text import listing
from oocsd.tree.measure_tests import MeasureTest
from oocsd.tree.schema import FIRST_VALUE, HAS_TAG, MISSING, OTHER, Column, Item, Schema
from oocsd.tree.selection import EVERY_ROW, All, Not, Selection, any_of

_TYPES = {
    "text": "VARCHAR",
    "integer": "HUGEINT",
    "float": "DOUBLE",
    "decimal": "DECIMAL(38, 16)",
    "duration": "INTERVAL",
}
_COMPARISONS = re.compile(r"COMPARE_.*|OPERATOR_IS_(NOT_)?NULL")
_EQUALITIES = {"COMPARE_EQUAL", "COMPARE_IN", "COMPARE_NOT_DISTINCT_FROM", "OPERATOR_IS_NULL"}
_INEQUALITIES = {"COMPARE_NOTEQUAL", "COMPARE_NOT_IN", "COMPARE_DISTINCT_FROM", "OPERATOR_IS_NOT_NULL"}
_IS_NOT_TRUE = " AS BOOLEAN) IS DISTINCT FROM true))"  # as DuckDB prints it
_CODES = {None: MISSING, False: FIRST_VALUE, True: FIRST_VALUE + 1}  # in the column of a `MeasureTest`
_DAY_PARTS = {
    *("date", "day", "dayofmonth", "dayofweek", "isodow", "weekday", "dayname", "dayofyear", "doy", "dow"),
    *("week", "weekofyear", "yearweek", "month", "monthname", "quarter", "year", "isoyear", "last_day"),
}


class Truth(NamedTuple):
    """The rows in neither are those for which the test is NULL."""

    true: Selection
    false: Selection


class StoreTests:
    def __init__(
        self, database: Database, schema: Schema, place_of: Callable[[str, MeasureTest], int]
    ) -> None:
        """`place_of` makes a column of a test, given a name for it."""
        self._place_of = place_of
        self._database, self._schema, self._syntax = database, schema, Syntax(database)
        self._places = dict(schema.places)
        kinds = {
            name: schema.types[name].kind if name in schema.types else "text" for name in schema.left_out
        }
        types = {name: self._type_of(Column(name, kind)) for name, kind in kinds.items()}
        types |= {name: self._type_of(schema.columns[place]) for name, place in schema.places.items()}
        fields = {
            name: Field(type, identifier(name), spelling=self._spelling(name)) for name, type in types.items()
        }
        with_words = [one.name for one in schema.columns if one.has_words]
        fields |= {name: replace(fields[name], text_sql="NULL::VARCHAR") for name in with_words}
        labels = {one.name: (*one.labels, *one.spellings) for one in schema.columns}
        for one in (one for one in schema.columns if one.split):
            tags = (own.tag for own in schema.columns if own.tag_of == one.name and not own.is_unused_tag)
            labels[one.name] = tuple(tag_key(tag, one.split or "list") for tag in tags)
        self._table = NoRows((), fields, zone=zone_of(schema.types), labels=labels)
        self._places |= {self._table.text_name(name): self._places[name] for name in with_words}

    def filter(self, text: str, flag: str = "--where") -> tuple[Expression, Selection]:
        """A part that is the store's own filter holds for all of its rows."""
        expression = resolve_filter(self._database, self._table, text, flag)
        own = self._schema.where and self._parts(self._parsed(self._schema.where, "--where"))
        parts = [
            part
            for part in self._parts(self._parsed(text, flag))
            if self._syntax.sql(part) not in map(self._syntax.sql, own or ())
        ]
        return expression, All(tuple(self._truth(part, flag).true for part in parts))

    def reader(self, text: str, flag: str) -> RuleReader:
        return RuleReader(self._database, self._table, text, flag)

    def target(self, text: str, flag: str = "--target") -> tuple[Expression, Truth]:
        expression = resolve(self._database, self._table, text, flag)
        if expression.type != "BOOLEAN":
            raise UsageError(
                f"a store can work out only a {flag} that is true or false; for {text!r}, build it again with "
                "that as its --target or a --measure"
            )
        return expression, self._truth(self._parsed(text, flag), flag)

    def _spelling(self, name: str) -> Spelling:
        known = self._schema.types.get(name)
        return (
            Spelling(**{one.name: getattr(known, one.name) for one in fields(Spelling)})
            if known
            else Spelling()
        )

    def _type_of(self, column: Column) -> str:
        if (known := self._schema.types.get(column.name)) and known.bits == 32:
            return "FLOAT"
        if known and known.split == "list":
            return "VARCHAR[]"
        has_nanoseconds = column.kind in DATE_KINDS and any(
            re.search(r"\.\d{7}", str(cut)) for cut in column.all_cuts
        )
        return _TYPES.get(column.kind, column.kind.upper()) + ("_NS" if has_nanoseconds else "")

    def _parsed(self, text: str, flag: str) -> Node:
        root = self._syntax.parse(
            identifier(text)
            if text in self._table.fields
            else in_sql(self._database, self._table, text, flag)
        )
        assert root is not None
        for node in references(root):
            name_column(node, self._table.fields)
        name_time_parts(self._syntax, root, self._table)
        follow_orders(self._database, self._syntax, root, self._table)
        tell_words_apart(self._database, self._syntax, root, self._table, flag)
        return root

    def _parts(self, node: Node) -> list[Node]:
        return (
            [part for one in operands(node) for part in self._parts(one)]
            if node["type"] == "CONJUNCTION_AND"
            else [node]
        )

    def _truth(self, node: Node, flag: str) -> Truth:
        if node["type"] == "OPERATOR_NOT":
            [(true, false)] = (self._truth(part, flag) for part in operands(node))
            return Truth(false, true)
        if node["type"] == "COMPARE_DISTINCT_FROM" and self._syntax.sql(node).endswith(_IS_NOT_TRUE):
            true = self._truth(node["left"]["child"], flag).true
            return Truth(Not(true), true)
        if node["class"] == "CONJUNCTION":
            trues, falses = zip(*(self._truth(part, flag) for part in operands(node)))
            return (
                Truth(All(trues), any_of(falses))
                if node["type"] == "CONJUNCTION_AND"
                else Truth(any_of(trues), All(falses))
            )
        try:
            return self._by_codes(node, flag)
        except UsageError:
            with explained(f"cannot use {self._syntax.shown(node)} in {flag}", as_error=UsageError):
                if not (test := self._measure_test(node, flag)):
                    raise
        place = self._place_of(self._syntax.sql(node), test)
        return Truth(Item.of(place, [_CODES[True]]), Item.of(place, [_CODES[False]]))

    def _measure_test(self, node: Node, flag: str) -> MeasureTest | None:
        """None unless it compares a measure with constants. Both become the floats that measures are kept as."""
        test = deepcopy(node)
        subjects = [one for one in operands(test) if references(one)]
        measures = [self._syntax.sql(self._parsed(name, flag)) for name in self._schema.measures]
        if len(subjects) != 1 or not _COMPARISONS.fullmatch(test["type"]):
            return None
        if (subject := self._syntax.sql(subjects[0])) not in measures:
            return None
        number, edges = measures.index(subject), set[float]()
        measure = resolve(self._database, self._table, list(self._schema.measures)[number], flag)
        type = measure.type if measure.type == "FLOAT" or measure.kind in CLOCK_KINDS else "DOUBLE"
        for one in [one for one in operands(test) if not references(one)]:
            as_compared = replace(measure, sql=f"coalesce({self._syntax.sql(one)}, NULL::{type})")
            [(amount,)] = self._database.run(f"SELECT {as_compared.amount_sql}")
            if measure.kind == "integer" and abs(amount) >= 2**53:  # floats no longer tell such numbers apart
                return None
            self._syntax.rewrite(one, "NULL" if math.isnan(amount) else f"'{amount!r}'::DOUBLE")
            edges |= set() if math.isnan(amount) else {amount, math.nextafter(amount, math.inf)}
        self._syntax.rewrite(subjects[0], "cell")
        samples = dict(enumerate([-math.inf, *sorted(edges)], FIRST_VALUE))
        judged = self._judged(
            test, f"SELECT {unnested(list(samples), 'INTEGER')}, {unnested(list(samples.values()), 'DOUBLE')}"
        )
        return MeasureTest(
            number, tuple(sorted(edges)), tuple(_CODES[judged[one][0]] for one in (MISSING, *samples))
        )

    def _by_codes(self, node: Node, flag: str) -> Truth:
        if (test := tag_test_in(node, self._table)) and test[0] in self._places:
            return self._of_tag(*test)
        names, sql = {one["column_names"][0] for one in references(node)}, self._syntax.sql(node)
        if len(names) > 1:
            raise UsageError(
                f"a store cannot compare {listing(sorted(names))} with each other; mine the source"
            )
        if missing := names - self._places.keys():
            raise UsageError(
                f"{flag} needs {min(missing)!r}, which this store does not hold; rebuild it, or mine the source"
            )
        with explained(f"cannot use {sql} in {flag}", as_error=UsageError):
            if not names:
                [(holds,)] = self._database.run(f"SELECT {sql}::BOOLEAN")
                return Truth(*(EVERY_ROW if holds is side else Not(EVERY_ROW) for side in (True, False)))
            place = self._places[min(names)]
            column = self._schema.columns[place]
            verdicts = self._verdicts(column, node, is_on_text=min(names) != column.name)
        edges = column.finest_edges
        ranges = (
            [(edges[n], edges[n + 1]) for n in sorted(verdicts) if verdicts[n] is side]
            for side in (True, False)
        )
        return Truth(*(Item.of_ranges(place, own, column.fine_bits) for own in ranges))

    def _of_tag(self, name: str, tag: str) -> Truth:
        columns, present = self._schema.columns, Item.of(self._places[name], [OTHER])
        split = columns[present.column].split or "list"
        for place, one in enumerate(columns):
            if one.tag_of == name and tag_key(one.tag, split) == tag_key(tag, split):
                return Truth(Item.of(place, [HAS_TAG]), All((Item.of(place, [FIRST_VALUE]), present)))
        if columns[present.column].largest_other:
            raise UsageError(
                f"the store keeps only the most frequent tags of {name!r}, and {tag!r} is not among them; "
                "mine the source"
            )
        return Truth(Not(EVERY_ROW), present)

    def _verdicts(self, column: Column, test: Node, is_on_text: bool) -> dict[int, bool | None]:
        """For each of its finest cells."""
        if column.split:
            if self._constants(test) != []:
                raise UsageError(
                    f"the store keeps only the tags of {column.name!r}, and cannot work out "
                    f"{self._syntax.shown(test)}; test for one with list_contains({identifier(column.name)}, 'tag'), "
                    "or mine the source"
                )
            return {MISSING: test["type"] in _EQUALITIES, OTHER: test["type"] in _INEQUALITIES}
        if column.cuts is None:
            return self._of_labels(column, test)
        if is_on_text:
            words = self._of_labels(column.as_words, test)
            return words | dict.fromkeys(range(column.first_bin, len(column.finest_edges) - 1), words[OTHER])
        bins = self._of_bins(column, test)
        words = dict.fromkeys(range(column.first_bin if column.has_words else OTHER), bins.pop(MISSING))
        return words | {code + len(column.labels): verdict for code, verdict in bins.items()}

    def _of_labels(self, column: Column, test: Node) -> dict[int, bool | None]:
        """By code."""
        codes = {label: code for code, label in enumerate(column.labels, FIRST_VALUE)}
        by_key = {label_key(label): label for label in column.labels}
        equality = equality_in(test := deepcopy(test))
        if equality and equality.labels and self._spelling(column.name).is_caseless:
            for constant, label in zip(equality.constants, equality.labels):
                self._syntax.rewrite(constant, quoted(by_key.get(label_key(label), label)))
        else:
            codes |= {
                one: codes[by_key[key]] for one in column.spellings if (key := label_key(one)) in by_key
            }
        cells = unnested(list(codes), self._type_of(column))
        samples = f"SELECT {unnested(list(codes.values()), 'INTEGER')}, {cells}"
        judged = self._judged(test, samples)
        if unsure := [column.value(code) for code, found in judged.items() if len(found) > 1]:
            raise UsageError(
                f"{self._syntax.shown(test)} would part spellings of {unsure[0]!r}, which the store keeps as one "
                "label; use = or IN, or mine the source"
            )
        verdicts = {code: found[0] for code, found in judged.items()}
        if column.largest_other:
            constants = self._constants(test)
            known = f"SELECT count(*) FROM ({samples}) AS t(code, cell) WHERE cell = "
            if (
                test["type"] not in _EQUALITIES | _INEQUALITIES
                or constants is None
                or not all(self._database.run(known + one)[0][0] for one in constants)
            ):
                raise UsageError(
                    f"the store keeps only the most frequent values of {column.name!r}, and can test only for those "
                    "by =, != or IN; rebuild it with a higher --max-values, or mine the source"
                )
            verdicts[OTHER] = test["type"] in _INEQUALITIES
        return verdicts

    def _of_bins(self, column: Column, test: Node) -> dict[int, bool | None]:
        """By fine bin, counted from FIRST_VALUE. A comparison can change within a bin only at its constants."""
        constants, type = self._constants(test), self._type_of(column)
        spans = spans_sql(column, type)
        is_by_day = column.is_daily and _goes_by_day(test)
        # One value shows the day, and DuckDB would round a day's last nanosecond up to the next.
        samples = f"SELECT code, {'low' if is_by_day else 'unnest([low, high])'} FROM ({spans})"
        for constant in constants or ():
            cell = f"try_cast({constant} AS {type})"
            samples += f" UNION ALL SELECT code, {cell} FROM ({spans}) WHERE {cell} BETWEEN low AND high"
        if (
            constants is None
            and not is_by_day
            and self._database.run(f"SELECT 1 FROM ({spans}) WHERE low < high LIMIT 1")
        ):
            raise UsageError(
                f"the store has {column.name!r} in bins, and can only compare it with a cut, not work out "
                f"{self._syntax.shown(test)}; mine the source"
            )
        verdicts = self._judged(test, samples)
        if unsure := [code - FIRST_VALUE for code, found in verdicts.items() if len(found) > 1]:
            nearest = [
                shown(cut, column.kind) for cut in column.all_cuts[max(0, min(unsure) - 1) : min(unsure) + 1]
            ]
            advice = f"use <= or > with a cut, such as {' or '.join(nearest)}, or " if nearest else ""
            if (
                column.kind not in DATE_KINDS
                and self._schema.is_open
                and column.name not in self._schema.measures
            ):
                advice += f"rebuild it with --measure {column.name!r}, or "
            raise UsageError(
                f"{self._syntax.shown(test)} would part values of {column.name!r} that the store keeps in one bin; "
                f"{advice}mine the source"
            )
        return {code: found[0] for code, found in verdicts.items()}

    def _judged(self, test: Node, samples: str) -> dict[int, list[bool | None]]:
        """What the test gives for the samples of each code, and for a missing cell."""
        rows = f"({samples} UNION ALL SELECT {MISSING}, NULL) AS t(code, cell)"
        on_cell = deepcopy(test)
        for node in references(on_cell):
            node["column_names"] = ["cell"]
        found: dict[int, list[bool | None]] = {}
        for code, verdict in self._database.run(
            f"SELECT DISTINCT code, {self._syntax.sql(on_cell)}::BOOLEAN FROM {rows}"
        ):
            found.setdefault(code, []).append(verdict)
        return found

    def _constants(self, test: Node) -> list[str] | None:
        """SQL for what the bare column is compared with. None if the test is of another kind."""
        parts = list(operands(test))
        constants = [self._syntax.sql(part) for part in parts if not references(part)]
        is_bare = all(part["class"] == "COLUMN_REF" for part in parts if references(part))
        return constants if is_bare and _COMPARISONS.fullmatch(test["type"]) else None


def _goes_by_day(node: Node) -> bool:
    """Whether it looks at nothing finer than the day."""
    parts = [part for part in operands(node) if part["class"] != "TYPE"]
    name = node.get("function_name", "").lower()
    if name in ("date_trunc", "datetrunc", "date_part", "datepart") and parts[0]["class"] == "CONSTANT":
        name = str(parts[0]["literal"].get("text")).lower()
    if name == "strftime" and parts[-1]["class"] == "CONSTANT":
        directives = re.findall("%-?(.)", str(parts[-1]["literal"].get("text")))
        name = "day" if set(directives) <= set("aAbBdGjmuUVwWyY") else name
    is_cast_to_date = node["class"] == "CAST" and any(
        str(one.get("type_name")).upper() == "DATE" for one in walk(node)
    )
    if (name in _DAY_PARTS or is_cast_to_date) and all(
        part["class"] == "COLUMN_REF" for part in parts if references(part)
    ):
        return True
    return node["class"] != "COLUMN_REF" and all(map(_goes_by_day, parts))
