"""The list of drivers as docs/search.md defines it, on plain arrays and without any pruning.

The cuts are an input. For amounts, so are the critical values and the test, which have tests of their own.
"""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import combinations

import numpy as np
from scipy import stats

from reference import covers, key, upper_tail

MISSING = ("is missing", None)


def g_statistic(m, n, positives, rows):
    if m * rows <= n * positives:
        return 0.0
    observed = (m, n - m, positives - m, rows - n - positives + m)
    margins = [(a, b) for a in (n, rows - n) for b in (positives, rows - positives)]
    return 2 * sum(o * math.log(o * rows / (a * b)) for o, (a, b) in zip(observed, margins) if o)


class Classes:
    """Judges subgroups of the rows `left` by the class, among those `sought`, with the most evidence."""

    def __init__(self, labels, sought, left):
        self.left, self.claims = left, len(sought)
        self.classes = [labels == label for label in sought]

    def table(self, rows, of_class):
        return [int(mask.sum()) for mask in (rows & of_class, rows, self.left & of_class, self.left)]

    def leading(self, rows):
        return max(self.classes, key=lambda of_class: g_statistic(*self.table(rows, of_class)))

    def evidence(self, rows):
        return g_statistic(*self.table(rows, self.leading(rows)))

    def critical(self, rows, usual):
        return usual

    def p_value(self, rows, hypotheses, claim):
        return upper_tail(*self.table(rows, self.leading(claim)))

    def level(self, rows, claim):
        return self.leading(claim)[rows].mean()

    def weight(self, rows):
        return rows.sum()

    def without_outliers(self):
        return None

    def value_level(self, rows):
        return self.classes[0][rows].mean()


class Amounts:
    """Judges sum(y) / sum(d) among the rows `left`. `objective` is oocsd's for those rows, stored as `leaves`."""

    claims = 1

    def __init__(self, y, d, left, objective, leaves):
        self.y, self.d, self.left, self.objective, self.leaves = y, d, left, objective, leaves
        self.z = y - y[left].sum() / d[left].sum() * d

    def counts(self, rows, measure):
        return np.array(measure.of_leaves(self.leaves[:, rows]), np.int64).sum(axis=1, keepdims=True)

    def evidence(self, rows):
        if not rows.any():
            return 0.0
        share, total, size = self.d[rows].sum() / self.d[self.left].sum(), self.z[rows].sum(), self.left.sum()
        if total <= 1e-9 or rows.sum() == size:
            return 0.0
        explained = total**2 / (share * (1 - share) * (self.z[self.left] ** 2).sum() * size)
        return size * (-math.log(1 - min(explained, 0.99)) + 100 * max(explained - 0.99, 0))

    def critical(self, rows, usual):
        return self.objective.critical_values(np.array([[rows.sum()]]), usual)[0]

    def p_value(self, rows, hypotheses, claim):
        [test] = self.objective.assess(lambda measure: self.counts(rows, measure), hypotheses=[hypotheses])
        return math.exp(test.log_p)

    def level(self, rows, claim=None):
        return self.y[rows].sum() / self.d[rows].sum()

    def weight(self, rows):
        return self.d[rows].sum()

    def without_outliers(self):
        test = self.objective.without_outliers()
        return test and test(self.leaves)

    value_level = level


