"""Tests such as `city = 'Oslo'` in the user's SQL, which must mean what they mean in a finding."""

import re
import unicodedata
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass

from oocsd.columns.labels import among_sql
from oocsd.columns.types import NUMBER_KINDS, widest_type, without_words
from oocsd.errors import find_name
from oocsd.readers.database import Database
from oocsd.readers.doubts import Doubt
from oocsd.readers.syntax.trees import Node, Syntax, column_in, operands, references, text_of, walk
from oocsd.readers.table import Table
from oocsd.sql import identifier, quoted

# Each from the test that the cell is among the constants.
_FORMS = {
    "COMPARE_EQUAL": "{}",
    "COMPARE_IN": "{}",
    "COMPARE_NOTEQUAL": "NOT ({})",
    "COMPARE_NOT_IN": "NOT ({})",
    "COMPARE_NOT_DISTINCT_FROM": "({}) IS TRUE",
    "COMPARE_DISTINCT_FROM": "({}) IS NOT TRUE",
}

_THRESHOLDS = re.compile("COMPARE_(LESSTHAN|GREATERTHAN|BETWEEN).*")


@dataclass(frozen=True)
class Equality:
    column: str
    constants: list[Node]
    form: str

    @property
    def labels(self) -> list[str]:
        """Empty unless all its constants are text."""
        texts = list(map(text_of, self.constants))
        return [] if None in texts else list(map(str, texts))


def equality_in(node: Node) -> Equality | None:
    if node["type"] not in _FORMS:
        return None
    parts = list(operands(node))
    constants = [part for part in parts if not references(part)]
    column = next((name for part in parts if (name := column_in(part))), None)
    if not column or len(constants) != len(parts) - 1:
        return None
    return Equality(column, constants, _FORMS[node["type"]])


def has_other_spellings(database: Database, table: Table, name: str, labels: Collection[str]) -> bool:
    spelling = table.fields[name].spelling
    if not spelling.is_caseless or spelling.is_folded or not labels:
        return spelling.is_folded
    is_other = f"cell NOT IN ({', '.join(map(quoted, labels))}) AND {among_sql('cell', labels)}"
    return bool(database.run(f"SELECT 1 FROM {table.labels_of(name)} WHERE {is_other} LIMIT 1"))


def take_all_spellings(
    database: Database, syntax: Syntax, root: Node, table: Table, origins: dict[str, str]
) -> None:
    """`origins` has the column behind each name that the expression uses."""
    for node in list(walk(root)):
        test = equality_in(node)
        if not test or not test.labels:
            continue
        name, cell = origins[test.column], identifier(test.column)
        labels = [*test.labels, *_with_loose_accents(database, table, name, test.labels)]
        if has_other_spellings(database, table, name, labels):
            syntax.rewrite(node, test.form.replace("{}", among_sql(cell, labels)))
        elif labels != test.labels:
            syntax.rewrite(node, test.form.replace("{}", f"{cell} IN ({', '.join(map(quoted, labels))})"))


def _with_loose_accents(database: Database, table: Table, name: str, labels: Collection[str]) -> list[str]:
    """The spellings of these labels that the table has, in which an accent is a character of its own."""
    if all(unicodedata.is_normalized("NFD", one) for one in labels):
        return []
    is_loose = f"nfc_normalize(cell) <> cell AND nfc_normalize(cell) IN ({', '.join(map(quoted, labels))})"
    return [
        one for (one,) in database.run(f"SELECT DISTINCT cell FROM {table.labels_of(name)} WHERE {is_loose}")
    ]


def follow_orders(database: Database, syntax: Syntax, root: Node, table: Table) -> None:
    """Thresholds on ordered labels go by that order, and not by the alphabet."""
    for node in list(walk(root)):
        names = [name for part in operands(node) if (name := column_in(part))]
        is_threshold = _THRESHOLDS.fullmatch(node["type"]) and len(names) == 1
        if is_threshold and (order := table.fields[names[0]].spelling.order):
            on_places = deepcopy(node)
            for part in operands(on_places):
                if label := text_of(part):
                    place = order.index(find_name(label, order, "label", f" (in {names[0]!r})"))
                    syntax.rewrite(part, str(place))
            places = f"range({len(order)}) AS places({identifier(names[0])})"
            met = database.run(f"FROM {places} WHERE {syntax.sql(on_places)}")
            labels = ", ".join(quoted(order[place]) for (place,) in met)
            syntax.rewrite(node, f"{identifier(names[0])} IN ({labels})" if labels else "false")


def tell_words_apart(database: Database, syntax: Syntax, node: Node, table: Table, flag: str) -> None:
    """In a column that has words, test the text or the values, whichever is meant.

    Anything else could give a word such as >1000 a meaning that it does not have.
    """
    parts = list(operands(node))
    name = next(
        (name for one in (node, *parts) if (name := column_in(one)) and table.fields[name].text_sql), None
    )
    if name is None:
        for part in parts:
            tell_words_apart(database, syntax, part, table, flag)
        return
    cell, text, kind = identifier(name), identifier(table.text_name(name)), table.fields[name].kind or "text"
    if node["type"] in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
        syntax.rewrite(parts[0], text)
    elif node["class"] == "CAST" and node["try_cast"]:
        if syntax.sql(node).upper().endswith((" AS DOUBLE))", f" AS {widest_type(kind)}))")):
            syntax.rewrite(node, cell)  # a store can compare only the bare column with a cut
    elif test := equality_in(node):
        words, values = list[str](), list[str]()
        for constant in test.constants:
            sql = syntax.sql(constant)
            is_word = text_of(constant) and (
                kind in NUMBER_KINDS
                or database.run(f"SELECT try_cast({sql} AS {widest_type(kind)}) IS NULL")[0][0]
            )
            (words if is_word else values).append(sql)
        tests = [f"{text} IN ({', '.join(words)})" if words else f"({text} IS NULL AND NULL)"]
        tests += [f"({cell} IS NOT NULL AND {cell} IN ({', '.join(values)}))"] if values else []
        syntax.rewrite(node, test.form.replace("{}", " OR ".join(tests)))
    else:
        raise Doubt(
            f"column {name!r} has words among its values, and {flag} does not say what becomes of those rows",
            f"write {without_words(cell, kind)} to take the words as missing, or read the column as labels "
            "with --categorical",
        )
