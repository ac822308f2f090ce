"""`diff` on paired cells. A description is judged by how far the cells outside it move by themselves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from oocsd.counting.cells import leaf_cells
from oocsd.counting.counter import Counter
from oocsd.options.groups import Scale
from oocsd.results.findings import Figures
from oocsd.search.candidates import Candidate, Description, Driver, as_description, in_rank_order
from oocsd.search.covering import Winners, make_list
from oocsd.search.leads import LEAST_OF_FIRST, Lead, Leads
from oocsd.search.problem import Problem
from oocsd.search.rounds import FINALISTS, Round
from oocsd.stats.cell_noise import LEAST_CELLS
from oocsd.stats.normal import log_normal_tail
from oocsd.targets.cells import Aspect, CellChange, CellScores, CellTarget
from oocsd.targets.float_sums import FloatSums, masses_of
from oocsd.tree.schema import FIRST_VALUE, Item
from oocsd.tree.selection import All, Not

MOST_KEYS = 6  # a cell of so many labels is still a rule that can be read

_ODD_CELLS = 3  # in each round
_TESTED = 3  # of the best, since a narrow one may fail where its wider rival does not
_CLEAR_Z = 3.0
_LEAST_SHARE = 0.25  # of a finding's own move; cells that moved less did something else
_MOST_MIXES = 3


class CellTester:
    """Of descriptions among the cells of one counter, for one aspect of them."""

    def __init__(self, counter: Counter, aspect: Aspect, scales: Sequence[Scale]) -> None:
        self.counter, self._aspect = counter, aspect
        self._scales: Sequence[Scale] = scales if aspect == "level" else ["ratio"]

    def without(self, box: Sequence[Item]) -> "CellTester":
        return CellTester(self.counter.narrowed(Not(All(tuple(box)))), self._aspect, self._scales)

    def scores(self) -> CellScores | None:
        """Under the noise of these cells. None if they are too few."""
        forest = self.counter.forest
        assert isinstance(forest.schema.target, CellTarget)
        return CellScores.fitted(forest.schema.target, self._aspect, self._scales, forest.scan)

    def sums(self, scores: CellScores, terms: Sequence[str], boxes: Sequence[Sequence[Item]]) -> np.ndarray:
        """`[term, box]`."""
        measure = FloatSums(scores, masses_of(scores, terms, self.counter.forest.scan()))
        return measure.floats(self.counter.count_boxes(boxes, measure))

    def z(self, box: Sequence[Item]) -> float:
        """Under the noise of the other cells, which its own move cannot then inflate.

        It is 0 unless its sum moved that way too. Many small cells could otherwise outvote the few that matter.
        """
        if not (scores := self.without(box).scores()):
            return 0.0
        own, whole = self.sums(scores, ("wu", "ww", "e", "v"), [box, ()]).T
        z = _z(own, whole)
        return z if np.sign(z) * own[2] >= _CLEAR_Z * math.sqrt(own[3]) else 0.0

    def log_p(self, box: Sequence[Item], is_down: bool) -> float:
        z = self.z(box)
        return log_normal_tail(z * z) if z and (z < 0) == is_down else 0.0

    def share_of_move(self, box: Sequence[Item], wider: Sequence[Item]) -> float:
        """How far the cells that only the `wider` box has went the way of the others, if they clearly did."""
        if not (scores := self.without(wider).scores()):
            return 0.0
        own, both, whole = self.sums(scores, ("wu", "ww", "e", "g"), [box, wider, ()]).T
        added, outside = both - own, whole - both
        if added[1] <= 1e-9 * both[1]:
            return math.inf
        with np.errstate(all="ignore"):
            move, their_move = (one[2] / one[3] - outside[2] / outside[3] for one in (own, added))
            is_clear = np.sign(own[0]) * _z(added, added + outside) > _CLEAR_Z
            return float(np.nan_to_num(their_move / move)) * is_clear


def find_cell_mixes(problem: Problem) -> list[Lead]:
    """Segments whose denominators grew or shrank. Whether that matters is left to their figures."""
    winners = _Rounds(
        problem, CellTester(problem.counter, "volume", ()), "Searching for shifts of mix"
    ).winners()
    return [Lead.of(one, "mix") for one in make_list(problem, winners, _MOST_MIXES, LEAST_OF_FIRST).drivers]


def find_cell_changes(problem: Problem, scales: Sequence[Scale]) -> Leads:
    """A cell of a total may be a cause however small it is, so that list goes on while they moved as far."""
    is_total, forest = problem.query.total, problem.counter.forest
    if forest.leaves <= LEAST_CELLS and not getattr(forest.schema.target, "periods", None):
        return Leads([], "few", None)
    rounds = _Rounds(
        problem, CellTester(problem.counter, "total" if is_total else "level", scales), "Searching the cells"
    )
    found = make_list(problem, rounds.winners(), problem.query.k, 0 if is_total else LEAST_OF_FIRST)
    own = [() if is_total else (scale,) for scale in rounds.scales]
    leads = [Lead.of(one, None if is_total else "rate", scale) for one, scale in zip(found.drivers, own)]
    return Leads(leads, found.ending, rounds.scales[-1] if rounds.scales and not is_total else None)


class _Rounds:
    def __init__(self, problem: Problem, judge: CellTester, label: str) -> None:
        self._problem, self._judge, self._label, self._box = problem, judge, label, problem.space.box
        self.scales = list[Scale]()  # of each round

    def winners(self) -> Winners:
        first: tuple[float, float] | None = None
        while scores := self._judge.scores():
            self.scales.append(scores.noise.scale)
            counter = self._judge.counter
            round = Round(
                self._problem.on(counter, CellChange(scores, counter.forest.scan), self._problem.query.depth)
            )
            if not (best := self._best(round, scores)):
                return
            [residual], [base] = np.abs(self._judge.sums(scores, "eg", [self._box(best.conditions)]))
            first = first or (residual, residual / max(base, residual))
            is_trifle = residual < LEAST_OF_FIRST * first[0] and residual < _LEAST_SHARE * first[1] * base
            yield "small" if is_trifle else replace(best, excess=residual / self._denominator(scores))
            self._judge = self._judge.without(self._box(best.conditions))

    def _denominator(self, scores: CellScores) -> float:
        """What puts a residual in the units of the overall change."""
        if scores.aspect == "total":
            return 1.0
        return (
            CellTester(self._problem.counter, scores.aspect, ())
            .sums(scores, "h" if scores.aspect == "level" else "g", [()])
            .item()
        )

    def _best(self, round: Round, scores: CellScores) -> Driver | None:
        """The first of the best few that passes its test."""
        found = [
            *round.shortlist(FINALISTS, self._label),
            *round.tuner.counted(self._around_odd_cells(scores)),
        ]
        found = in_rank_order(found)
        for one in in_rank_order([*found, *round.tuner.climb(found[:1])])[:_TESTED]:
            [driver] = round.tested([self._widened(round, round.tuner.rounded(one, -math.inf))])
            z = self._judge.z(self._box(driver.conditions))
            claim = Figures(size=0, share=0, mean=z, baseline=0)
            driver = replace(driver, claim=claim, evidence=z * z, log_p=log_normal_tail(z * z))
            if driver.passes(self._problem.query.alpha):
                return driver
        return None

    def _around_odd_cells(self, scores: CellScores) -> Iterator[Description]:
        """All descriptions that hold one of the oddest cells, since no wider segment leads a beam to it."""
        books = [one.book for one in self._problem.space.refiners.values()]
        odd: list[tuple[float, list[int]]] = []
        for cells, _, stats in leaf_cells(self._judge.counter.forest, [book.place for book in books]):
            oddness = np.abs(scores(stats)["u"])
            odd += (
                (oddness[one], cells[:, one].tolist())
                for one in np.argsort(-oddness, kind="stable")[:_ODD_CELLS]
            )
        for _, cells_of_one in sorted(odd, reverse=True)[:_ODD_CELLS]:
            parts = list[Description]()
            for book, cell in zip(books, cells_of_one):
                number = cell - (len(book.column.cell_edges) - len(book.column.all_cuts) - 2)
                if book.column.cuts is None and cell >= FIRST_VALUE:
                    parts.append((book.condition("=", book.column.value(cell)),))
                elif book.column.cuts and number in book.points:
                    parts.append(book.between(number, number + 1, is_tuned=True))
            for length in range(1, len(parts) + 1) if len(parts) <= MOST_KEYS + 2 else ():
                yield from (as_description(sum(own, ())) for own in combinations(parts, length))

    def _widened(self, round: Round, one: Candidate) -> Candidate:
        """Without the conditions whose other cells moved likewise, if less far."""
        while len(one.conditions) > 1:
            shorter = round.tuner.counted(combinations(one.conditions, len(one.conditions) - 1))
            own = self._box(one.conditions)
            shares = {other: self._judge.share_of_move(own, self._box(other.conditions)) for other in shorter}
            if max(shares.values(), default=0) < _LEAST_SHARE:
                break
            one = max(shares, key=shares.__getitem__)
        return one


def _z(own: np.ndarray, whole: np.ndarray) -> float:
    """Each starts with the sum of weighted scores, and that of squared weights."""
    share = own[1] / whole[1] if whole[1] else 0
    return (
        float((own[0] - share * whole[0]) / math.sqrt(own[1] * (1 - share))) if 0 < share < 1 - 1e-9 else 0.0
    )
