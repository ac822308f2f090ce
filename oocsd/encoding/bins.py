"""From cells to their fine bins. A long CASE is slow, so SQL searches only where floats will not do."""

import math
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from oocsd.columns.conditions import Value, literal
from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS, Kind
from oocsd.encoding.ruler import DAY, Ruler, nanoseconds
from oocsd.readers.database import Database, Engine
from oocsd.readers.table import Field
from oocsd.sql import identifier
from oocsd.tree.schema import MISSING, Column

_MOST_TICKS = 2**63 - 2  # stands for infinity
_NO_TICKS = -_MOST_TICKS - 1
_EXACT_DIGITS = 15  # decimals of so many digits are told apart by doubles
_SINGLE_DIGITS = 7  # whole numbers of so many are exact in single precision
LEAST_KERNEL_CELLS = 3_000_000  # in a table. Fewer do not repay loading it

Coded = dict[str, deque[np.ndarray]]  # the fine codes of all rows in batches, by column


@dataclass(frozen=True)
class Binner:
    sql: str  # for the numbers
    cuts: np.ndarray  # which compare with those as the column's own do with its cells
    edges: np.ndarray  # the fine code of each fine bin

    def fine_codes(self, cells: np.ndarray, by_kernel: bool) -> np.ndarray:
        has_floats = self.cuts.dtype.kind == "f"
        if by_kernel:
            from oocsd.encoding.bins_kernel import KEYS, look_up

            codes, beyond = np.empty(len(cells), np.uint16), np.inf if has_floats else _MOST_TICKS + 1
            look_up(cells, np.append(self.cuts, beyond), self.edges, np.empty(KEYS + 1, np.uint16), codes)
        else:
            codes = self.edges.take(np.searchsorted(self.cuts, cells))
        if not (by_kernel and has_floats):
            codes[np.isnan(cells) if has_floats else cells == _NO_TICKS] = MISSING
        return codes


def is_worth_kernel(engine: Engine, cells: int) -> bool:
    return cells >= LEAST_KERNEL_CELLS and engine.budget.has_room_for("numba")


def binner_for(database: Database, column: Column, field: Field) -> Binner | None:
    """None if no number of 64 bits compares with the cuts as the cells do."""
    sql = Ruler(field.kind or column.kind, field.type).sql(identifier(column.name))
    if column.is_daily:
        sql, cuts = _in_ticks(column, field, sql)
    elif column.cuts is None or column.kind not in NUMBER_KINDS:
        return None
    elif (scale := _scale(field)) is not None:  # halfway to the next value, where rounding cannot matter
        cuts = np.array([(math.floor(Fraction(str(cut)) * scale) + 0.5) / scale for cut in column.all_cuts])
    elif column.kind != "decimal" and field.kind == "float":
        cuts = _as_compared(database, column, field.type)
    elif field.kind == "integer" and all(
        isinstance(cut, int) and abs(cut) < 2**53 for cut in column.all_cuts
    ):
        cuts = np.array(column.all_cuts, float)
    else:
        return None
    return Binner(sql, cuts, np.array(column.fine_edges[:-1], np.uint16))


def _in_ticks(column: Column, field: Field, as_floats: str) -> tuple[str, np.ndarray]:
    """Ticks compare exactly. They are floats, as in the sketch, where those can hold the cuts."""
    cell, has_nanoseconds = identifier(column.name), field.type.endswith("_NS")
    tick = 1000 * DAY if field.kind == "date" else 1 if has_nanoseconds else 1000
    ticks = (nanoseconds(cut) // tick for cut in column.all_cuts)
    cuts = np.array([min(max(one, _NO_TICKS + 1), _MOST_TICKS - 1) for one in ticks], np.int64)
    if field.kind not in DATE_KINDS:  # it is blank here
        return f"({_NO_TICKS})::BIGINT", cuts
    if not has_nanoseconds and np.abs(cuts).max(initial=0) < 2**53:
        return as_floats, cuts.astype(float)
    sql = f"epoch_{'ns' if has_nanoseconds else 'us'}({cell})"
    if column.extent is None or not all(map(math.isfinite, column.extent)):
        sql = f"if(isfinite({cell}), {sql}, if({cell} > '2000-01-01', 1, -1) * {_MOST_TICKS})"
    return f"if({cell} IS NULL, {_NO_TICKS}, {sql})::BIGINT", cuts


def _as_compared(database: Database, column: Column, type: str) -> np.ndarray:
    """DuckDB has its own rounding from a literal to a cell's type. It gives the nearest float if the digits are few."""
    most_digits = _SINGLE_DIGITS if type == "FLOAT" else _EXACT_DIGITS
    texts = list(map(repr, column.all_cuts))
    unsure = [n for n, one in enumerate(texts) if len(one.lstrip("-0.")) > most_digits or "e" in one]
    with np.errstate(over="ignore"):
        cuts = np.array(column.all_cuts, float).astype(np.float32 if type == "FLOAT" else float).astype(float)
    if unsure:
        compared = (
            f"coalesce(NULL::{type}, {literal(column.all_cuts[n], column.kind)})::DOUBLE" for n in unsure
        )
        cuts[unsure] = database.run(f"SELECT {', '.join(compared)}")[0]
    return cuts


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
