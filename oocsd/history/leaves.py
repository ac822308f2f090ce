"""Adding up a forest's leaves by period and value, less what earlier findings explain."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from oocsd.counting.cells import leaf_cells
from oocsd.history.leaves_kernel import add_series, find_members
from oocsd.query.periods import Timeline
from oocsd.search.problem import Problem
from oocsd.tree.schema import Column, Item

Segment = tuple[int, ...]  # the numbers of its conditions, rising
Sweep = tuple[Segment, int]  # and a column
NO_COLUMN = -1  # it has one atom
_BYTES_PER_LANE = 8
_PIECE = 1 << 17  # leaves, whose lanes take a few MB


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


_LANES = len(PeriodSums._fields)


class _Leaves(NamedTuple):
    atoms: np.ndarray  # `[column, leaf]`
    periods: np.ndarray  # -1 for those that are left out
    lanes: np.ndarray  # `[leaf, lane]`, as in `PeriodSums`


class _Edit(NamedTuple):
    segment: Segment
    periods: np.ndarray  # marks
    apply: Callable[[_Leaves, np.ndarray], None]  # to those leaves


class DatedLeaves:
    """They stay in RAM if there is room. The cells of a column that no condition tells apart are one atom."""

    def __init__(self, problem: Problem, timeline: Timeline, centre: float, room: int, threads: int) -> None:
        self._forest, self._positive = problem.counter.forest, problem.query.positive
        self._timeline, self._centre, self._threads = timeline, centre, threads
        items, columns = problem.space.box(problem.space.conditions), self._forest.schema.columns
        self._places = sorted({item.column for item in items})
        self.column_of = np.searchsorted(self._places, [item.column for item in items]).astype(np.int64)
        self.spans = [_cell_spans(item, columns[item.column]) for item in items]  # of each condition's atoms
        self._atom_of_cell = []
        for column, place in enumerate(self._places):
            own, cells = np.flatnonzero(self.column_of == column), np.arange(len(columns[place].cell_edges))
            edges = np.unique(np.concatenate([[0], *(self.spans[one].ravel() for one in own)]))
            self._atom_of_cell.append((np.searchsorted(edges, cells, "right") - 1).astype(np.uint16))
            for one in own:
                self.spans[one] = np.searchsorted(edges, self.spans[one])
        self.atoms = [*(int(table[-1]) + 1 for table in self._atom_of_cell), 1]
        self._most_atoms = room // 10 // (8 * _LANES * len(timeline))
        self._edits, self._known = list[_Edit](), dict[Sweep, tuple[np.ndarray, int]]()
        self._kept: list[_Leaves] | None = None
        if self._forest.most_leaves * (2 * len(self.atoms) + 4 + _BYTES_PER_LANE * _LANES) < room // 3:
            self._kept = list(self._read())

    @property
    def has_negatives(self) -> bool:
        """Beyond the rounding of a stored number."""
        each = (PeriodSums(*one.lanes.T).y for one in self._kept or self._read())
        ends = np.array([(y.min(), y.max()) for y in each])
        return bool(ends.min() < -1e-6 * ends.max())

    def sums(self, sweeps: Sequence[Sweep]) -> Iterator[np.ndarray]:
        """`[atom, period, lane]` for each in turn, until the next edit."""
        while sweeps:
            ends = np.cumsum([self.atoms[column] for _, column in sweeps])
            size = max(1, int(np.searchsorted(ends, self._most_atoms)))
            batch, sweeps = sweeps[:size], sweeps[size:]
            if sum(len(sums) for sums, _ in self._known.values()) > self._most_atoms:
                self._known.clear()
            self._count(batch)
            yield from [self._known[one][0] for one in batch]

    def leave_out(self, segment: Segment, periods: np.ndarray) -> None:
        self._edit(_Edit(segment, periods, lambda leaves, members: leaves.periods.put(members, -1)))

    def explain(self, segment: Segment, per_y: np.ndarray, per_d: np.ndarray, covers: np.ndarray) -> None:
        """In each period, a finding accounts for so much of each row's y and d."""

        def apply(leaves: _Leaves, members: np.ndarray) -> None:
            periods, own = leaves.periods[members], PeriodSums(*leaves.lanes[members].T)
            explained = own.explained + per_y[periods] * (own.y - own.explained) + per_d[periods] * own.d
            covered = np.where(covers[periods], own.rows, own.covered)
            leaves.lanes[members] = np.transpose(own._replace(explained=explained, covered=covered))

        self._edit(_Edit(segment, (per_y != 0) | (per_d != 0) | covers, apply))

    def _edit(self, edit: _Edit) -> None:
        self._edits.append(edit)
        for leaves in self._kept or ():
            edit.apply(leaves, self._members(leaves, edit.segment, edit.periods))

    def _count(self, sweeps: Sequence[Sweep]) -> None:
        """One pass. Sums that are known are added up again only in the periods that were edited since."""
        periods = len(self._timeline)
        stale = dict[Segment, np.ndarray]()
        outs = dict[Segment, dict[int, np.ndarray]]()
        for segment, column in sweeps:
            sums, seen = self._known.get((segment, column)) or (
                np.zeros((self.atoms[column], periods, _LANES)),
                None,
            )
            marks = [np.ones(periods, bool)] if seen is None else [one.periods for one in self._edits[seen:]]
            self._known[segment, column] = sums, len(self._edits)
            if marks:
                stale[segment] = np.any([*marks, stale.get(segment, marks[0])], axis=0)
                outs.setdefault(segment, {})[column] = sums
        for segment, own in outs.items():
            for sums in own.values():
                sums[:, stale[segment]] = 0

        def add(parts: list[_Leaves], segment: Segment) -> None:
            for leaves in parts:
                members = self._members(leaves, segment, stale[segment])
                for column, sums in outs[segment].items():
                    add_series(leaves.atoms[column], leaves.periods, leaves.lanes, members, sums)

        with ThreadPoolExecutor(self._threads) as pool:
            for parts in () if not stale else [self._kept] if self._kept else ([one] for one in self._read()):
                list(pool.map(partial(add, parts), stale))

    def _members(self, leaves: _Leaves, segment: Segment, periods: np.ndarray) -> np.ndarray:
        allowed = np.zeros((len(segment), max(self.atoms)), np.uint8)
        for row, one in zip(allowed, segment):
            for start, end in self.spans[one]:
                row[start:end] = 1
        members, columns = np.empty(len(leaves.periods), np.uint32), self.column_of[list(segment)]
        return members[
            : find_members(leaves.atoms, leaves.periods, np.append(periods, False), columns, allowed, members)
        ]

    def _read(self) -> Iterator[_Leaves]:
        target, period_of_cell = self._forest.schema.target, self._timeline.of_cell.astype(np.int16)
        pieces = (
            [part[..., start : start + _PIECE] for part in whole]
            for whole in leaf_cells(self._forest, [*self._places, self._timeline.place])
            for start in range(0, len(whole.classes), _PIECE)
        )
        for cells, classes, stats in pieces:
            if target.is_by_class:
                y, d = classes == target.classes.index(str(self._positive)), 1.0
            else:
                y, d = target.fractions(stats, self._positive)  # type: ignore[assignment]
            lanes = np.zeros((len(classes), _LANES))
            for lane, term in enumerate((1, d, y, (y - self._centre * d) ** 2)):
                np.multiply(stats[0], term, out=lanes[:, lane])
            for row, table in zip(cells, self._atom_of_cell):
                row[:] = table.take(row)
            leaves = _Leaves(cells.copy(), period_of_cell.take(cells[-1]), lanes)
            leaves.atoms[NO_COLUMN] = 0
            for edit in self._edits:
                edit.apply(leaves, self._members(leaves, edit.segment, edit.periods))
            yield leaves


def _cell_spans(item: Item, column: Column) -> np.ndarray:
    codes = np.array(item.ranges, np.int64).reshape(-1, 2) << column.fine_bits - item.fine_bits
    return np.searchsorted(column.cell_edges, codes)
