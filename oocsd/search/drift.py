"""`diff` without a target: the descriptions whose share of the rows differs between the sides.

The problem's classes are the sides, the new one first.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from oocsd.columns.conditions import in_order
from oocsd.counting.codebook import Codebook
from oocsd.counting.histograms import histograms
from oocsd.query.sides_as_target import with_classes
from oocsd.results.drift import DriftKind
from oocsd.search.candidates import Candidate, Description, Driver
from oocsd.search.problem import Problem
from oocsd.search.rounds import Round
from oocsd.search.scopes import Scope, Scopes
from oocsd.stats.corrections import bonferroni
from oocsd.tree.schema import MISSING
from oocsd.tree.selection import All, Not, Selection

LEAST_EFFECT = (
    0.05  # Cohen's h, as from 50% to 52.5% or from 1% to 1.6%. A long table makes any trifle significant
)

_WHOLE_COLUMN = 0.25  # a condition whose share moves so far has taken the whole column along
_MOST_OF_CHANGE = 0.9  # of the change in missing cells, which a segment must hold to be named as their place
_CHANCE_LABELS = 0.05  # of the labels that are listed as new, at most so many are expected by chance
_SPARE_ROUNDS = 4  # for winners that are not listed


@dataclass(frozen=True)
class Drifted:
    conditions: Description
    kind: DriftKind
    p_value: float
    change: float  # of its share of all rows

    @property
    def columns(self) -> set[str]:
        return {one.feature for one in self.conditions}


def find_drift(problem: Problem, searched: list[str], after: Selection) -> list[Drifted]:
    """The largest first, and perhaps more than -k. Only missing cells are sought in columns that are not `searched`."""
    found = list(_of_columns(problem, searched))
    by_column = {name: [one for one in found if name in one.columns] for own in found for name in own.columns}
    largest = {name: max(abs(one.change) for one in own) for name, own in by_column.items()}
    # A renamed label or lost cells would come back in every segment that uses their column, so that is searched alone.
    shifts = list(_shifts(problem, set(searched) - _with_parts(problem, by_column), ()))
    for name, moved in largest.items():
        if name in searched and moved < _WHOLE_COLUMN:
            alone = _shifts(problem, {name}, tuple(one.conditions for one in by_column[name]))
            shifts += (one for one in alone if abs(one.change) > 2 * moved)
    found = sorted(
        found + shifts,
        key=lambda one: -(abs(one.change) if one.kind == "shift" else largest[min(one.columns)]),
    )
    listed, more = found[: problem.query.k], found[problem.query.k :]
    listed = [_located(problem, one, searched, after) if one.kind == "missing" else one for one in listed]
    # Two columns whose cells go missing together are each located in the other.
    return [*{frozenset(one.conditions): one for one in listed}.values(), *more]


def _with_parts(problem: Problem, names: Collection[str]) -> set[str]:
    """These columns, and their hours, weekdays and months."""
    types = problem.counter.forest.schema.types
    return {*names, *(name for name, one in types.items() if one.time_part and one.time_part.column in names)}


def _of_columns(problem: Problem, searched: list[str]) -> Iterator[Drifted]:
    """Labels that only one side has, and missing cells."""
    books = [one.book for one in problem.space.refiners.values() if not one.book.column.cycle]
    sweeps, round = (((), book.place) for book in books), Round(problem)
    labels = sum(len(book.codes) for book in books)
    for book, cells in zip(books, histograms(problem.counter, problem.objective.measure, sweeps)):
        if book.column.name in searched and (cells[:, MISSING] < problem.objective.whole[:, 0]).all():
            yield from _lone_labels(problem, book, cells, labels)
        if abs(_effect(problem, counts := cells[:, MISSING])) >= LEAST_EFFECT:
            [one] = round.tested([Candidate((book.missing,), math.inf, counts)])
            if one.passes(problem.query.alpha):
                yield Drifted(one.conditions, "missing", _p_value(one), _change(problem, counts))


def _lone_labels(problem: Problem, book: Codebook, cells: np.ndarray, tried: int) -> Iterator[Drifted]:
    """A rare label is on one side by chance. So the commonest are listed, down to the size where that begins."""
    labels = [label for label in book.codes if label or not book.column.tag_of]  # lacking a tag is no label
    own = cells[:, [book.codes[label] for label in labels]]
    sizes, whole = own.sum(axis=0), problem.objective.whole[:, 0]
    kinds: tuple[DriftKind, ...] = ("new", "vanished")
    for side, kind in enumerate(kinds):
        is_lone, log_chances = (own[side] == sizes) & (sizes > 0), sizes * math.log(whole[side] / whole.sum())
        for least in np.unique(sizes[is_lone]):
            chosen = np.flatnonzero(is_lone & (sizes >= least))
            log_expected = float(np.logaddexp.reduce(log_chances[sizes >= least]))
            # The chance of at least n such labels is under expected^n / n!.
            p_value = bonferroni(len(chosen) * log_expected - math.lgamma(len(chosen) + 1), 2 * tried)
            if p_value <= problem.query.alpha and log_expected <= math.log(_CHANCE_LABELS * len(chosen)):
                values = in_order(labels[place] for place in chosen)
                condition = book.condition("in", values) if values[1:] else book.condition("=", values[0])
                condition = replace(condition, kind="text") if book.column.has_words else condition
                yield Drifted((condition,), kind, p_value, _change(problem, own[:, chosen].sum(axis=1)))
                break


def _shifts(problem: Problem, names: set[str], covered: tuple[Description, ...]) -> Iterator[Drifted]:
    """Each is the best among the rows that the earlier ones left, and holds on all rows too."""
    scope, told = Scope(listed=covered, classes=(0, 1)), list[set[str]]()
    scopes = (left := _within(problem, names)) and Scopes(left)
    for _ in range(problem.query.k + _SPARE_ROUNDS):
        own = scopes.problem(scope) if scopes and not problem.log.should_stop() else None
        if not scopes or not own or not own.objective.whole.all() or own.objective.all_rows <= own.min_size:
            return
        best = scopes.round(scope, own).best("Searching for drift")
        if not best or not best.passes(problem.query.alpha):
            return
        conditions = _smaller_part(own, best)
        effect, counts = _effect(own, _counts(own, conditions)), _counts(problem, conditions)
        one = Drifted(conditions, "shift", _p_value(best), _change(problem, counts))
        is_cut = any(condition.is_cut for condition in conditions)
        is_large = min(abs(effect), np.sign(effect) * _effect(problem, counts)) >= LEAST_EFFECT
        if is_large and one.columns not in told:  # or else it is the other end of an earlier shift
            yield one
            told += [one.columns] * is_cut
        is_whole = abs(one.change) >= _WHOLE_COLUMN
        if len(one.columns) > 1 or not is_large or not (is_cut or is_whole):
            scope = replace(scope, listed=(*scope.listed, conditions))
            continue
        # A column that has moved would come back beside every other column, so it is searched no further.
        if not is_whole:
            own = scopes.problem(replace(scope, listed=(*scope.listed, conditions)))
        names = names - _with_parts(problem, one.columns)
        scopes, scope = (left := own and _within(own, names)) and Scopes(left), Scope(classes=(0, 1))


def _within(problem: Problem, names: set[str]) -> Problem | None:
    return problem.without(problem.space.refiners.keys() - names)


def _smaller_part(problem: Problem, best: Driver) -> Description:
    """That `age > 60` fell says more than that `age <= 60` rose."""
    first, shares = best.conditions[0], best.counts / problem.objective.whole
    if best.conditions[1:] or not first.is_cut or shares.min() <= 0.5:
        return best.conditions
    return (replace(first, op=">" if first.op == "<=" else "<="),)


def _located(problem: Problem, one: Drifted, searched: list[str], after: Selection) -> Drifted:
    """With the segment that has the cells. That is a search of one side, with their being missing as the target."""
    counter = with_classes(
        problem.counter, All(problem.space.box(one.conditions)), after if one.change > 0 else Not(after)
    )
    query = replace(problem.query, default_quality="ps")
    others = _within(replace(problem, query=query), set(searched) - _with_parts(problem, one.columns))
    if not others or query.depth == 1 or problem.log.should_stop() or not all(counter.forest.totals.sums):
        return one
    own = others.on(counter, counter.forest.objective(query), query.depth - 1)
    best = Scopes(own).round(Scope(), own).best("Searching for the missing cells")
    if not best or not best.passes(query.alpha):
        return one
    conditions = one.conditions + best.conditions
    change = _change(problem, _counts(problem, conditions))
    return (
        replace(one, conditions=conditions, change=change) if change / one.change >= _MOST_OF_CHANGE else one
    )


def _counts(problem: Problem, conditions: Description) -> np.ndarray:
    return problem.counter.count_boxes([problem.space.box(conditions)], problem.objective.measure)[:, 0]


def _change(problem: Problem, counts: np.ndarray) -> float:
    new, old = counts / problem.objective.whole[:, 0]
    return float(new - old)


def _effect(problem: Problem, counts: np.ndarray) -> float:
    new, old = 2 * np.arcsin(np.sqrt(counts / problem.objective.whole[:, 0]))
    return float(new - old)


def _p_value(one: Driver) -> float:
    return bonferroni(one.log_p, one.hypotheses)
