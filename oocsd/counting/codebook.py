"""The one place where conditions become sets of codes, and sets of codes become conditions."""

from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import count

from oocsd.columns.conditions import Condition, Op, Value, in_order
from oocsd.columns.cycles import arc
from oocsd.columns.labels import label_key
from oocsd.columns.tags import tag_key
from oocsd.columns.types import can_share_column
from oocsd.errors import UsageError, find_name
from oocsd.text import composed
from oocsd.tree.schema import FIRST_VALUE, HAS_TAG, MISSING, OTHER, Column, Item


class Codebook:
    """For the column at `place` in a schema."""

    def __init__(self, place: int, column: Column) -> None:
        self.place, self.column = place, column

    def condition(self, op: Op, value: object = None, or_missing: bool = False) -> Condition:
        """On a tag's column, the values are true and false."""
        if self.column.tag_of:
            holds = (value in (True, (True,))) == (op in _PLAIN)
            return Condition(self.column.tag_of, "contains" if holds else "does not contain", self.column.tag)
        return Condition(self.column.name, op, value, self.column.kind, or_missing, self.column.has_words)

    @cached_property
    def missing(self) -> Condition:
        """A word is not missing."""
        return self._on_words("is missing") if self.column.has_words else self.condition("is missing")

    @cached_property
    def words(self) -> dict[int, Condition]:
        """By code: one for each word among its numbers or dates, and one for all the rarer."""
        if not self.column.has_words:
            return {}
        named = in_order(self.codes)
        words = {self.codes[word]: self._on_words("=", word) for word in named}
        return words | ({OTHER: self._on_words("is other text", named)} if self.column.largest_other else {})

    def _on_words(self, op: Op, value: object = None) -> Condition:
        return Condition(self.column.name, op, value, "text", is_mixed=True)

    def item(self, condition: Condition) -> Item:
        """The codes of the rows that meet a condition, which may come from other data."""
        column = self.column
        if column.tag_of:
            return Item.of(self.place, [HAS_TAG if condition.op == "contains" else FIRST_VALUE])
        if (
            not column.is_empty
            and not condition.is_on_words
            and not can_share_column(column.kind, condition.kind)
        ):
            raise UsageError(
                f"column {column.name!r} is {condition.kind} in the rules, but {column.kind} in the store"
            )
        ranges = self._ranges(condition)
        if ranges is None:
            raise UsageError(
                f"the store's codes cannot tell which rows have {condition.description}; apply to the source"
            )
        if condition.or_missing and condition.op != "is missing":
            ranges.insert(0, (MISSING, self._end_of_missing(condition)))
        return Item.of_ranges(self.place, ranges, column.fine_bits)

    def between(self, low: int, high: int, is_tuned: bool = False) -> tuple[Condition, ...]:
        """The fine bins from `low` up to `high`, in the words that people would use.

        A lone value is named, but at the end of a scale a threshold says more: `calls > 3`, unlike `debt = 0`.
        """
        cuts, value = self.column.all_cuts, self.points.get(low) if high == low + 1 else None
        if value is not None:
            is_floor = low == 0 and not isinstance(value, str) and value <= 0
            is_plain = is_floor or 0 < low < len(cuts) or len(cuts) == 1 == len(self.points) - 1
            if value in self.column.specials or (is_tuned and is_plain):
                return (self.condition("=", value),)
        above = (self.condition(">", cuts[low - 1]),) if low else ()
        return (*above, self.condition("<=", cuts[high - 1])) if high <= len(cuts) else above

    def arcs(self, spans: Iterable[tuple[int, int]]) -> list[Condition]:
        """For a part of a time, from each one's first place and length. Those that say nothing new are left out."""
        assert self.column.cycle
        found = dict[frozenset, Condition]()
        for first, length in sorted(spans, key=lambda span: span[1]):
            values = arc(self.column.cycle, first, length)
            if 1 < len(present := frozenset(values) & self.codes.keys()) < len(self.codes):
                found.setdefault(frozenset(present), self.condition("in", values))
        return list(found.values())

    def stretches(self, has_inner: bool) -> list[Condition]:
        """For ordered labels: the thresholds, and perhaps the runs of neighbours between them."""
        order = [label for label in self.column.order if label in self.codes]
        size, whole = len(order), self.column.order
        places = list(map(whole.index, order))
        found = [replace(self.condition("<=", whole[n]), members=whole[: n + 1]) for n in places[1:-1]]
        found += [replace(self.condition(">", whole[n - 1]), members=whole[n:]) for n in places[1:-1]]
        spans = (
            ((first, end) for first in range(1, size) for end in range(first + 2, size)) if has_inner else ()
        )
        return found + [self.condition("in", tuple(order[first:end])) for first, end in spans]

    def span(self, conditions: Iterable[Condition]) -> tuple[int, int] | None:
        """The fine bins that meet all of some thresholds and single values. None if the codes cannot tell."""
        low, high = 0, len(self.column.all_cuts) + 1
        for one in conditions:
            numbers = self._point_numbers if one.op == "=" else self.cut_numbers
            if (
                one.op not in ("=", "<=", ">")
                or one.is_on_words
                or (number := numbers.get(one.value)) is None
            ):
                return None
            low = max(low, {"=": number, ">": number + 1, "<=": 0}[one.op])
            high = high if one.op == ">" else min(high, number + 1)
        return low, high

    def conditions(self, codes: Set[int], possible: Set[int]) -> list[Condition]:
        """The shortest way to say these of the `possible` codes. Those of an ordered column must be neighbours."""
        present, rest = codes - {MISSING}, possible - codes - {MISSING}
        if not present or not rest:
            return [self.condition("is not missing" if present else "is missing")]
        if (cuts := self.column.cuts) is not None:
            first, last = min(present) - FIRST_VALUE, max(present) - FIRST_VALUE
            low = self.cut_numbers[cuts[first - 1]] + 1 if first and min(rest) < min(present) else 0
            is_last = last == len(cuts) or max(rest) < max(present)
            high = len(self.column.all_cuts) + 1 if is_last else self.cut_numbers[cuts[last]] + 1
            return [replace(one, or_missing=MISSING in codes) for one in self.between(low, high)]
        is_negated = OTHER in present or (OTHER not in rest and len(rest) < len(present))
        values = in_order(map(self.column.value, rest if is_negated else present))
        one, several = _NEGATED if is_negated else _PLAIN
        op, value = (one, values[0]) if len(values) == 1 else (several, values)
        return [self.condition(op, value, MISSING in codes)]

    def _ranges(self, condition: Condition) -> list[tuple[int, int]] | None:
        """Of fine codes. None if they cannot tell."""
        op, column = condition.op, self.column
        bits, first, end = column.fine_bits, self._end_of_missing(condition), column.codes << column.fine_bits
        if op in ("is missing", "is not missing"):
            return [(MISSING, first) if op == "is missing" else (first, end)]
        if (
            condition.is_on_tag or column.split
        ):  # the tag has no column, so either no row has it or it is rare
            is_known = condition.is_on_tag and column.split and not column.largest_other
            return [(MISSING, end)] * (op != "contains") if is_known else None
        if column.cuts is not None and not condition.is_on_words:
            span = self.span([condition])
            return None if span is None else [(column.fine_edges[span[0]], column.fine_edges[span[1]])]
        if condition.is_cut or (codes := self._label_codes(condition.values)) is None:
            return None
        if op in _PLAIN or condition.members:
            return [(code << bits, code + 1 << bits) for code in codes]
        last = column.first_bin if op == "is other text" else column.codes
        return [
            (start << bits, stop << bits)
            for start, stop in zip([OTHER, *(code + 1 for code in codes)], [*codes, last])
        ]

    def _end_of_missing(self, condition: Condition) -> int:
        """To a condition on the numbers beside them, words are missing."""
        column, is_on_values = (
            self.column,
            not condition.is_on_words and (condition.is_mixed or condition.values),
        )
        return (column.first_bin if column.has_words and is_on_values else OTHER) << column.fine_bits

    def _label_codes(self, values: Collection[Value]) -> list[int] | None:
        spelled: Iterable[Value] = (
            (composed(str(value)) for value in values) if self.column.is_composed else values
        )
        codes = [self.codes.get(value, self._codes_by_text.get(self._key(str(value)))) for value in spelled]
        if None in codes and self.column.largest_other:
            return None
        return sorted({code for code in codes if code is not None})

    def _key(self, label: str) -> str:
        return label_key(label) if self.column.spellings else label

    @cached_property
    def _codes_by_text(self) -> dict[str, int]:
        """Decimals are text too."""
        return {self._key(value): code for value, code in self.codes.items() if isinstance(value, str)}

    @cached_property
    def cut_numbers(self) -> dict[Value, int]:
        """Among all cuts, the fine ones too."""
        return dict(zip(self.column.all_cuts, count()))

    @cached_property
    def points(self) -> dict[int, Value]:
        return dict(self.column.points)

    @cached_property
    def _point_numbers(self) -> dict[Value, int]:
        return {value: number for number, value in self.column.points}

    @cached_property
    def codes(self) -> dict[Value, int]:
        return {self.column.value(code): code for code in self.column.live_codes}


