"""What the integer codes of a forest stand for."""

import math
from collections.abc import Container, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, Self, get_args

import numpy as np

from oocsd.columns.conditions import Condition, Value
from oocsd.columns.cycles import CYCLES
from oocsd.columns.tags import Split, tag_name
from oocsd.columns.types import ColumnType, Kind
from oocsd.results.findings import Dispersion
from oocsd.results.witnesses import Witnesses
from oocsd.targets import target_from_dict, target_to_dict
from oocsd.targets.target import Target
from oocsd.text import counted, listing

# Every column's codes. Values and bins count up from FIRST_VALUE.
MISSING, OTHER, FIRST_VALUE = 0, 1, 2
HAS_TAG = FIRST_VALUE + 1  # in a tag's column, where all other rows have FIRST_VALUE
MOST_FINE_CODES = 1 << 16  # they are held in 16 bits
LEAST_ROWS_OF_WORD = 5  # a result is passed on, and a rarer word among numbers could point to a person
EACH_ROW = ""  # in place of a key: each row of the source is a unit of its own


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    cuts: tuple[Value, ...] | None = None  # an ordered column's cut points; a cut closes the bin below it
    labels: tuple[str, ...] = ()  # as DuckDB prints them. Those of a column with cuts are its words
    largest_other: int = 0  # no value that was coded OTHER has more rows than this
    others: tuple[int, ...] = ()  # hashes of all those values, if they are few
    spellings: tuple[str, ...] = ()  # other spellings of its labels that have been met
    order: tuple[str, ...] = ()  # of its labels, if the source gives one
    has_words: bool = False  # among its numbers or dates. Their codes come before those of the bins
    span: tuple[float, float] | None = None  # of the values that the cuts were chosen from, as in a sketch
    is_outgrown: bool = False  # much of some appended data lay where it could get no cuts
    is_composed: bool = False  # some cells have loose accents, which its labels do not
    fine_cuts: tuple[tuple[Value, ...], ...] = ()  # for each bin, those inside it
    points: tuple[tuple[int, Value], ...] = ()  # the fine bins that hold one value alone, with that value
    specials: tuple[Value, ...] = ()  # the points that are no amounts: flags, codes such as -9, infinities
    extent: tuple[float, float] | None = None  # no cell lies outside; in microseconds for dates and times
    is_daily: bool = False  # no fine bin has rows of two days
    absent: tuple[int, ...] = ()  # the codes of labels that no row has
    cycle: str | None = None  # for a part of a time: a key of CYCLES
    is_helper: bool = False  # it is made for a question's sides or units, and is in no condition
    unit_of: str | None = None  # the key whose hashes a helper holds, or the date whose days; or EACH_ROW
    unit_step: int = 0  # if that key is a whole number held in order, and not hashed: the width of each range
    cell_of: tuple[
        str, ...
    ] = ()  # for a helper that holds hashes of a cube's cells: the columns that name one
    split: Split | None = None  # if its cells hold tags. They are all OTHER, and each tag has a column
    tag_of: str | None = None  # for such a column: the one whose cells hold its `tag`
    tag: str = ""

    @classmethod
    def of_tag(cls, name: str, tag: str) -> Self:
        return cls(tag_name(name, tag), "boolean", labels=("false", "true"), tag_of=name, tag=tag)

    @property
    def origin(self) -> str:
        """The source's name for what it is read from."""
        return self.tag_of or self.name

    @property
    def is_unused_tag(self) -> bool:
        return bool(self.tag_of) and HAS_TAG in self.absent

    @property
    def is_empty(self) -> bool:
        return not self.labels and not self.cuts and self.span is None and not self.split

    @cached_property
    def codes(self) -> int:
        return self.first_bin + (0 if self.cuts is None else len(self.cuts) + 1)

    @property
    def finest_codes(self) -> int:
        """As many as there would be if each fine bin had one."""
        return self.codes if self.cuts is None else self.first_bin + len(self.all_cuts) + 1

    @property
    def first_bin(self) -> int:
        return FIRST_VALUE + len(self.labels)

    @property
    def hides_values(self) -> bool:
        """Whether a value that a condition could have named may have been coded OTHER."""
        return self.largest_other >= (LEAST_ROWS_OF_WORD if self.has_words or self.split == "words" else 1)

    @property
    def sequence(self) -> tuple:
        """The values of a part of a time, or ordered labels, in their order."""
        return CYCLES[self.cycle] if self.cycle else self.order

    @property
    def as_numbers(self) -> "Column":
        """One with words, as if those were missing."""
        return replace(self, labels=(), absent=(), largest_other=0, spellings=())

    @property
    def as_words(self) -> "Column":
        """One with words, as labels among which its numbers are OTHER."""
        words = Column(self.name, "text", labels=self.labels, spellings=self.spellings, absent=self.absent)
        return replace(words, has_words=True, largest_other=max(1, self.largest_other))

    @property
    def live_codes(self) -> list[int]:
        """Of the labels that some row has."""
        return sorted(set(range(FIRST_VALUE, self.first_bin)) - set(self.absent))

    @cached_property
    def all_cuts(self) -> tuple[Value, ...]:
        """The cuts and the fine ones, in order. They part the fine bins."""
        closing = ((cut,) for cut in self.cuts or ())
        return tuple(
            chain.from_iterable(a + b for a, b in zip_longest(self.fine_cuts, closing, fillvalue=()))
        )

    @property
    def point_values(self) -> list[Value]:
        return [value for _, value in self.points]

    @cached_property
    def fine_bits(self) -> int:
        """A fine code is a code followed by this many bits, which number the fine bins in its bin."""
        return max(map(len, self.fine_cuts), default=0).bit_length()

    @cached_property
    def fine_edges(self) -> list[int]:
        """The fine code of each fine bin, and then the end of all codes."""
        bits, by_bin = self.fine_bits, self.fine_cuts or ((),) * (self.codes - self.first_bin)
        bins = enumerate(by_bin, self.first_bin)
        codes = chain.from_iterable(
            range(code << bits, (code << bits) + len(inner) + 1) for code, inner in bins
        )
        return [*codes, self.codes << bits]

    @cached_property
    def finest_edges(self) -> list[int]:
        """The same for all its cells: missing, other, each label, and each fine bin."""
        return [*(code << self.fine_bits for code in range(self.first_bin)), *self.fine_edges]

    @cached_property
    def cell_edges(self) -> np.ndarray:
        """The fine codes that part the cells of its histogram. Labels have one each.

        An ordered column has one for missing, then those of any words as for labels, and one for each fine bin.
        """
        return np.array(
            self.finest_edges if self.cuts is None or self.has_words else [MISSING, *self.fine_edges]
        )

    @cached_property
    def cell_of_code(self) -> np.ndarray:
        return np.arange(len(self.cell_edges) - 1, dtype=np.uint16).repeat(np.diff(self.cell_edges))

    def cut_at(self, all_cuts: Iterable[Value], plain: Container[Value]) -> "Column":
        """With these cuts, which are in order. Those that are not `plain` become fine ones."""
        cuts, by_bin = list[Value](), [list[Value]()]
        for cut in all_cuts:
            if cut in plain:
                cuts.append(cut)
                by_bin.append([])
            else:
                by_bin[-1].append(cut)
        return replace(self, cuts=tuple(cuts), fine_cuts=tuple(map(tuple, by_bin)) if any(by_bin) else ())

    def kept_cuts(self, bins: int | None) -> list[int]:
        """The numbers of the cuts to use: all, or an even choice that leaves `bins` bins."""
        stored = len(self.cuts or ()) + 1
        wanted = min(bins or stored, stored)
        return [round(step * stored / wanted) - 1 for step in range(1, wanted)]

    def value(self, code: int) -> Value:
        """A categorical column's value, in the type that JSON has for it."""
        label = self.labels[code - FIRST_VALUE]
        if self.has_words:
            return label
        if self.kind == "boolean":
            return label == "true"
        if self.kind == "integer":
            return int(label)
        return float(label) if self.kind == "float" and math.isfinite(float(label)) else label


