"""A whole mining run on a forest: the search, and then the evidence for what it found."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oocsd.conditions import describe, union_sql
from oocsd.counting.counter import Counter
from oocsd.counting.items import Item, padded, root_batch, tabulate
from oocsd.counting.measures import Sums
from oocsd.counting.meter import Meter
from oocsd.errors import DataError
from oocsd.findings import Figures, Findings, SearchReport, Subgroup
from oocsd.options import Evidence, Question, Search, least_rows
from oocsd.runtime import Runtime
from oocsd.schema import FIRST_VALUE, OTHER
from oocsd.search.appraisal import appraise
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.diversity import Overlaps
from oocsd.search.explain import report_search
from oocsd.search.formula import TIGHT, bounds, sizes
from oocsd.search.goal import Goal, set_goal
from oocsd.search.selection import MOST_IMPROVING, Selection, select
from oocsd.search.space import Space, make_space
from oocsd.search.statistics import bonferroni, holm
from oocsd.search.warm_up import load_kernels
from oocsd.store.opening import Data
from oocsd.text import counted, listing, number
from oocsd.tree.fixed_point import mean_units
from oocsd.tree.forest import Forest, Shelf
from oocsd.tree.sampling import split_forest

DETAILED_SUBGROUPS = 20


@dataclass
class Miner:
    """One search of one forest."""

    data: Data
    question: Question
    options: Search
    runtime: Runtime
    notes: list[str]

    def __post_init__(self) -> None:
        forest = self.forest = self.data.forest
        self.goal = set_goal(self.question, forest, self.notes)
        self.meter = Meter(self.options.io_cost or 0.0)
        self.tally = Counter(forest, self.runtime, meter=self.meter)
        self.min_size = least_rows(self.question.min_size, forest.totals.rows)

    def search(self) -> tuple[BranchAndBound, Selection]:
        data, question, goal = self.data, self.question, self.goal
        rankings = self._rank_values() if question.value_sets else None
        space = make_space(self.forest.schema, data.columns, data.bins, question.negate, rankings)
        counter = Counter(self.forest, self.runtime, self.options.counter, self.meter)
        formula, measure = goal.formula(self.forest), goal.measure(self.forest)
        search = BranchAndBound(space, formula, measure, counter, self.options, self.min_size)
        return search, select(search, self.tally, question, self.options.time_limit)

    def report(self, search: BranchAndBound, found: Selection, seconds: float) -> SearchReport:
        doubts = [self._dropped_value_bound(search, found), found.capped_at, search.unexplored_bound]
        if search.unexplored_bound is not None:
            cause = "Ctrl-C" if found.stopped == "interrupt" else "The time limit"
            self.notes.append(
                f"{cause} stopped the search. These are the best subgroups found so far, and one that was not "
                f"reached could score up to {number(search.unexplored_bound)}."
            )
        elif found.capped_at is not None:
            self.notes.append(
                f"Found only {len(found.qualities)} different subgroups among the best {MOST_IMPROVING:,}, which is as "
                "far as the search looks. A higher --max-overlap or a lower --depth gives more."
            )
        elif 0 < len(found.qualities) < self.question.k:
            self.notes.append(
                f"Only {counted(len(found.qualities), 'subgroup')} qualified under --keep {self.question.keep}."
            )
        bound = max((doubt for doubt in doubts if doubt is not None), default=None)
        return report_search(search, seconds, found.stopped, bound, exact=bound is None)

    def _rank_values(self) -> dict[int, list[list[int]]]:
        """Each categorical column's codes, by rate or mean, starting from the end or ends that the goal wants."""
        schema, measure = self.forest.schema, self.goal.measure(self.forest)
        places = [place for place in self.data.columns if len(schema.columns[place].labels) > 2]
        cells = [
            (place, code) for place in places for code in range(FIRST_VALUE, schema.columns[place].codes)
        ]
        items = tabulate([Item.of(place, [code]) for place, code in cells], schema)
        counts = self.tally.count(items, root_batch(len(cells)), measure)
        with np.errstate(invalid="ignore"):
            levels = (
                mean_units(counts) * np.sign(measure.reach)
                if isinstance(measure, Sums)
                else counts[0] / counts.sum(0)
            )
        ranked: dict[int, list[tuple[float, str, int]]] = {place: [] for place in places}
        for (place, code), level in zip(cells, levels.tolist()):
            if not np.isnan(level):
                ranked[place].append((-level, schema.columns[place].labels[code - FIRST_VALUE], code))
        orders = {place: [code for *_, code in sorted(entries)] for place, entries in ranked.items()}
        return {
            place: [order] if self.goal.is_one_sided else [order, order[::-1]]
            for place, order in orders.items()
        }

    def _dropped_value_bound(self, search: BranchAndBound, found: Selection) -> float | None:
        """The most that a subgroup on a value past --max-values could score, if that might place it."""
        schema, question = self.forest.schema, self.question
        places = [place for place in self.data.columns if schema.columns[place].largest_other]
        if not places:
            return None
        largest = np.array([schema.columns[place].largest_other for place in places])
        items = tabulate(
            [
                Item(
                    place,
                    (
                        (
                            OTHER,
                            schema.columns[place].codes
                            if question.negate or question.value_sets
                            else FIRST_VALUE,
                        ),
                    ),
                )
                for place in places
            ],
            schema,
        )
        counts = self.tally.count(items, root_batch(len(places)), search.measure)
        if question.negate or question.value_sets:
            largest = sizes(search.formula, counts)  # `!=` and sets reach far beyond one value's rows
        counts = np.minimum(counts, largest)
        if isinstance(search.measure, Sums):
            # The dropped values share their leaves, whose potential says nothing of a single one's rows.
            counts[3] = counts[0] * search.measure.scale
        reach, _ = bounds(search.formula, counts, TIGHT)
        least = (
            found.qualities[-1]
            if len(found.qualities) == question.k
            else -np.inf
            if question.keep == "all"
            else 5e-324
        )
        is_doubtful = (reach >= least) & (largest >= self.min_size)
        if not is_doubtful.any():
            return None
        names = [schema.columns[place].name for place, doubtful in zip(places, is_doubtful) if doubtful]
        self.notes.append(
            f"Only the most frequent values of {listing(names)} were searched, and a rarer one might have made "
            "the list. --max-values raises the limit."
        )
        return float(reach[is_doubtful].max())


