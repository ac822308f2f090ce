"""A whole mining run: the search, and then the evidence for what it found."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from oocsd.conditions import describe, union_sql
from oocsd.counting.counter import Counter
from oocsd.counting.items import padded
from oocsd.errors import DataError
from oocsd.findings import Figures, Findings, Subgroup, attributes
from oocsd.options import Evidence, Question, Search
from oocsd.runtime import Runtime
from oocsd.schema import Schema
from oocsd.search.appraisal import Appraisal, appraise
from oocsd.search.diversity import Overlaps
from oocsd.search.miner import Miner
from oocsd.search.space import Space
from oocsd.search.warm_up import load_kernels
from oocsd.stats.corrections import bonferroni, holm
from oocsd.store.opening import Data
from oocsd.text import counted
from oocsd.tree.forest import Forest, Shelf
from oocsd.tree.sampling import split_forest

DETAILED_SUBGROUPS = 20


def mine_forest(
    data: Data, question: Question, options: Search, evidence: Evidence, runtime: Runtime, details: bool
) -> Findings:
    forest, held_out = data.forest, None
    if evidence.holdout is not None:
        held_out, forest = _split(forest, evidence.holdout, evidence.seed, runtime)
    miner = Miner(replace(data, forest=forest), question, options, runtime)
    if evidence.seed and not held_out:
        miner.notes.append("--seed changes nothing here: without --holdout, nothing is random.")
    load_kernels([options.counter], forest.schema.target)
    check_room_for_results(question, options, evidence, runtime, len(forest.schema.target.classes))
    started = time.perf_counter()
    search, found = miner.search()
    space, descriptions = search.space, found.descriptions
    count = partial(miner.tally.count_each, space.items, descriptions)
    hypotheses = searched = space.count_descriptions(options.depth)
    appraisals = appraise(forest, miner.goal, count, found.counts, hypotheses=searched)
    p_values = bonferroni([one.log_p for one in appraisals], hypotheses)
    tests: list[Figures | None] = [None] * len(appraisals)
    if held_out:
        count = partial(Counter(held_out, runtime, meter=miner.meter).count_each, space.items, descriptions)
        checks = appraise(held_out, miner.goal, count, claims=[one.figures for one in appraisals])
        hypotheses, p_values = len(checks), holm([one.log_p for one in checks])
        tests = [one.judged(p_value, evidence.alpha) for one, p_value in zip(checks, p_values)]
    subgroups = [
        _subgroup(space, description, appraisal.judged(p_value, evidence.alpha), test, forest.schema)
        for description, appraisal, p_value, test in zip(descriptions, _drained(appraisals), p_values, tests)
    ]
    overlaps = None
    if details:
        first = subgroups[:DETAILED_SUBGROUPS]
        subgroups[: len(first)] = _with_contributions(first, descriptions, miner, space)
        sizes = np.array([one.size for one in first])
        overlaps = Overlaps(miner.tally, space.items, descriptions, sizes).matrix(len(first)).tolist()
    return Findings(
        **forest.population,
        **vars(miner.goal),
        source=data.name,
        keep=question.keep,
        min_size=search.min_size if search.min_size > 1 else None,
        alpha=evidence.alpha,
        hypotheses=min(hypotheses, 10**300),  # still a number to readers of the JSON
        searched=min(searched, 10**300),
        witnesses=forest.schema.witnesses,
        witnessed_rows=data.forest.totals.rows,
        holdout_rows=held_out.totals.rows if held_out else None,
        subgroups=subgroups,
        columns=forest.schema.types_for(condition for one in subgroups for condition in one.conditions),
        overlaps=overlaps,
        search=miner.report(search, found, time.perf_counter() - started),
        notes=miner.notes,
    )


def check_room_for_results(
    question: Question, options: Search, evidence: Evidence, runtime: Runtime, classes: int = 2
) -> None:
    """Results are Python objects, of about these sizes."""
    figures, wording = 650 + 60 * max(2, classes), 150 + 110 * options.depth
    each = figures * (2 if evidence.holdout else 1) + wording
    runtime.budget.require_more(question.k * each, f"to hold {counted(question.k, 'subgroup')}")


def _split(forest: Forest, share: float, seed: int, runtime: Runtime) -> tuple[Forest, Forest]:
    parts = split_forest(forest, share, seed, Shelf(runtime.scratch, runtime.room_for_trees // 2))
    if not all(part.totals.rows for part in parts):
        raise DataError(f"{counted(forest.totals.rows, 'row')} are too few to split with --holdout {share}")
    return parts


def _drained(appraisals: list[Appraisal]) -> Iterator[Appraisal]:
    """Each is freed as its subgroup is made, which then takes its place in memory."""
    appraisals.reverse()
    while appraisals:
        yield appraisals.pop()


def _subgroup(
    space: Space, items: np.ndarray, figures: Figures, test: Figures | None, schema: Schema
) -> Subgroup:
    conditions = tuple(space.conditions[item] for item in items if item >= 0)
    words, sql = describe(conditions), union_sql([conditions], schema.scope, schema.types)
    return Subgroup(**attributes(figures), description=words, sql=sql, conditions=conditions, holdout=test)


def _with_contributions(
    subgroups: list[Subgroup], descriptions: np.ndarray, miner: Miner, space: Space
) -> list[Subgroup]:
    """Add how each subgroup fares without each of its conditions."""
    shorter, claims = [], []
    for subgroup, description in zip(subgroups, descriptions):
        items = description[description >= 0]
        for place in range(len(items) if len(items) > 1 else 0):
            shorter.append(np.delete(items, place).tolist())
            claims.append(subgroup)
    count = partial(miner.tally.count_each, space.items, padded(shorter))
    figures = (one.figures for one in appraise(miner.tally.forest, miner.goal, count, claims=claims))
    return [
        replace(one, without=tuple(next(figures) for _ in one.conditions)) if len(one.conditions) > 1 else one
        for one in subgroups
    ]