@dataclass(frozen=True)
class Item:
    """A condition as the trees see it: a set of one column's codes."""

    column: int
    ranges: tuple[tuple[int, int], ...]  # of codes, each without its upper end
    fine_bits: int = 0  # the column's, if these are fine codes

    @classmethod
    def of(cls, column: int, codes: Iterable[int]) -> "Item":
        return cls.of_ranges(column, ((code, code + 1) for code in sorted(codes)))

    @classmethod
    def of_ranges(cls, column: int, rising: Iterable[tuple[int, int]], fine_bits: int = 0) -> "Item":
        """Empty ranges are dropped, and neighbours joined. Fine codes are kept only if they are needed."""
        ranges: list[tuple[int, int]] = []
        for start, end in rising:
            if start < end:
                ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, end))
        if any(end % (1 << fine_bits) for span in ranges for end in span):
            return cls(column, tuple(ranges), fine_bits)
        return cls(column, tuple((start >> fine_bits, end >> fine_bits) for start, end in ranges))


@dataclass(frozen=True)
class Grouping:
    """One way in which rows belong together, and so are not independent."""

    key: str
    place: int  # of the column whose histogram has the units
    starts: tuple[int, ...]  # each unit's first cell there. The rows before the first count singly
    is_time: bool = False
    dispersion: Dispersion | None = None  # for EACH_ROW


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    target: Target
    where: str | None = None  # the row filter as the user typed it
    scope: str = ""  # SQL for the rows that were read: they pass the filter and have a target
    missing_targets: int = 0  # rows that were left out for want of a target
    left_out: tuple[str, ...] = ()  # the source's other columns
    notes: tuple[str, ...] = ()
    types: dict[str, ColumnType] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()  # the columns that the target and the filter are made from
    witnesses: Witnesses | None = None
    is_open: bool = False  # its trees hold cells, for any question, and not the statistics of `target`
    measures: dict[str, Kind] = field(default_factory=dict)  # the numbers that are kept exactly, in order
    target_inputs: tuple[str, ...] = ()  # the columns behind the target, which no condition may use
    expression_inputs: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the target and measures
    target_notes: tuple[str, ...] = ()  # on how the target was read
    where_sql: str = ""  # the two parts of `scope`
    presence_sql: str = ""
    unit: str | None = None  # the key within whose values rows are not independent
    groupings: tuple[Grouping, ...] = ()  # those of one query, with that unit. A store keeps none

    @property
    def own_columns(self) -> tuple[Column, ...]:
        """Those of the source. Helpers come after them."""
        return tuple(column for column in self.columns if not column.is_helper)

    @cached_property
    def places(self) -> dict[str, int]:
        """Of the columns that the user can name as such, which those of tags are not."""
        return {one.name: place for place, one in enumerate(self.columns) if not one.tag_of}

    @property
    def partitions(self) -> list[str]:
        return [name for name, type in self.types.items() if type.in_path]

    @property
    def shared_witnesses(self) -> Witnesses | None:
        """As a result has them."""
        return self.witnesses and replace(self.witnesses, sources=None)

    @property
    def predictors(self) -> tuple[int, ...]:
        """The places of the columns that conditions may use."""
        barred = set(self.target_inputs)
        return tuple(
            place for place, one in enumerate(self.own_columns) if not barred & {one.name, one.origin}
        )

    @property
    def trailing(self) -> tuple[int, ...]:
        """The places of the columns that a numeric target has no use for. Sorted by last, they part no equal rows."""
        if self.target.is_by_class:
            return ()
        places = enumerate(self.columns)
        return tuple(
            place for place, one in places if one.origin in self.target_inputs or one.unit_of == EACH_ROW
        )

    @property
    def all_notes(self) -> tuple[str, ...]:
        notes = [*self.notes, *self.target_notes]
        if self.missing_targets:
            notes.append(f"Left out {counted(self.missing_targets, 'row')} with a missing target.")
        predictors = (self.columns[place] for place in self.predictors)
        if outgrown := [one.name for one in predictors if one.is_outgrown]:
            notes.append(outgrown_note(outgrown))
        return tuple(notes)

    def types_for(self, conditions: Iterable[Condition]) -> dict[str, ColumnType]:
        """The types that are needed to apply these conditions elsewhere."""
        types = {name: self.types[name] for name in self.inputs if name in self.types}
        for one in conditions:
            type = self.types.get(one.column, ColumnType(kind=one.kind))
            types[one.column] = type if one.is_on_words else replace(type, kind=one.kind)
        origins = [one.time_part.column for one in types.values() if one.time_part]
        return {name: self.types[name] for name in origins if name in self.types} | types

    def to_dict(self) -> dict[str, Any]:
        # `asdict` would copy every cut.
        columns = [{name: getattr(one, name) for name in Column.__dataclass_fields__} for one in self.columns]
        saved = asdict(replace(self, columns=())) | {
            "columns": columns,
            "target": target_to_dict(self.target),
        }
        return {name: value for name, value in saved.items() if name != "groupings"}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        columns = tuple(Column(**_with_tuples(column)) for column in saved["columns"])
        target = target_from_dict(_with_tuples(saved["target"]))
        types = {name: ColumnType.from_dict(type) for name, type in saved["types"].items()}
        values = chain.from_iterable((*one.all_cuts, *one.point_values) for one in columns)
        if not set(map(type, values)) <= set(get_args(Value)) or any(
            one.kind not in get_args(Kind) for one in columns
        ):
            raise ValueError("bad cut points")  # they become SQL, and a store may come from anyone
        witnesses = Witnesses.from_dict(saved.get("witnesses"))
        parts = {"columns": columns, "target": target, "types": types, "witnesses": witnesses}
        inputs = _with_tuples(saved.get("expression_inputs", {}))
        return cls(**_with_tuples(saved | parts | {"expression_inputs": inputs}))


def outgrown_note(names: list[str]) -> str:
    return (
        f"Appended values of {listing(names)} crowd where the store has no cuts, so no threshold can part them. "
        "A rebuild would cut among them."
    )


def _with_tuples(saved: dict[str, Any]) -> dict[str, Any]:
    return {name: _as_tuples(value) for name, value in saved.items()}


def _as_tuples(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return tuple(map(_as_tuples, value) if list in map(type, value) else value)
