"""A comparison of paired cells."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.options.groups import Scale
from oocsd.options.query import Query
from oocsd.query.cube_keys import key_columns
from oocsd.query.cubes import paired
from oocsd.query.data import Data
from oocsd.results.findings import HugeRow
from oocsd.search.cells import CellTester, find_cell_changes, find_cell_mixes
from oocsd.search.leads import Lead, Leads, columns_in
from oocsd.search.problem import Problem
from oocsd.stats.corrections import bonferroni
from oocsd.stats.intervals import normal_interval
from oocsd.stats.two_samples import Moments
from oocsd.targets.cells import CellMetric, CellScores, CellTarget
from oocsd.targets.float_sums import FloatSums
from oocsd.targets.pairs import pairs_in
from oocsd.targets.sides import SideMetric
from oocsd.text import listing
from oocsd.tree.schema import Item
from oocsd.verification.moves import Comparison
from oocsd.verification.periods import PeriodCheck
from oocsd.verification.row_moves import RowComparison

_LEAST_OF_EACH = 10  # rows above and below the forecast
_MOST_WRONG = 0.1  # the share of the fewer of those that lie on the wrong side


class CellComparison(Comparison):
    """Under `--expected`, the cells are the table's own rows. Otherwise they are made from `rows`."""

    def __init__(
        self,
        data: Data,
        query: Query,
        having: str = " that have the target",
        rows: RowComparison | None = None,
        series: PeriodCheck | None = None,
    ) -> None:
        target = data.forest.schema.target
        assert isinstance(target, CellTarget)
        super().__init__(data, query, data.counter, CellMetric(target, data.forest.scan), having)
        self._rows, self._series, self._huge_rows = rows, series, list[HugeRow]()

    @classmethod
    def of_cube(cls, rows: RowComparison, periods: Sequence[int]) -> "CellComparison | None":
        """None for individual rows. Without many periods, a huge row is just a large cell."""
        if not (key := key_columns(rows.data, periods, rows.is_total)):
            return None
        series = PeriodCheck.of(rows, periods)
        usual = replace(rows.data, forest=rows.balance.base.forest) if series else rows.data
        if not (cells := paired(usual, rows.query, key, periods)):
            return None
        comparison = cls(cells, rows.query, rows=rows, series=series)
        if series and (huge_rows := rows.huge_rows()):
            comparison._huge_rows, comparison._table, comparison.whole = huge_rows, rows._table, rows.whole
        elif series:
            comparison.whole = replace(comparison.whole, interval=series.widened(comparison.whole.interval))
        return comparison

    def on(self, data: Data, having: str) -> "CellComparison":
        return CellComparison(data, self.query, having, self._rows, self._series)

    def population(self, *notes: str) -> dict[str, Any]:
        schema = self.data.forest.schema
        if not self._rows:
            advice = "If a blank means 0, write that with coalesce in --target."
            blanks = f"Their {self.query.expected!r} is left out too. {advice}"
            return super().population(*[blanks] * bool(schema.missing_targets), *notes)
        names = list(self.query.paired_by) or [column.name for column in schema.own_columns]
        pairing = f"Each combination of {listing(names, 12)} is taken as one cell, and compared with itself."
        return self._rows.population(*notes, pairing) | {"paired_by": names}

    def huge_rows(self) -> list[HugeRow]:
        return self._huge_rows

    def search(self, problem: Problem) -> Leads:
        is_experiment = self.sides.is_experiment
        mixes = find_cell_mixes(problem) if self._rows and (is_experiment or not self.is_total) else []
        shifted = sorted(columns_in(mixes)) if is_experiment else []
        others = problem if self.is_total or not shifted else self._paired_without(problem, shifted)
        leads = find_cell_changes(others, self.scales) if others else Leads([])
        mixes, found = (
            self._lasting(own, problem.query.alpha) for own in ([] if self.is_total else mixes, leads.found)
        )
        ending = "chance" if len(found) < len(leads.found) else leads.ending
        return Leads(found, ending, leads.scale, mixes, shifted)

    def _lasting(self, leads: list[Lead], alpha: float) -> list[Lead]:
        """Those that a few good or bad days do not explain."""
        tested = self._series.retested(leads) if self._series else leads
        return [one for one in tested if bonferroni(one.log_p, one.hypotheses) <= alpha]

    def _paired_without(self, problem: Problem, shifted: list[str]) -> Problem | None:
        """Cells that differ in a later column hold different people, so they are paired again without it."""
        if not (others := problem.without(shifted)) or not self._rows or self.query.holdout:
            return others
        rows = self._rows.data
        places = [
            place for place in rows.columns if rows.forest.schema.columns[place].name in others.space.refiners
        ]
        cells = paired(rows, problem.query, places)
        return (
            replace(Problem.of(cells, problem.query, problem.objective), log=problem.log) if cells else None
        )

    def leaks(self) -> list[str]:
        """Under `--expected`: the numbers on which one threshold parts the rows over the forecast from those under."""
        if self._rows:
            return []
        schema, found = self.counter.forest.schema, []
        signs = FloatSums(_signs, dict.fromkeys("ud", self.counter.forest.totals.rows))
        places = [place for place in self.data.columns if schema.columns[place].cuts]
        for place, cells in zip(places, histograms(self.counter, signs, (((), place) for place in places))):
            (up, down), rows = np.cumsum(cells := signs.floats(cells), axis=1), cells.sum()
            right = np.abs(up - down - (up[-1] - down[-1]) / 2).max() + rows / 2
            is_leak = min(up[-1], down[-1]) >= _LEAST_OF_EACH and rows - right <= _MOST_WRONG * min(
                up[-1], down[-1]
            )
            found += [schema.columns[place].name] * bool(is_leak)
        return found

    def _log_p(self, leads: Sequence[Lead]) -> list[float]:
        found = []
        for place, one in enumerate(leads):
            left = self.left_after([other for other in leads[:place] if other.kind != "mix"])
            judge = (
                CellTester(self.counter, "volume", ()) if one.kind == "mix" else self._judge(left, one.scales)
            )
            found.append(judge.log_p(self.box(one), one.is_down))
        return found

    def _surprises(self, leads: Sequence[Lead], are_whole: bool) -> list[float]:
        """Cell by cell, so that no shift of mix has a part in it."""
        rest, found = self.left_after([one for one in leads if one.scales]), []
        for place, one in enumerate(leads):
            if not one.scales or not (scores := self._judge(rest, one.scales).scores()):
                found.append(math.nan)
                continue
            own = self._judge(self.left_after(leads[: place * (not are_whole)]), one.scales)
            [residual], [weight] = own.sums(scores, "eh", [self.box(one)])
            found.append(float(residual / weight) if weight else math.nan)
        return found

    def _interval(
        self, counter: Counter, metric: SideMetric, box: Sequence[Item], own: Moments
    ) -> tuple[float, float] | None:
        if not self._scores or not own.rows.any():
            return None
        [variance], [weight] = self._judge(counter, ()).sums(self._scores, "vh", [box])
        if self.is_total:
            return normal_interval(float(own.z[1] - own.z[0]), math.sqrt(variance))
        return (
            normal_interval(float(np.diff(own.z / own.d)[0]), math.sqrt(variance) / weight)
            if weight
            else None
        )

    @cached_property
    def _scores(self) -> CellScores | None:
        return self._judge(self.counter, self.metric.possible_scales(self.metric.lanes, self.counts)).scores()

    def _judge(self, counter: Counter, scales: Sequence[Scale]) -> CellTester:
        return CellTester(counter, "total" if self.is_total else "level", scales)


def _signs(stats: np.ndarray) -> dict[str, np.ndarray]:
    actual, expected = pairs_in(stats)
    return {"u": 1.0 * (actual > expected), "d": 1.0 * (actual < expected)}
