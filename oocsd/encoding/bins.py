"""From cells to their fine bins. SQL searches among a few cuts. A long CASE is slow, so many are searched here."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from oocsd.columns.conditions import Value, literal
from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS, Kind
from oocsd.encoding.ruler import nanoseconds
from oocsd.readers.database import Database
from oocsd.readers.table import Field
from oocsd.sql import identifier
from oocsd.tree.schema import FIRST_VALUE, MISSING, Column

_MOST_CUTS_IN_SQL = 20  # up to here, streaming a byte for each cell repays the CASE
_MOST_TICKS = 2**63 - 2  # stands for infinity
_NO_TICKS = -_MOST_TICKS - 1
_EXACT_DIGITS = 15  # decimals of so many digits are told apart by doubles
LEAST_KERNEL_CELLS = 3_000_000  # in a table. Fewer do not repay loading it


@dataclass(frozen=True)
class Binner:
    sql: str  # for the numbers
    missing: float  # what stands for a missing cell among them
    cuts: np.ndarray  # which compare with those as the column's own do with its cells

    def codes(self, cells: np.ndarray, out: np.ndarray, by_kernel: bool) -> None:
        """They number the fine bins."""
        if not by_kernel:
            out[:] = np.searchsorted(self.cuts, cells)
        else:
            from oocsd.encoding.bins_kernel import count_below

            count_below(cells, self._padded_cuts, np.empty(512, np.uint32), out)
        out += FIRST_VALUE
        out[np.isnan(cells) if math.isnan(self.missing) else cells == self.missing] = MISSING

    @cached_property
    def _padded_cuts(self) -> np.ndarray:
        highest = math.inf if self.cuts.dtype.kind == "f" else np.iinfo(self.cuts.dtype).max
        return np.pad(
            self.cuts, (0, 2 ** len(self.cuts).bit_length() - 1 - len(self.cuts)), constant_values=highest
        )


def binner_for(database: Database, column: Column, field: Field) -> Binner | None:
    """None if the cuts are few, or if no number of 64 bits compares with them as the cells do."""
    if column.is_daily:
        return _by_ticks(column, field)
    cuts, sql = column.all_cuts, f"coalesce({identifier(column.name)}::DOUBLE, 'nan')"
    if len(cuts) <= _MOST_CUTS_IN_SQL or column.kind not in NUMBER_KINDS:
        return None
    if (scale := _scale(field)) is not None:  # halfway to the next value, where rounding cannot matter
        return Binner(
            sql, math.nan, np.array([(math.floor(Fraction(str(cut)) * scale) + 0.5) / scale for cut in cuts])
        )
    are_whole = field.kind == "integer" and all(isinstance(cut, int) and abs(cut) < 2**53 for cut in cuts)
    if column.kind == "decimal" or not (field.kind == "float" or are_whole):
        return None
    if field.type != "FLOAT" and _are_short(cuts):
        return Binner(sql, math.nan, np.array(cuts, float))
    # DuckDB has its own rounding from a literal to a cell's type.
    compared = (f"coalesce(NULL::{field.type}, {literal(cut, column.kind)})::DOUBLE" for cut in cuts)
    return Binner(sql, math.nan, np.array(database.run(f"SELECT [{', '.join(compared)}]")[0][0]))


def _by_ticks(column: Column, field: Field) -> Binner:
    """Ticks compare exactly."""
    cell, has_nanoseconds = identifier(column.name), field.type.endswith("_NS")
    ticks = (nanoseconds(cut) // (1 if has_nanoseconds else 1000) for cut in column.all_cuts)
    cuts = np.array([min(max(one, _NO_TICKS + 1), _MOST_TICKS - 1) for one in ticks], np.int64)
    if field.kind not in DATE_KINDS:  # it is blank here
        return Binner(f"({_NO_TICKS})::BIGINT", _NO_TICKS, cuts)
    sql = f"epoch_{'ns' if has_nanoseconds else 'us'}({cell})"
    if column.extent is None or not all(map(math.isfinite, column.extent)):
        sql = f"if(isfinite({cell}), {sql}, if({cell} > '2000-01-01', 1, -1) * {_MOST_TICKS})"
    return Binner(f"if({cell} IS NULL, {_NO_TICKS}, {sql})::BIGINT", _NO_TICKS, cuts)


def _are_short(cuts: Sequence[Value]) -> bool:
    """Whether a literal of each has so few digits that DuckDB reads it as that very double."""
    return max(map(len, map(repr, cuts))) <= _EXACT_DIGITS + 1


def _scale(field: Field) -> int | None:
    """Of a decimal that is short enough for doubles: its steps in one."""
    digits = re.fullmatch(r"DECIMAL\((\d+), ?([1-9]\d*)\)", field.type)
    return 10 ** int(digits[2]) if digits and int(digits[1]) <= _EXACT_DIGITS else None


def bin_sql(cell: str, cuts: Sequence[Value], first_bin: int, kind: Kind, type: str) -> str:
    """A binary search with the very literals that are printed, so a condition's SQL selects exactly its rows."""
    if not cuts:
        return f"{first_bin}::{type}"
    middle = len(cuts) // 2
    below = bin_sql(cell, cuts[:middle], first_bin, kind, type)
    above = bin_sql(cell, cuts[middle + 1 :], first_bin + middle + 1, kind, type)
    return f"CASE WHEN {cell} <= {literal(cuts[middle], kind)} THEN {below} ELSE {above} END"
