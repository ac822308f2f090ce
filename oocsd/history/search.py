"""The search for segments and windows together. Each round takes the change that explains most."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from oocsd.history.judging import LEAST_SHARE, NEARLY_NONE, Window, WindowJudge
from oocsd.history.leaves import PeriodSums, Segment
from oocsd.history.levels import Metric, over
from oocsd.history.panel import Panel
from oocsd.history.windows import marked
from oocsd.search.problem import Problem

NEAR = 2  # periods. Two changes of the same rows that begin so close are one
_BRIEF = 0.1  # of the periods
_LEAST_BEAM, _MOST_BEAM = 4, 32  # by what they explain, and as many by their evidence
_BEAM_WORK = 4_000_000  # leaves added up, some hundredths of a second
_A_TRACE = 1e-9
_WORK_OF_PERIOD = 50  # in one series


@dataclass(frozen=True)
class Found:
    candidate: Window
    metric: Metric
    series: PeriodSums
    expected: np.ndarray  # its y, or its rows, in each period; without what earlier findings explain


class HistorySearch:
    def __init__(self, problem: Problem, panel: Panel, conditions: np.ndarray) -> None:
        self._problem, self._panel, self._conditions = problem, panel, conditions
        self._periods = len(panel.periods)
        self._judge = WindowJudge(panel, conditions, problem.query.depth, problem.query.last)
        self._is_kept = np.ones(self._periods, bool)
        work = problem.counter.forest.most_leaves * len(problem.places)
        work += _WORK_OF_PERIOD * len(conditions) * self._periods
        self._beam = min(_MOST_BEAM, max(_LEAST_BEAM, _BEAM_WORK // (work + 1)))

    def comings_and_goings(self, metric: Metric) -> Iterator[Found]:
        """Segments whose rows stop or start. Those rows are then left out, as they would shift the mix of others."""
        metric = self._judge.as_drawn(metric, self._whole(metric, is_alone=True))
        while best := self._best(self._of_all_rows(metric, self._judge)):
            yield self._found(best, metric, self._judge)
            self._leave_out(best)
        tried = self._among_segments(metric, self._judge)
        genuine = {one.segment for one in tried if one.is_true}  # leaving rows out makes others seem to stop
        while best := self._best(one for one in tried if one.segment in genuine):
            if best.start == self._periods - 1 and self._panel.periods.is_cut_short:
                # They may yet come. Meanwhile the rest are another mix than usual, and cannot be judged.
                best = best._replace(segment=())
            else:
                yield self._found(best, metric, self._judge)
            self._leave_out(best)
            tried = self._among_segments(metric, self._judge)

    def changes(self, metric: Metric) -> Iterator[Found]:
        """Later rounds see the rows without what a finding explains."""
        metric, earlier = self._judge.as_drawn(metric, self._whole(metric, is_alone=True)), list[Window]()

        def is_new(one: Window) -> bool:
            """Rows that merely stayed out of an earlier finding's change have not changed the other way."""
            return not any(
                (not other.segment or one.overlap > NEARLY_NONE)
                if one.change * other.change < 0
                else one.segment == other.segment
                for other in earlier
                if abs(other.start - one.start) <= NEAR
            )

        while not self._problem.log.should_stop():
            best, older = (
                self._best(filter(is_new, self._tried(metric, self._judge))),
                self._older(metric, is_new),
            )
            if older and (not best or older.candidate.merit > best.merit):
                found = older
            elif best:
                yield (found := self._found(best, metric, self._judge))
            else:
                return
            self._explain(found)
            earlier.append(found.candidate)

    def _tried(self, metric: Metric, judge: WindowJudge) -> list[Window]:
        return [*self._of_all_rows(metric, judge), *self._among_segments(metric, judge)]

    def _older(self, metric: Metric, is_new: Callable[[Window], bool]) -> Found | None:
        """A change from before the `--last` periods that lasts into them. It would hide new ones, or pass for one."""
        if not self._problem.query.last:
            return None
        judge = WindowJudge(self._panel, self._conditions, self._problem.query.depth, None)
        earliest = {own: self._judge.earliest(self._whole(metric, is_alone=own)) for own in (False, True)}
        lasting = (
            one for one in self._tried(metric, judge) if one.start < earliest[not one.segment] < one.end
        )
        best = self._best(filter(is_new, lasting))
        return self._found(best, metric, judge) if best else None

    def _best(self, tried: Iterable[Window]) -> Window | None:
        """A change of some rows is also one of any wider segment, which may tell it better."""
        true, log_alpha = [one for one in tried if one.is_true], math.log(self._problem.query.alpha)
        if not (sure := max((one for one in true if one.log_p <= log_alpha), key=_merit, default=None)):
            return None
        wider = (
            one
            for one in true
            if one.segment
            and set(one.segment) < set(sure.segment)
            and abs(one.start - sure.start) <= NEAR
            and one.change * sure.change > 0
        )
        return max([sure, *wider], key=_merit)._replace(log_p=sure.log_p)

    def _found(self, best: Window, metric: Metric, judge: WindowJudge) -> Found:
        series, whole = self._panel.series(best.segment), self._whole(metric, is_alone=not best.segment)
        expected = judge.expected(series if best.segment else whole, whole, metric)
        return Found(best, metric, series, expected)

    def _whole(self, metric: Metric, is_alone: bool) -> PeriodSums:
        """A last period that may be incomplete still shows how a segment's level compares with the others'."""
        periods, whole = self._panel.periods, self._panel.series(())
        if is_alone:  # even a few missing rows would show in a total
            is_open = periods.is_cut_short or (metric.is_total and periods.fullness < 1)
        else:
            is_open = periods.ends_early if metric.is_of_rows else periods.is_cut_short and metric.is_total
        if metric.is_of_rows and is_alone:  # a period without rows has no level, but it has their number
            whole = whole._replace(rows=np.maximum(whole.rows, _A_TRACE))
        is_seen = self._is_kept & marked(self._periods, 0, self._periods - is_open)
        return PeriodSums(*(lane * is_seen for lane in whole))

    def _of_all_rows(self, metric: Metric, judge: WindowJudge) -> list[Window]:
        whole = self._whole(metric, is_alone=True)
        return judge.candidates([()], whole, whole, metric)

    def _among_segments(self, metric: Metric, judge: WindowJudge) -> list[Window]:
        """A beam."""
        whole, parents, found = self._whole(metric, is_alone=False), [Segment()], list[Window]()
        least = self._problem.min_size, LEAST_SHARE * whole.rows.mean() * metric.is_of_rows
        for _ in range(self._problem.query.depth):
            level, batches = list[Window](), self._panel.refinements(parents, self._conditions, *least)
            with ThreadPoolExecutor(self._panel.threads) as pool:
                while not self._problem.log.should_stop() and (
                    some := list(islice(batches, self._panel.threads))
                ):
                    level += chain(
                        *pool.map(lambda batch: judge.candidates(batch[0], batch[1], whole, metric), some)
                    )
            orders = sorted(level, key=lambda one: -one.merit), sorted(level, key=lambda one: one.log_p)
            parents = sorted({one.segment for order in orders for one in order[: self._beam]})
            found += level
        return found

    def _explain(self, found: Found) -> None:
        """By one factor or amount throughout a long window, so that a later change of the same rows is still seen."""
        one, series = found.candidate, found.series
        inside = marked(self._periods, one.start, one.end) & ~np.isnan(found.expected)
        actual, expected = (
            np.where(inside, own, 0) for own in (series.y[0] - series.explained[0], found.expected)
        )
        is_by_y = found.metric.is_proportional
        if is_by_y and actual.sum() <= NEARLY_NONE * expected.sum():
            return self._leave_out(one)  # too little is left to tell what each of its parts has lost
        basis = actual if is_by_y else series.d[0] * inside
        share = over(actual - expected, basis)
        if not self._is_brief(one):
            share = marked(self._periods, one.start, one.end) * over((actual - expected).sum(), basis.sum())
        end = one.end if one.end < self._periods else one.start + 1
        covers = marked(self._periods, one.start - NEAR, end + NEAR) & bool(one.segment)
        self._panel.leaves.explain(one.segment, share * is_by_y, share * (not is_by_y), covers)

    def _leave_out(self, one: Window) -> None:
        """Its periods if they are few or it has all rows, and otherwise its rows at any time."""
        if not one.segment or (one.end < self._periods and self._is_brief(one)):
            periods = marked(self._periods, one.start, one.end)
            self._is_kept &= ~periods
            self._panel.leaves.leave_out((), periods)
        else:
            self._panel.leaves.leave_out(one.segment, np.ones(self._periods, bool))

    def _is_brief(self, one: Window) -> bool:
        return one.end - one.start <= _BRIEF * self._periods


def _merit(one: Window) -> tuple[float, int]:
    return one.merit, -len(one.segment)
