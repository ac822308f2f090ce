"""What is to be done with one column."""

from dataclasses import dataclass

from oocsd.tree.schema import Column

# Why a column is skipped
IDENTIFIER, FREE_TEXT, NESTED = "an identifier", "free text", "nested or binary"
ROW_LABELS = "the row labels of the program that wrote it"

LEAST_IDENTIFIER_VALUES = 10  # a tiny table has few repeats in any column


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True)
class ColumnPlan:
    """One column to look through. It may already have labels, from the store that it is appended to."""

    column: Column
    bins: int  # 0 for a column of labels
    max_values: int
    is_tuned: bool  # whether it gets fine cuts
    stored_rows: int  # that have their codes already
    may_skip: bool
    rows: int = 0  # in the view, if the column may be skipped
