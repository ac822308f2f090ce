"""Boxes as arrays. They may overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.boxes.polish_arrays import FREE
from oocsd.boxes.sample import Rows


@dataclass(frozen=True)
class Union:
    columns: np.ndarray  # [box, slot]: the column of each condition, or FREE
    allows: np.ndarray  # [box, slot, group]

    @classmethod
    def of(cls, unions: Sequence["Union"]) -> "Union":
        return cls(np.vstack([one.columns for one in unions]), np.vstack([one.allows for one in unions]))

    def __len__(self) -> int:
        return len(self.columns)

    def only(self, boxes: np.ndarray | slice | list[int]) -> "Union":
        return Union(self.columns[boxes], self.allows[boxes])

    def conditions(self, box: int) -> list[tuple[int, np.ndarray]]:
        return [one for one in zip(self.columns[box].tolist(), self.allows[box]) if one[0] != FREE]

    def holds(self, rows: Rows) -> np.ndarray:
        """`[box, row]`"""
        inside = np.ones((len(self), len(rows.tallies)), bool)
        for box in range(len(self)):
            for column, allows in self.conditions(box):
                inside[box] &= allows.take(rows.groups[column]).view(bool)
        return inside

    def counts(self, rows: Rows) -> np.ndarray:
        return rows.counts(rows.tallies @ self.holds(rows).any(axis=0))

    def purest_first(self, rows: Rows) -> "Union":
        """Each box is the one that adds the purest rows to those before it."""
        inside, tallies, order = dict(enumerate(self.holds(rows))), rows.tallies, []

        def pureness(box: int) -> float:
            counts = rows.counts(tallies @ inside[box])
            return float(counts[0] / max(1e-9, counts.sum()))

        while inside:
            order.append(max(inside, key=pureness))
            tallies = tallies * ~inside.pop(order[-1])
        return self.only(order)
