"""Deciding which tags get a column each, and filling those columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oocsd.columns.tags import Split, tag_key, tags_sql
from oocsd.encoding.codes import code_sql
from oocsd.encoding.labels import commonest, most_to_count, with_new_labels
from oocsd.encoding.plans import IDENTIFIER, LEAST_IDENTIFIER_VALUES, ColumnPlan, Skipped
from oocsd.errors import DataError
from oocsd.readers.batches import as_numpy
from oocsd.readers.database import Database
from oocsd.readers.table import Table
from oocsd.readers.view import View
from oocsd.sql import identifier
from oocsd.tree.schema import FIRST_VALUE, HAS_TAG, LEAST_ROWS_OF_WORD, Column

_STREAMED_BYTES = 8_000_000  # a batch of lists, before and after their tags are coded


def with_commonest_tags(database: Database, view: View, plan: ColumnPlan, split: Split) -> Column | Skipped:
    """They are its labels, until `with_tag_columns` makes columns of them. Each has its commonest spelling."""
    column, most = plan.column, most_to_count(plan.column, plan.max_values)
    tags = tags_sql(identifier(column.name), split, keeps_case=split != "words")
    size = view.companion_sql if view.is_grouped else "1"
    each = f"SELECT unnest({f'list_distinct({tags})' if split == 'words' else tags}) AS tag, {size} AS size"
    key = "tag::VARCHAR" if split == "list" else "lower(tag)"

    def counts(test: str) -> str:
        spellings = (
            f"SELECT tag, sum(size) AS n FROM ({each} {view.rows([column.name])}) WHERE {test} GROUP BY 1"
        )
        return f"SELECT arg_min(tag::VARCHAR, (-n, tag)), sum(n) FROM ({spellings}) WHERE {key} <> '' GROUP BY {key}"

    known = {tag_key(tag, split): tag for tag in column.labels}
    found = {
        known.get(tag_key(tag, split), tag): n for tag, n in commonest(database, counts, key, most).items()
    }
    is_spread = len(found) > 0.9 * sum(found.values()) or (
        len(found) == most and max(found.values()) < LEAST_ROWS_OF_WORD
    )
    if plan.may_skip and len(found) >= LEAST_IDENTIFIER_VALUES and is_spread:
        return Skipped(column.name, IDENTIFIER)
    least_rows = LEAST_ROWS_OF_WORD if split == "words" else 1
    return with_new_labels(column, found, len(found) < most, plan.max_values, least_rows)


def with_tag_columns(columns: Sequence[Column]) -> tuple[Column, ...]:
    """They follow all others."""
    tags = tuple(
        Column.of_tag(one.name, one.labels[code - FIRST_VALUE])
        for one in columns
        if one.split
        for code in one.live_codes
    )
    if taken := {one.name for one in columns} & {one.name for one in tags}:
        raise DataError(f"the column {min(taken)!r} has the name of a tag; leave it out with --exclude")
    return (*(replace(one, labels=(), absent=()) if one.split else one for one in columns), *tags)


def without_tag_columns(columns: Iterable[Column]) -> list[Column]:
    """The reverse, for the tags that some row still has."""
    own = [one for one in columns if not one.is_unused_tag]
    return [
        replace(one, labels=tuple(tag.tag for tag in own if tag.tag_of == one.name)) if one.split else one
        for one in own
        if not one.tag_of
    ]


@dataclass(frozen=True)
class TagCoder:
    """For all the tags of one column, from one reading of it."""

    name: str
    tags: tuple[str, ...]
    has_others: bool

    scan_bytes = _STREAMED_BYTES

    @property
    def width(self) -> int:
        return len(self.tags)

    def cells_sql(self, database: Database, table: Table) -> list[str]:
        split = table.fields[self.name].spelling.split or "separators"
        keys = tuple(tag_key(tag, split) for tag in self.tags)
        place = code_sql(database, "tag", Column("tag", "text", labels=keys, largest_other=self.has_others))
        return [f"list_transform({tags_sql(identifier(self.name), split)}, lambda tag: {place})"]

    def spread(self, lists: Any) -> np.ndarray:
        """From Arrow's lists of places to `[tag, row]`."""
        offsets, tags = as_numpy(lists.offsets), len(self.tags)
        places = np.minimum(as_numpy(lists.values)[offsets[0] : offsets[-1]], tags).astype(np.intp)
        codes = np.full((tags + 1, len(lists)), FIRST_VALUE, np.uint8)
        codes.ravel()[places * len(lists) + np.arange(len(lists)).repeat(np.diff(offsets))] = HAS_TAG
        return codes[:tags]

    def fine_codes(self, arrays: Iterator[np.ndarray], by_kernel: bool) -> np.ndarray:
        return next(arrays)