def mine_forest(
    data: Data, question: Question, options: Search, evidence: Evidence, runtime: Runtime, details: bool
) -> Findings:
    held_out = None
    if evidence.holdout is not None:
        held_out, searched = _split(data.forest, evidence, runtime)
        data = replace(data, forest=searched)
    miner = Miner(data, question, options, runtime, list(data.notes))
    load_kernels(options.counter)
    forest, goal, started = data.forest, miner.goal, time.perf_counter()
    search, found = miner.search()
    space = search.space
    appraisals = appraise(
        forest, goal, partial(miner.tally.count_each, space.items, found.descriptions), found.counts
    )
    hypotheses = space.count_descriptions(options.depth)
    p_values = bonferroni([one.log_p for one in appraisals], hypotheses)
    tested: list[Figures | None] = [None] * len(appraisals)
    if held_out:
        labels = [one.figures.label for one in appraisals]
        count = partial(
            Counter(held_out, runtime, meter=miner.meter).count_each, space.items, found.descriptions
        )
        checks = appraise(held_out, goal, count, labels=labels)
        hypotheses, p_values = len(checks), holm([one.log_p for one in checks])
        tested = [one.judged(p_value, evidence.alpha) for one, p_value in zip(checks, p_values)]
    subgroups = []
    for description, appraisal, p_value, test in zip(found.descriptions, appraisals, p_values, tested):
        conditions = tuple(space.conditions[item] for item in description if item >= 0)
        sql = union_sql([conditions], forest.schema.scope)
        figures = vars(appraisal.judged(p_value, evidence.alpha))
        subgroups.append(
            Subgroup(
                **figures, description=describe(conditions), sql=sql, conditions=conditions, holdout=test
            )
        )
    overlaps = None
    if details:
        subgroups, overlaps = _with_details(subgroups, found.descriptions, miner.tally, goal, space)
    return Findings(
        **forest.population,
        source=data.name,
        **vars(goal),
        keep=question.keep,
        alpha=evidence.alpha,
        hypotheses=min(hypotheses, 10**300),  # still a number to readers of the JSON
        holdout_rows=held_out.totals.rows if held_out else None,
        subgroups=subgroups,
        overlaps=overlaps,
        search=miner.report(search, found, time.perf_counter() - started),
        notes=miner.notes,
    )


def _split(forest: Forest, evidence: Evidence, runtime: Runtime) -> tuple[Forest, Forest]:
    shelf = Shelf(runtime.scratch, runtime.room_for_trees // 2)
    parts = split_forest(forest, evidence.holdout or 0, evidence.seed, shelf)
    if not all(part.totals.rows for part in parts):
        raise DataError(
            f"{counted(forest.totals.rows, 'row')} are too few to split with --holdout {evidence.holdout}"
        )
    return parts


def _with_details(
    subgroups: list[Subgroup], descriptions: np.ndarray, tally: Counter, goal: Goal, space: Space
) -> tuple[list[Subgroup], list[list[float]]]:
    """For the first subgroups: how each fares without each of its conditions, and how they overlap."""
    first = subgroups[:DETAILED_SUBGROUPS]
    shorter, labels = [], []
    for subgroup, description in zip(first, descriptions):
        items = description[description >= 0]
        for place in range(len(items) if len(items) > 1 else 0):
            shorter.append(np.delete(items, place).tolist())
            labels.append(subgroup.label)
    count = partial(tally.count_each, space.items, padded(shorter))
    figures = (one.figures for one in appraise(tally.forest, goal, count, labels=labels))
    detailed = [
        replace(one, without=tuple(next(figures) for _ in one.conditions)) if len(one.conditions) > 1 else one
        for one in first
    ]
    overlaps = Overlaps(tally, space.items, descriptions, np.array([one.size for one in first])).matrix(
        len(first)
    )
    return detailed + subgroups[len(first) :], overlaps.tolist()
