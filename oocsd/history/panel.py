"""The series of any segment: its sums in each period."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oocsd.columns.conditions import Condition
from oocsd.counting.cells import leaf_cells
from oocsd.history.panel_kernel import add_series, find_members
from oocsd.query.periods import Timeline
from oocsd.runtime.memory import Budget
from oocsd.search.problem import Problem
from oocsd.tree.schema import Column, Item

Segment = tuple[int, ...]  # the numbers of its conditions, rising
_BYTES_PER_LANE = 8
_BYTES_PER_PERIOD = 400  # for each series, with all that is worked out from it


class PeriodSums(NamedTuple):
    """Each is `[series, period]`. A level is `y / d`, and a total `y`."""

    rows: np.ndarray
    d: np.ndarray
    y: np.ndarray
    squares: np.ndarray  # of each row's y - `centre` * d
    explained: np.ndarray  # the part of y that earlier findings account for
    covered: np.ndarray  # the rows that are in an earlier finding, as it begins

    @classmethod
    def of(cls, lanes: np.ndarray) -> "PeriodSums":
        return cls(*np.ascontiguousarray(np.moveaxis(lanes, -1, 0)))

    def take(self, chosen: np.ndarray | list[int]) -> "PeriodSums":
        return PeriodSums(*(lane[chosen] for lane in self))


class _Leaves(NamedTuple):
    atoms: np.ndarray  # `[column, leaf]`. The cells of a column that no condition tells apart are one atom
    periods: np.ndarray  # -1 for those that are left out
    lanes: np.ndarray  # `[leaf, lane]`, as in `PeriodSums`


class Panel:
    """It keeps the leaves in RAM if there is room, and otherwise reads them for each pass."""

    def __init__(self, problem: Problem, periods: Timeline, centre: float, budget: Budget) -> None:
        self._forest, self._positive = problem.counter.forest, problem.query.positive
        self.periods, self.centre = periods, centre
        self.conditions: list[Condition] = problem.space.conditions
        items, columns = problem.space.box(self.conditions), self._forest.schema.columns
        self._places = sorted({item.column for item in items})
        self.column_of = np.searchsorted(self._places, [item.column for item in items]).astype(np.int64)
        self._spans = [_cell_spans(item, columns[item.column]) for item in items]
        self._atom_of_cell = []
        for column, place in enumerate(self._places):
            own = np.flatnonzero(self.column_of == column)
            edges = np.unique(np.concatenate([[0], *(self._spans[one].ravel() for one in own)]))
            cells = np.arange(len(columns[place].cell_edges))
            self._atom_of_cell.append((np.searchsorted(edges, cells, "right") - 1).astype(np.uint16))
            for one in own:
                self._spans[one] = np.searchsorted(edges, self._spans[one])
        self._atoms = [int(table[-1]) + 1 for table in self._atom_of_cell]

        each = len(periods) * _BYTES_PER_PERIOD
        budget.require(
            2 * each * max(self._atoms, default=1), f"to follow segments over {len(periods):,} periods"
        )
        self._most_series = budget.stage // (2 * each)
        self._edits: list[Callable[[_Leaves], None]] = []
        self._kept: list[_Leaves] | None = None
        if (
            self._forest.most_leaves * (2 * len(self._places) + _BYTES_PER_LANE * len(PeriodSums._fields) + 4)
            < budget.stage // 2
        ):
            self._kept = list(self._leaves())
        self._survey()

    @property
    def has_negatives(self) -> bool:
        """Beyond the rounding of a stored number."""
        ends = np.array([(y.min(), y.max()) for y in (PeriodSums(*one.lanes.T).y for one in self._leaves())])
        return bool(ends.min() < -1e-6 * ends.max())

    def series(self, segment: Segment) -> PeriodSums:
        lanes = np.zeros((1, len(self.periods), len(PeriodSums._fields)))
        for leaves in self._leaves():
            members = self._members(leaves, segment)
            add_series(np.zeros(len(leaves.periods), np.uint16), leaves.periods, leaves.lanes, members, lanes)
        return PeriodSums.of(lanes)

    def refinements(
        self, parents: Sequence[Segment], conditions: np.ndarray
    ) -> Iterator[tuple[list[Segment], PeriodSums]]:
        """Each parent with each of these conditions on another column, as many at a time as there is room for."""
        wanted = [
            (parent, column)
            for parent in parents
            for column in np.setdiff1d(self.column_of[conditions], self.column_of[list(parent)]).tolist()
        ]
        while wanted:
            atoms = np.cumsum([self._atoms[column] for _, column in wanted])
            size = max(1, int(np.searchsorted(atoms, self._most_series // 2)))
            batch, wanted = wanted[:size], wanted[size:]
            segments, lanes = list[Segment](), []
            for (parent, column), sums in zip(batch, self._by_atom(batch)):
                is_filled = sums[:, :, 0].sum(axis=1) > 0
                for one in conditions[self.column_of[conditions] == column].tolist():
                    spans = self._spans[one].tolist()
                    if 0 < sum(is_filled[start:end].sum() for start, end in spans) < is_filled.sum():
                        segments.append(tuple(sorted((*parent, one))))
                        lanes.append(sum(sums[start:end].sum(axis=0) for start, end in spans))
            if segments:
                yield segments, PeriodSums.of(np.array(lanes))

    def leave_out(self, segment: Segment, periods: np.ndarray) -> None:
        """Its rows in the periods that are marked."""

        def edit(leaves: _Leaves) -> None:
            members = self._members(leaves, segment)
            leaves.periods[members[periods[leaves.periods[members]]]] = -1

        self._edit(edit)

    def explain(self, segment: Segment, per_y: np.ndarray, per_d: np.ndarray, covers: np.ndarray) -> None:
        """In each period, a finding accounts for so much of each row's y and d."""

        def edit(leaves: _Leaves) -> None:
            members = self._members(leaves, segment)
            members = members[((per_y != 0) | (per_d != 0) | covers)[leaves.periods[members]]]
            periods, own = leaves.periods[members], PeriodSums(*leaves.lanes[members].T)
            explained = own.explained + per_y[periods] * (own.y - own.explained) + per_d[periods] * own.d
            covered = np.where(covers[periods], own.rows, own.covered)
            leaves.lanes[members] = np.transpose(own._replace(explained=explained, covered=covered))

        self._edit(edit)

    def _survey(self) -> None:
        """`told` is Goodman and Kruskal's tau: how much of each column's variety goes once the period is known."""
        self.told, self.shares = np.zeros(len(self._places)), np.zeros(len(self.conditions))
        for column in range(len(self._places)):
            rows = self._by_atom([((), column)])[0][:, :, 0]
            rows /= rows.sum()
            shares = rows.sum(axis=1)
            self.told[column] = (np.sum(rows**2 / rows.sum(axis=0)) - shares @ shares) / (
                1 - shares @ shares + 1e-9
            )
            for one in np.flatnonzero(self.column_of == column):
                self.shares[one] = sum(shares[start:end].sum() for start, end in self._spans[one])

    def _edit(self, edit: Callable[[_Leaves], None]) -> None:
        self._edits.append(edit)
        for leaves in self._kept or ():
            edit(leaves)

    def _by_atom(self, wanted: Sequence[tuple[Segment, int]]) -> list[np.ndarray]:
        """One pass."""
        sums = [
            np.zeros((self._atoms[column], len(self.periods), len(PeriodSums._fields)))
            for _, column in wanted
        ]
        for leaves in self._leaves():
            listed = None
            for (parent, column), out in zip(wanted, sums):
                if parent != listed:
                    listed, members = parent, self._members(leaves, parent)
                add_series(leaves.atoms[column], leaves.periods, leaves.lanes, members, out)
        return sums

    def _members(self, leaves: _Leaves, segment: Segment) -> np.ndarray:
        allowed = np.zeros((len(segment), max(self._atoms, default=0)), np.uint8)
        for row, one in zip(allowed, segment):
            for start, end in self._spans[one]:
                row[start:end] = 1
        members = np.empty(len(leaves.periods), np.uint32)
        return members[
            : find_members(leaves.atoms, leaves.periods, self.column_of[list(segment)], allowed, members)
        ]

    def _leaves(self) -> Iterator[_Leaves]:
        if self._kept is not None:
            yield from self._kept
            return
        target = self._forest.schema.target
        for cells, classes, stats in leaf_cells(self._forest, [*self._places, self.periods.place]):
            if target.is_by_class:
                y, d = classes == target.classes.index(str(self._positive)), 1.0
            else:
                y, d = target.fractions(stats, self._positive)  # type: ignore[assignment]
            lanes = np.zeros((len(classes), len(PeriodSums._fields)))
            for lane, term in enumerate((1, d, y, (y - self.centre * d) ** 2)):
                np.multiply(stats[0], term, out=lanes[:, lane])
            for row, table in zip(cells, self._atom_of_cell):
                row[:] = table.take(row)
            leaves = _Leaves(cells[:-1], self.periods.of_cell.astype(np.int32).take(cells[-1]), lanes)
            for edit in self._edits:
                edit(leaves)
            yield leaves


def _cell_spans(item: Item, column: Column) -> np.ndarray:
    codes = np.array(item.ranges, np.int64).reshape(-1, 2) << column.fine_bits - item.fine_bits
    return np.searchsorted(column.cell_edges, codes)