class Ordered:
    def __init__(self, column):
        self.cuts, self.plain, self.points = list(column.all_cuts), column.cuts, dict(column.points)
        self.specials, self.end = column.specials, len(column.all_cuts) + 1

    def between(self, low, high):
        value = self.points.get(low) if high == low + 1 else None
        is_inner, is_pair = 0 < low < self.end - 1, self.end == len(self.points) == 2
        if value is not None and (value in self.specials or is_inner or is_pair or (low == 0 and value <= 0)):
            return (("=", value),)
        return ((">", self.cuts[low - 1]),) * (low > 0) + tuple(
            ("<=", cut) for cut in self.cuts[high - 1 : high]
        )

    def spans(self):
        return {self.between(*span): span for span in combinations(range(self.end + 1), 2)}

    def on_plain_cuts(self, judge, rows_with):
        edges = [self.cuts.index(cut) + 1 for cut in self.plain]
        spans = [span for edge in edges for span in ((0, edge), (edge, self.end))]
        alone = [n for n, value in self.points.items() if {n, n + 1} <= set(edges) or value in self.specials]
        return [self.between(*span)[0] for span in dict.fromkeys([*spans, *((n, n + 1) for n in alone)])]

    def near(self, current):
        low, high = self.spans().get(current, (0, self.end))
        kept = [
            one for one, (a, b) in self.spans().items() if one and (len(one) == 1 or a == low or b == high)
        ]
        return [(MISSING,), *kept]

    def choices(self):
        return 2 * len(self.cuts) + len(self.points) + 1, math.comb(len(self.cuts), 2)

    def digits(self, cut):
        figures = Decimal(str(cut)).normalize().as_tuple().digits
        if cut == 0 and any(isinstance(one, float) for one in self.cuts):
            return 0.5
        return len(figures) - 0.5 * (len(figures) > 1 and figures[-1] == 5)


class Labels:
    def __init__(self, cells, negate, value_sets):
        self.values = sorted({cell for cell in cells if cell is not None})
        self.singles = [(op, value) for op in ("=", "!=")[: 1 + negate] for value in self.values]
        self.has_sets = value_sets and len(self.values) > 2

    def on_plain_cuts(self, judge, rows_with):
        present = [value for value in self.values if self.has_sets and rows_with(value).any()]
        ranked = sorted(present, key=lambda value: (-key(judge.value_level(rows_with(value))), str(value)))
        return self.singles + [("in", tuple(sorted(ranked[:size]))) for size in range(2, len(ranked))]

    def near(self, current):
        sets = []
        if self.has_sets and current and current[0][0] in ("=", "in"):
            members = set(current[0][1]) if current[0][0] == "in" else {current[0][1]}
            sets = [tuple(sorted(members ^ {value})) for value in self.values]
        sets = [("in", one) for one in sets if 2 <= len(one) < len(self.values)]
        return [(one,) for one in (*self.singles, *sets, MISSING)]

    def choices(self):
        return len(self.singles) + 1 + self.has_sets * len(self.values), 0


@dataclass
class Lister:
    table: dict
    columns: dict  # by name: Ordered or Labels
    judge_of: object  # from the rows left to their judge, or None
    alpha: float = 0.05
    min_size: int = 1
    quality: object = None  # from a judge and some rows to the user's own quality
    least_excess: float = 0.0

    def __post_init__(self):
        self.known, self.everything = {}, np.ones(len(next(iter(self.table.values()))), bool)

    def rows(self, description):
        for name, op, value in set(description) - set(self.known):
            self.known[name, op, value] = np.array([covers(cell, op, value) for cell in self.table[name]])
        return np.all([self.everything, *(self.known[one] for one in description)], axis=0)

    def drivers(self, k, depth):
        """Each as its conditions and its nested ones, and why the list ended."""
        found, ending = self.listed(self.everything, k, depth, trims=2)
        listed, before = [], self.everything
        for one in found:
            others = np.any(
                [~self.everything, *(self.rows(other) for other in found if other != one)], axis=0
            )
            alone, left, nested = self.rows(one) & ~others, self.rows(one) & before, []
            for inner in self.listed(alone, 3, depth - len(one))[0] if len(one) < depth else ():
                this_round = Round(self, self.judge_of(left), depth - len(one))
                if not this_round.passes(inner, claim=self.rows(inner) & alone):
                    break
                nested.append(one + inner)
                left, alone = left & ~self.rows(inner), alone & ~self.rows(inner)
            listed.append((one, nested))
            before = before & ~self.rows(one)
        return listed, ending

    def listed(self, left, most, depth, trims=0):
        found, pockets, counted = [], 0, left
        while len(found) < most:
            judge = self.judge_of(left) if left.sum() > self.min_size else None
            best = Round(self, judge, depth).best() if judge else "alike"
            if best == "chance" and trims and (usual := judge.without_outliers()) is not None:
                left, counted, trims = left & usual, counted & usual, trims - 1
                continue
            if isinstance(best, str):
                return found, best
            is_ordinary = self.is_ordinary(best, judge)
            if (
                pockets < 3
                and judge.claims == 1
                and (pocket := self.low_pocket(judge, depth, self.rows(best) & left, is_ordinary))
            ):
                left, pockets = left & ~self.rows(pocket), pockets + 1
                continue
            if pockets and not is_ordinary:
                without, with_them = Round(self, judge, depth), Round(self, self.judge_of(counted), depth)
                if not with_them.passes(best):
                    best, judge = with_them.best(), with_them.judge
                    if isinstance(best, str) or not without.passes(best):
                        return found, "aside"
            rows = self.rows(best) & judge.left
            excess = judge.weight(rows) * (judge.level(rows, rows) - judge.level(judge.left & ~rows, rows))
            if self.is_ordinary(best, judge):
                return found, "ordinary"
            if excess < self.least_excess:
                return found, "small"
            self.least_excess = self.least_excess or 0.01 * excess
            found.append(best)
            left, counted = left & ~rows, counted & ~self.rows(best)
        return found, "k"

    def is_ordinary(self, description, judge):
        rows = self.rows(description) & judge.left
        share = rows.sum() / judge.left.sum()
        return share >= 0.95 or (
            share > 0.5 and judge.level(rows, rows) <= judge.level(self.everything, rows)
        )

    def low_pocket(self, judge, depth, winner, is_ordinary):
        opposite = Round(replace(self, min_size=1, quality=None), Opposite(judge), depth)
        pocket = opposite.climb(())
        if opposite.score(pocket) <= 0:
            return None
        rows = opposite.rows(pocket)
        overshadows = 4 * rows.sum() <= judge.left.sum() and opposite.judge.evidence(
            rows
        ) >= 2 * judge.evidence(winner)
        return opposite.rounded(pocket, 0) if overshadows or is_ordinary else None


