"""Looking through a column's labels, or the words among its numbers, to decide which get codes."""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from oocsd.columns.labels import key_sql, label_key
from oocsd.columns.types import CONVERSIONS, Kind
from oocsd.errors import TooLittleMemory
from oocsd.readers.database import Database
from oocsd.readers.view import View
from oocsd.sql import identifier, listed
from oocsd.text import composed
from oocsd.tree.schema import FIRST_VALUE, Column

_LABEL_PARTS = (1, 8, 64)  # each part costs a scan, so few steps lead to the most
_MOST_OTHERS = 2000  # hashes that a column keeps; they are in the manifest, which every command reads


def label_sql(cell: str, kind: Kind, is_composed: bool = False) -> str:
    text = f"({cell} + 0)::VARCHAR" if kind == "float" else f"{cell}::VARCHAR"  # -0.0 + 0 is 0.0
    return CONVERSIONS["composed"].format(text) if is_composed else text


def commonest_labels(
    database: Database, view: View, label: str, names: Sequence[str], most: int
) -> dict[str, int]:
    counts = f"SELECT {label}, {view.size_sql} {view.rows(names)} AND {label} IS NOT NULL"
    return commonest(database, lambda test: f"{counts} AND {test} GROUP BY 1", label, most)


def commonest(database: Database, counts: Callable[[str], str], label: str, most: int) -> dict[str, int]:
    """`counts` gives the query for the labels that pass a test, each with its rows.

    DuckDB can run out of memory as it groups millions of strings, and then gets a part of them at a time.
    """

    def among(parts: int) -> list[tuple[str, int]]:
        tests = [f"hash({label}) % {parts} = {part}" for part in range(parts)] if parts > 1 else ["true"]
        found = (database.run(f"{counts(test)} ORDER BY 2 DESC, 1 LIMIT {most}") for test in tests)
        return heapq.nsmallest(most, chain.from_iterable(found), key=lambda entry: (-entry[1], entry[0]))

    for parts in _LABEL_PARTS[:-1]:
        with suppress(TooLittleMemory):
            return dict(among(parts))
    return dict(among(_LABEL_PARTS[-1]))


def keys_of(database: Database, labels: Sequence[str]) -> list[str]:
    """DuckDB's own, since it codes the cells by them."""
    texts = listed(labels, "VARCHAR[]")
    return [key for (key,) in database.run(f"SELECT {key_sql('label')} FROM unnest({texts}) AS t(label)")]


def with_labels(
    database: Database,
    view: View,
    column: Column,
    found: dict[str, int],
    max_values: int,
    least_rows: int = 1,
) -> Column:
    """`found` are the commonest labels as they are spelled, as many as `most_to_count` says."""
    most, name = most_to_count(column, max_values), column.name
    is_all = len(found) < most
    if (
        not column.has_words
        and not column.is_composed
        and _has_loose_accents(database, view, column, found, is_all)
    ):
        column = replace(column, is_composed=True)
        found = commonest_labels(database, view, _text_sql(view, column), [name], most)
    if view.table.fields[name].spelling.is_caseless:
        column, found = _in_one_spelling(database, view, column, found, None if is_all else most)
    column = with_new_labels(column, found, len(found) < most, max_values, least_rows)
    orders = (view.table.fields[name].spelling.order, column.order)
    order = next((one for one in orders if set(column.labels) <= set(one)), ())
    return replace(column, order=() if column.largest_other else order)


def most_to_count(column: Column, max_values: int) -> int:
    """One more than could get a code."""
    return max_values + len(column.labels) + 1


def count_labels(database: Database, view: View, column: Column, max_values: int) -> dict[str, int]:
    return commonest_labels(
        database, view, _text_sql(view, column), [column.name], most_to_count(column, max_values)
    )


def _text_sql(view: View, column: Column) -> str:
    if column.has_words:
        return view.table.word_cell(column.name)
    return label_sql(identifier(column.name), column.kind, column.is_composed)


def _in_one_spelling(
    database: Database, view: View, column: Column, found: dict[str, int], most: int | None
) -> tuple[Column, dict[str, int]]:
    """A label is named as the store has it, or else by its commonest spelling. Without `most`, all were found."""
    spellings = list(dict.fromkeys((*column.labels, *found)))
    if most is None and len({label.strip().lower().casefold() for label in spellings}) == len(spellings):
        return column, found
    keys, rows = dict(zip(spellings, keys_of(database, spellings))), Counter[str]()
    for label, count in found.items():
        rows[keys[label]] += count
    whole = (
        commonest_labels(database, view, key_sql(_text_sql(view, column)), [column.name], most)
        if most
        else rows
    )
    names = {keys[label]: label for label in reversed(spellings)}
    others = [label for label in spellings if names[keys[label]] != label]
    others += (
        key for key, count in whole.items() if count > rows[key] + (key not in rows) * min(found.values())
    )
    if not others:
        return column, found
    commonest = sorted(
        ((names.get(key, key), count) for key, count in whole.items()), key=lambda one: (-one[1], one[0])
    )
    return replace(column, spellings=tuple(dict.fromkeys((*column.spellings, *others)))), dict(commonest)


def with_new_labels(
    column: Column, found: dict[str, int], is_all: bool, max_values: int, least_rows: int
) -> Column:
    """They take the codes of labels that have no rows any more, and then new ones."""
    labels, known, others = list(column.labels), set(column.labels), set(column.others)
    new = [label for label in found if label not in known]
    free = [code - FIRST_VALUE for code in column.absent if labels[code - FIRST_VALUE] not in found]
    # The rows of a value that was once coded OTHER cannot be told apart later.
    are_others_known = bool(others) or not column.largest_other
    unmet = (
        label
        for label in new
        if are_others_known and found[label] >= least_rows and _hash(label) not in others
    )
    taken = dict.fromkeys(islice(unmet, max(0, max_values - len(labels)) + len(free)))
    for label in taken:
        if free:
            labels[free.pop(0)] = label
        else:
            labels.append(label)
    dropped = [label for label in new if label not in taken]
    others |= set(map(_hash, dropped))
    return replace(
        column,
        labels=tuple(labels),
        largest_other=column.largest_other + (found[dropped[0]] if dropped else 0),
        others=tuple(sorted(others)) if are_others_known and is_all and len(others) <= _MOST_OTHERS else (),
        absent=tuple(FIRST_VALUE + place for place in free if is_all),  # or one may be back among the rarer
    )


def _hash(label: str) -> int:
    """So short that it does not give the label away."""
    return zlib.crc32(label_key(composed(label)).encode()) & 0xFFFF


def _has_loose_accents(
    database: Database, view: View, column: Column, found: dict[str, int], is_all: bool
) -> bool:
    """Whether composing the cells would change any. A store's labels that are not composed stay as they are."""
    if all(map(str.isascii, (*found, *column.labels))) or any(
        composed(label) != label for label in column.labels
    ):
        return False
    if is_all:
        return any(composed(label) != label for label in found)
    plain, whole = (
        label_sql(identifier(column.name), column.kind, is_composed) for is_composed in (False, True)
    )
    return bool(database.run(f"SELECT 1 {view.rows([column.name])} AND {plain} <> {whole} LIMIT 1"))
