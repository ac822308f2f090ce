"""The series of any segment: its sums in each period."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from oocsd.history.leaves import NO_COLUMN, DatedLeaves, PeriodSums, Segment
from oocsd.history.levels import over
from oocsd.query.periods import Timeline
from oocsd.runtime import Runtime
from oocsd.runtime.memory import release_freed_memory
from oocsd.search.problem import Problem

# Of all the series that are judged together. It is fixed, since they lend each other noise.
_BATCH_PERIODS = 50_000
_LEAST_PART = 0.01  # of a parent's rows. A smaller part can hardly be what brought the parent into the beam
_BYTES_PER_PERIOD = 600  # with all that is worked out from it


class Panel:
    def __init__(self, problem: Problem, periods: Timeline, centre: float, runtime: Runtime) -> None:
        self.periods, self.conditions = periods, problem.space.conditions
        release_freed_memory()
        room, batch = min(runtime.budget.stage, runtime.budget.free), _BYTES_PER_PERIOD * _BATCH_PERIODS
        self.threads = max(1, min(runtime.threads, room // (5 * batch)))
        self.leaves = DatedLeaves(problem, periods, centre, room, self.threads)
        self.column_of = self.leaves.column_of
        sums = 8 * len(PeriodSums._fields) * len(periods) * max(self.leaves.atoms)
        runtime.budget.require_more(batch + 2 * sums, f"to follow segments over {len(periods):,} periods")

        # Goodman and Kruskal's tau: how much of each column's variety goes once the period is known.
        self.told, self.shares = np.zeros(len(self.leaves.atoms) - 1), np.zeros(len(self.conditions))
        for column, lanes in enumerate(self.leaves.sums([((), one) for one in range(len(self.told))])):
            rows = lanes[:, :, 0] / lanes[:, :, 0].sum()
            shares = rows.sum(axis=1)
            alike = shares @ shares
            self.told[column] = (np.sum(over(rows**2, rows.sum(axis=0))) - alike) / (1 - alike + 1e-9)
            for one in np.flatnonzero(self.column_of == column):
                self.shares[one] = sum(shares[start:end].sum() for start, end in self.leaves.spans[one])

    def series(self, segment: Segment) -> PeriodSums:
        [lanes] = self.leaves.sums([(segment, NO_COLUMN)])
        return PeriodSums.of(lanes.copy())

    def refinements(
        self, parents: Sequence[Segment], conditions: np.ndarray, least_rows: int, least_peak: float
    ) -> Iterator[tuple[list[Segment], PeriodSums]]:
        """In batches: each parent with each of these conditions that narrows it, and leaves enough rows."""
        columns = [
            np.setdiff1d(self.column_of[conditions], self.column_of[list(one)]).tolist() for one in parents
        ]
        sweeps = [(parent, column) for parent, own in zip(parents, columns) for column in own]
        met = set[Segment]()

        def each() -> Iterator[tuple[Segment, np.ndarray]]:
            for (parent, column), lanes in zip(sweeps, self.leaves.sums(sweeps)):
                below = np.append(0, np.cumsum(lanes[:, :, 0].sum(axis=1))).tolist()
                for one in conditions[self.column_of[conditions] == column].tolist():
                    segment, spans = tuple(sorted((*parent, one))), self.leaves.spans[one].tolist()
                    rows = sum(below[end] - below[start] for start, end in spans)
                    least = max(least_rows, least_peak, _LEAST_PART * below[-1] * bool(parent))
                    if least <= rows < below[-1] and segment not in met:
                        met.add(segment)
                        own = np.sum([lanes[start:end].sum(axis=0) for start, end in spans], axis=0)
                        yield from [(segment, own)] * bool(own[:, 0].max() >= least_peak)

        refined = each()
        while batch := dict(islice(refined, max(1, _BATCH_PERIODS // len(self.periods)))):
            yield list(batch), PeriodSums.of(np.array(list(batch.values())))