class Opposite:
    def __init__(self, judge):
        self.judge, self.left, self.claims = judge, judge.left, 1

    def evidence(self, rows):
        return self.judge.evidence(self.left & ~rows)

    def critical(self, rows, usual):
        return self.judge.critical(self.left & ~rows, usual)


class Round:
    def __init__(self, lister, judge, depth):
        self.lister, self.judge, self.columns = lister, judge, lister.columns
        counts = np.array([1], object)
        for column in self.columns.values():
            counts = np.convolve(counts, np.array([1, *column.choices()], object))
        counts = [count for count in counts[1 : depth + 1] if count]
        self.depth, self.hypotheses = len(counts), [count * len(counts) * judge.claims for count in counts]
        self.critical = np.maximum.accumulate(
            [stats.norm.isf(lister.alpha / h) ** 2 for h in self.hypotheses]
        )
        self.scores = {(): -math.inf}

    def rows(self, description):
        return self.lister.rows(description) & self.judge.left

    def penalty(self, description):
        sets = [(len(value), len(self.columns[name].values)) for name, op, value in description if op == "in"]
        return sum((members - 1) * (2 * math.log(values) + 4) for members, values in sets)

    def score(self, description):
        if description not in self.scores:
            self.scores[description] = key(self.unrounded_score(description))
        return self.scores[description]

    def unrounded_score(self, description):
        rows, length = self.rows(description), len(description)
        if (
            length > self.depth
            or rows.sum() < self.lister.min_size
            or not (evidence := self.judge.evidence(rows))
        ):
            return -math.inf
        margin = evidence - self.judge.critical(rows, self.critical[length - 1]) - self.penalty(description)
        if margin <= 0:
            return margin
        return (
            max(0, self.lister.quality(self.judge, rows)) if self.lister.quality else margin
        ) * 0.8**length

    def passes(self, description, claim=None):
        hypotheses = math.ceil(
            self.hypotheses[len(description) - 1] * math.exp(self.penalty(description) / 2)
        )
        rows, is_retest = self.rows(description), claim is not None
        if self.lister.quality and not is_retest and self.score(description) <= 0:
            return False
        return (
            self.judge.p_value(rows, hypotheses, claim if is_retest else rows) * hypotheses
            <= self.lister.alpha
        )

    def best(self):
        climbed = self.climb(())
        least = self.score(climbed) / 2 if self.score(climbed) > 0 and self.passes(climbed) else -math.inf
        finalists = [one for one in self.finalists() if self.score(one) > least]
        can_tune = any(
            len(one.cuts) > len(one.plain) if isinstance(one, Ordered) else one.has_sets
            for one in self.columns.values()
        )
        peaks = [climbed, *(self.climb(start) for start in finalists if can_tune)]
        ranked = sorted(filter(None, finalists + peaks), key=lambda one: (-self.score(one), len(one)))
        winner = next(filter(self.passes, ranked), None)
        if winner is None:
            return "chance" if ranked else "alike"
        rounded = self.rounded(winner, min(map(self.score, (winner, *finalists[:1]))) if finalists else least)
        return rounded if self.passes(rounded) else winner

    def finalists(self):
        """The best four on the plain cuts, among those that beat each of their parts."""
        conditions = [
            (name, *test)
            for name, column in sorted(self.columns.items())
            for test in (
                *column.on_plain_cuts(self.judge, lambda v, n=name: self.rows([(n, "=", v)])),
                MISSING,
            )
        ]

        def go_together(first, second):
            ends = {first[1]: first[2], second[1]: second[2]}
            return first[0] != second[0] or (set(ends) == {"<=", ">"} and ends[">"] < ends["<="])

        found = [
            in_order(chosen)
            for length in range(1, self.depth + 1)
            for chosen in combinations(conditions, length)
            if all(go_together(*pair) for pair in combinations(chosen, 2))
        ]
        improving = (
            one
            for one in sorted(found, key=lambda one: -self.score(one))
            if all(
                self.score(one) > self.score(part) for n in range(len(one)) for part in combinations(one, n)
            )
        )
        return [one for _, one in zip(range(4), improving)]

    def climb(self, description):
        while True:
            names = dict.fromkeys([*(name for name, _, _ in description), *sorted(self.columns)])
            settled = [self.settled(description, name) for name in names]
            best = min([description, *settled], key=lambda one: (-self.score(one), len(one)))
            if best == description:
                return best
            description = best

    def settled(self, start, name):
        best, others = start, tuple(one for one in start if one[0] != name)
        while True:
            near = self.columns[name].near(tuple(one[1:] for one in best if one[0] == name))
            options = [in_order([*others, *((name, *test) for test in setting)]) for setting in near]
            better = min(options, key=lambda one: (-self.score(one), len(one)))
            if self.score(better) <= self.score(best):
                return min(best, others or best, key=lambda one: (-self.score(one), len(one)))
            best = better

    def rounded(self, best, floor):
        evidence = self.judge.evidence(self.rows(best))
        slack = (
            abs(self.score(best)) * 7.35 / max(7.35, evidence)
            if self.lister.quality
            else 7.35 * 0.8 ** len(best)
        )
        least, description = max(floor, self.score(best) - slack), best
        for name, op, value in best:
            if op not in ("<=", ">") or (name, op, value) not in description:
                continue
            column, others = self.columns[name], [one for one in description if one[0] != name]
            low, high = column.spans()[tuple(one[1:] for one in description if one[0] == name)]
            edges = range(1, high) if op == ">" else range(low + 1, column.end)
            options = []
            for edge in edges:
                setting = column.between(*((edge, high) if op == ">" else (low, edge)))
                moved = in_order([*others, *((name, *test) for test in setting)])
                if len(moved) == len(description) and self.score(moved) >= least:
                    options.append((column.digits(column.cuts[edge - 1]), -self.score(moved), edge, moved))
            description = min(options)[-1] if options else description
        return description


def in_order(conditions):
    return tuple(sorted(conditions, key=lambda one: (one[1] in ("<=", ">"), one[0], one[1] != ">")))


def amounts_judge(target, goal, columns, y, d):
    """For a target and goal of oocsd's, whose input `columns` have the numerators y and the denominators d."""
    [(_, leaves)] = target.encode(*columns)
    everything = target.totals(np.zeros(len(y), int), leaves)

    def judge_of(left):
        totals = target.totals(np.zeros(left.sum(), int), leaves[:, left])
        totals = everything if left.all() else replace(totals, buckets={})
        objective = target.objective(goal, totals, lambda: [leaves[:, left]])
        return Amounts(goal.sign * y, d, left, objective, leaves)

    return judge_of
