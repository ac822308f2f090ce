"""One search of one forest, and how sure its answer is."""

import math

from oocsd.counting.counter import Counter
from oocsd.counting.meter import Meter
from oocsd.errors import UsageError
from oocsd.findings import SearchReport
from oocsd.options import Question, Search, least_rows
from oocsd.runtime import Runtime
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.dropped_values import bound_dropped_values
from oocsd.search.explain import report_search
from oocsd.search.goal import set_goal
from oocsd.search.selection import MOST_IMPROVING, Selection, select
from oocsd.search.space import make_space
from oocsd.search.value_sets import rank_values
from oocsd.store.opening import Data
from oocsd.text import counted, listing, number


class Miner:
    def __init__(self, data: Data, question: Question, options: Search, runtime: Runtime) -> None:
        self._data, self._question, self._options, self._runtime = data, question, options, runtime
        self.notes = list(data.notes)
        self.goal = set_goal(question, data.forest, self.notes)
        self.meter = Meter(options.io_cost or 0.0)
        self.tally = Counter(
            data.forest, runtime, meter=self.meter
        )  # for counts that a stop must not cut short

    def search(self) -> tuple[BranchAndBound, Selection]:
        data, forest, question, goal = self._data, self._data.forest, self._question, self.goal
        rankings = rank_values(self.tally, goal, data.columns) if question.value_sets else None
        space = make_space(forest.schema, data.columns, data.bins, question.negate, rankings)
        counter = Counter(forest, self._runtime, self._options.counter, self.meter)
        min_size = least_rows(question.min_size, forest.totals.rows)
        if min_size > forest.totals.rows:
            raise UsageError(
                f"--min-size {min_size:,} exceeds the {counted(forest.totals.rows, 'row')} to search"
            )
        search = BranchAndBound(space, goal, counter, self._options, min_size)
        if self._options.io_cost and not search.estimator.is_adaptive:
            self.notes.append(
                "--io-cost changes nothing here: it steers --estimate auto, which has a choice only among "
                "more than two classes."
            )
        return search, select(search, self.tally, question, self._options.time_limit)

    def report(self, search: BranchAndBound, found: Selection, seconds: float) -> SearchReport:
        doubts = [self._doubt_of_dropped_values(search, found), found.capped_at, search.unexplored_bound]
        subgroups = counted(len(found.qualities), "subgroup")
        if search.unexplored_bound is not None:
            cause = "Ctrl-C" if found.stopped == "interrupt" else "The time limit"
            self.notes.append(
                f"{cause} stopped the search. These are the best subgroups found so far, and one that was "
                f"not reached could score up to {number(search.unexplored_bound)}."
            )
        elif found.capped_at is not None:
            self.notes.append(
                f"Only {subgroups} differed enough among the best {MOST_IMPROVING:,}, which is as far as "
                "the search looks. A higher --max-overlap or a lower --depth gives more."
            )
        elif 0 < len(found.qualities) < self._question.k:
            self.notes.append(f"Only {subgroups} qualified under --keep {self._question.keep}.")
        bound = max((doubt for doubt in doubts if doubt is not None), default=None)
        return report_search(search, seconds, found.stopped, bound)

    def _doubt_of_dropped_values(self, search: BranchAndBound, found: Selection) -> float | None:
        least = -math.inf if self._question.keep == "all" else math.ulp(0)
        if len(found.qualities) == self._question.k:
            least = found.qualities[-1]
        bounds = bound_dropped_values(self.tally, search, self._question, self._data.columns)
        doubtful = [name for name, bound in bounds.items() if bound >= least]
        if not doubtful:
            return None
        self.notes.append(
            f"Only the most frequent values of {listing(doubtful)} were searched, and a rarer one might "
            "have made the list. --max-values raises the limit."
        )
        return max(bounds.values())
