"""The one place where conditions become sets of codes, and sets of codes become conditions."""

from collections.abc import Collection, Iterable, Set
from functools import cached_property

from oocsd.column_types import can_share_column
from oocsd.conditions import Condition, Op, Value
from oocsd.counting.items import Item
from oocsd.errors import UsageError
from oocsd.schema import FIRST_VALUE, MISSING, OTHER, Column
from oocsd.text import composed


class Codebook:
    """For the column at `place` in a schema."""

    def __init__(self, place: int, column: Column) -> None:
        self.place, self.column = place, column

    def condition(self, op: Op, value: object = None, or_missing: bool = False) -> Condition:
        return Condition(self.column.name, op, value, self.column.kind, or_missing)

    def item(self, condition: Condition) -> Item:
        """The codes of the rows that meet a condition, which may come from other data."""
        column = self.column
        if not column.is_empty and not can_share_column(column.kind, condition.kind):
            raise UsageError(
                f"column {column.name!r} is {condition.kind} in the rules, but {column.kind} in the store"
            )
        ranges = self._ranges(condition)
        if ranges is None:
            raise UsageError(
                f"the store's codes cannot tell which rows have {condition.description}; apply to the source"
            )
        if condition.or_missing and condition.op != "is missing":
            ranges.insert(0, (MISSING, MISSING + 1))
        return Item.of_ranges(self.place, ranges)

    def conditions(self, codes: Set[int], possible: Set[int]) -> list[Condition]:
        """The shortest way to say these of the `possible` codes. Those of an ordered column must be neighbours."""
        present, rest = codes - {MISSING}, possible - codes - {MISSING}
        if not present or not rest:
            return [self.condition("is not missing" if present else "is missing")]
        tests: list[tuple[Op, object]] = []
        if (cuts := self.column.cuts) is not None:
            first, last = min(present) - FIRST_VALUE, max(present) - FIRST_VALUE
            if first:
                tests.append((">", cuts[first - 1]))
            if last < len(cuts):
                tests.append(("<=", cuts[last]))
        else:
            is_negated = OTHER in present or (OTHER not in rest and len(rest) < len(present))
            values = tuple(sorted(map(self.column.value, rest if is_negated else present), key=str))
            one, several = _NEGATED if is_negated else _PLAIN
            tests.append((one, values[0]) if len(values) == 1 else (several, values))
        return [self.condition(op, value, MISSING in codes) for op, value in tests]

    def _ranges(self, condition: Condition) -> list[tuple[int, int]] | None:
        """None if the codes cannot tell."""
        op, end = condition.op, self.column.codes
        if op in ("is missing", "is not missing"):
            return [(MISSING, MISSING + 1) if op == "is missing" else (OTHER, end)]
        if op in ("<=", ">"):
            if condition.value not in self._cut_numbers:
                return None
            edge = FIRST_VALUE + self._cut_numbers[condition.value] + 1
            return [(FIRST_VALUE, edge) if op == "<=" else (edge, end)]
        codes = self._label_codes(condition.values)
        if codes is None:
            return None
        if op in _PLAIN:
            return [(code, code + 1) for code in codes]
        return list(zip([OTHER, *(code + 1 for code in codes)], [*codes, end]))

    def _label_codes(self, values: Collection[Value]) -> list[int] | None:
        spelled: Iterable[Value] = (
            (composed(str(value)) for value in values) if self.column.is_composed else values
        )
        codes = [self._codes.get(value) for value in spelled]
        if self.column.cuts is not None or (None in codes and self.column.largest_other):
            return None
        return sorted({code for code in codes if code is not None})

    @cached_property
    def _cut_numbers(self) -> dict[Value, int]:
        return {cut: number for number, cut in enumerate(self.column.cuts or ())}

    @cached_property
    def _codes(self) -> dict[Value, int]:
        return {
            self.column.value(code): code
            for code in range(FIRST_VALUE, FIRST_VALUE + len(self.column.labels))
        }


_PLAIN: tuple[Op, Op] = ("=", "in")
_NEGATED: tuple[Op, Op] = ("!=", "not in")