class Codebooks:
    """For all the columns of a schema. One that was coded for saved rules may have a name twice: cut, and as labels."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._books: dict[str, list[Codebook]] = {}
        for place, column in enumerate(columns):
            self._books.setdefault(column.name, []).append(Codebook(place, column))

    def item(self, condition: Condition) -> Item:
        books = self._books.get(condition.feature) or self._books[self._name_for(condition)]
        is_binned = condition.is_cut or condition.is_on_words or not condition.values
        return min(books, key=lambda book: (book.column.cuts is not None) != is_binned).item(condition)

    def box(self, conditions: Iterable[Condition]) -> tuple[Item, ...]:
        return tuple(map(self.item, conditions))

    def _name_for(self, condition: Condition) -> str:
        """In this schema's spelling. A tag that has no column is left to the one that would hold it."""
        name = find_name(condition.column, self._books)
        if not condition.is_on_tag or not (split := self._books[name][0].column.split):
            return name
        tags = (books[0].column for books in self._books.values() if books[0].column.tag_of == name)
        return next(
            (one.name for one in tags if tag_key(one.tag, split) == tag_key(condition.value, split)), name
        )


_PLAIN: tuple[Op, Op] = ("=", "in")
_NEGATED: tuple[Op, Op] = ("!=", "not in")
