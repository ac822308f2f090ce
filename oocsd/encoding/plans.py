"""What is to be done with one column."""

from dataclasses import dataclass

from oocsd.tree.schema import Column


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
    rows: int = 0  # in the view, if the column may be skipped
    may_skip: bool = False
    is_tuned: bool = True  # whether it gets fine cuts
    stored_rows: int = 0  # that have their codes already
