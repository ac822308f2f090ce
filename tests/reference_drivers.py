"""The list of drivers as docs/methods/search.md defines it, on plain arrays and without any pruning.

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
    """Judges subgroups of the rows `left` by the class, among those whose `turn` it is, with the most evidence."""

    is_rate = True

    def __init__(self, labels, sought, left, turn=()):
        self.left, self.claims, self.turn = left, len(sought), turn or range(len(sought))
        self.classes = [labels == label for label in sought]

    def table(self, rows, claim):
        of_class = self.classes[claim]
        return [int(mask.sum()) for mask in (rows & of_class, rows, self.left & of_class, self.left)]

    def claim(self, rows):
        return max(self.turn, key=lambda claim: g_statistic(*self.table(rows, claim)))

    def evidence(self, rows):
        return g_statistic(*self.table(rows, self.claim(rows)))

    def against(self, rows, level):
        m, n, *_ = self.table(rows, self.claim(rows))
        cells = [(m, n * level), (n - m, n * (1 - level))] if m > n * level else []
        return min(self.evidence(rows), 2 * sum(seen * math.log(seen / due) for seen, due in cells if seen))

    def critical(self, rows, usual):
        return usual

    def p_value(self, rows, hypotheses, claim):
        return upper_tail(*self.table(rows, claim))

    def level(self, rows, claim=0):
        return self.classes[claim][rows].mean()

    def weight(self, rows, claim):
        return rows.sum() / self.classes[claim].sum()

    def without_outliers(self):
        return None


class Amounts:
    """Judges sum(y) / sum(d) among the rows `left`. `objective` is oocsd's for those rows, stored as `leaves`."""

    claims = 1

    def __init__(self, y, d, left, objective, leaves):
        self.is_rate = objective.is_rate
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

    def claim(self, rows):
        return 0

    def against(self, rows, level):
        own, rest, left = map(self.level, (rows, self.left & ~rows, self.left))
        return self.evidence(rows) * min(1, max(own - level, 0) ** 2 / (own - rest) / (own - left))

    def critical(self, rows, usual):
        return self.objective.critical_values(np.array([[rows.sum()]]), usual)[0]

    def p_value(self, rows, hypotheses, claim):
        [test] = self.objective.assess(lambda measure: self.counts(rows, measure), hypotheses=[hypotheses])
        return math.exp(test.log_p)

    def level(self, rows, claim=None):
        return self.y[rows].sum() / self.d[rows].sum()

    def weight(self, rows, claim):
        return self.d[rows].sum()

    def without_outliers(self):
        test = self.objective.without_outliers()
        return test and test(self.leaves)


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
        ranked = sorted(present, key=lambda value: (-key(judge.level(rows_with(value))), str(value)))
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
    judge_of: object  # from the rows left and the classes in turn to their judge, or None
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
        found, ending = self.listed(self.everything, self.everything, 10, depth)
        listed, before = [], self.everything
        for place, one in enumerate(found[:k]):
            rows, room, nested = self.rows(one.description), depth - len(one.description), []
            left = rows & before
            for inner in self.listed(rows, left, 3, room, found[place + 1 :])[0] if room else ():
                if not Round(self, self.judge_of(left), room).passes(inner.description, inner.claim):
                    break
                nested.append(one.description + inner.description)
                left = left & ~self.rows(inner.description)
            listed.append((one.description, nested))
            before = before & ~rows
        return listed, "k" if len(found) >= k else ending

    def listed(self, parent, new, most, depth, later=None):
        """Among the `new` rows of the `parent`. Only a nested list has `later` findings."""
        table, left, found, pockets, by_level = self.judge_of(self.everything), new, [], 0, False
        claims, trims, dropped = list(range(table.claims)), 2 * (later is None), []
        levels = [max(table.level(rows, claim) for rows in (parent, self.everything)) for claim in claims]
        while len(found) < most:
            if left.sum() <= self.min_size:
                return found, "alike"
            taken = [sum(one.claim == claim for one in found) for claim in claims]
            turn = [claim for claim, own in zip(claims, taken) if own == min(taken)]
            judge = self.judge_of(left, turn)
            one = Round(self, judge, depth, levels if by_level else None).best()
            if isinstance(one, Winner) and not by_level:
                by_level = not one.is_beyond(levels[one.claim])
                if by_level or one.own - levels[one.claim] < (one.own - one.rest) / 4:
                    other = Round(self, judge, depth, levels).best()
                    one = other if by_level or isinstance(other, Winner) else one
            if one == "chance" and trims and not by_level and (usual := judge.without_outliers()) is not None:
                left, trims = left & usual, trims - 1
                levels = levels if found else [table.level(left)]
                continue
            if isinstance(one, str):
                ending, closed = "level" if by_level else one, turn
            else:
                ending, closed, level, rows = (
                    "level",
                    [one.claim],
                    levels[one.claim],
                    self.rows(one.description),
                )
                may_set_aside = one.is_beyond(level) and pockets < 3 and judge.claims == 1 and not by_level
                if may_set_aside and (pocket := self.low_pocket(one, depth)):
                    left, pockets = left & ~self.rows(pocket), pockets + 1
                    continue
                if one.is_beyond(level) and one.share < 0.95:
                    lead = (one.own - one.rest) * min(1, (one.own - level) / (one.own - one.left))
                    ending, excess = "small", judge.weight(one.rows, one.claim) * lead
                if ending == "small" and excess >= self.least_excess:
                    others = [
                        other for other in later or () if other.claim == one.claim and other not in dropped
                    ]
                    if others and self.is_only(one, others):
                        left, dropped = left & ~self.union(others), dropped + others
                        continue
                    alike = (
                        self.rows(other.description) & parent for other in found if other.claim == one.claim
                    )
                    widens = any((rows & other).sum() >= 0.8 * other.sum() for other in alike)
                    unlisted = parent & ~self.union(found)
                    lead = min(
                        (table.level(shown, one.claim) - level) * math.sqrt(shown.sum() / one.rows.sum())
                        for shown in (rows & parent, rows & unlisted, rows & unlisted & new)
                    )
                    if is_true := not widens and lead >= (one.own - one.left) / 4:
                        self.least_excess = self.least_excess or 0.01 * excess
                        found.append(one)
                    if is_true or judge.claims == 1:
                        left = left & ~rows
                        continue
                    ending = "level"
            if not (claims := [claim for claim in claims if claim not in closed]):
                return found, ending
        return found, "k"

    def union(self, winners):
        return np.any([~self.everything, *(self.rows(one.description) for one in winners)], axis=0)

    def is_only(self, one, later):
        """Whether the later findings that hold more of its rows than of the others account for its level."""
        expected, start = one.rest, one.rest
        for other in later:
            rows, gains = self.rows(other.description), [other.own - other.rest]
            if one.judge.is_rate:
                high, low = start * other.own * (1 - other.rest), (1 - start) * (1 - other.own) * other.rest
                gains = [min(1 - start, gain) for gain in (*gains, high and high / (high + low) - start)]
            elif other.rest > 0:
                gains.append(start * other.own / other.rest - start)
            expected += max(gains) * max(0, rows[one.rows].mean() - rows[one.judge.left & ~one.rows].mean())
        return not one.is_beyond(expected)

    def low_pocket(self, one, depth):
        judge = one.judge
        opposite = Round(replace(self, min_size=1, quality=None), Opposite(judge), depth)
        pocket = opposite.climb(())
        if opposite.score(pocket) <= 0:
            return None
        others = judge.left & ~opposite.rows(pocket)
        explains = (
            others.sum() >= 0.75 * judge.left.sum()
            and judge.evidence(others) >= 2 * judge.evidence(one.rows)
            and judge.level(others) >= (one.own + one.left) / 2
        )
        return opposite.rounded(pocket, 0) if explains or one.share >= 0.95 else None


class Winner:
    def __init__(self, description, rows, judge):
        self.description, self.rows, self.judge, self.claim = description, rows, judge, judge.claim(rows)
        self.share = rows.sum() / judge.left.sum()
        self.own, self.rest, self.left = (
            judge.level(own, self.claim) for own in (rows, judge.left & ~rows, judge.left)
        )

    def is_beyond(self, level):
        is_far = self.own - level >= (self.own - self.left) / 4
        return level <= self.left or (is_far and self.judge.against(self.rows, level) >= 9)


class Opposite:
    def __init__(self, judge):
        self.judge, self.left, self.claims = judge, judge.left, 1

    def evidence(self, rows):
        return self.judge.evidence(self.left & ~rows)

    def critical(self, rows, usual):
        return self.judge.critical(self.left & ~rows, usual)


class Round:
    def __init__(self, lister, judge, depth, levels=None):
        self.lister, self.judge, self.columns, self.levels = lister, judge, lister.columns, levels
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

    def evidence(self, rows):
        if not (evidence := self.judge.evidence(rows)) or self.levels is None:
            return evidence
        return self.judge.against(rows, self.levels[self.judge.claim(rows)])

    def score(self, description):
        if description not in self.scores:
            self.scores[description] = key(self.unrounded_score(description))
        return self.scores[description]

    def unrounded_score(self, description):
        rows, length = self.rows(description), len(description)
        if length > self.depth or rows.sum() < self.lister.min_size or not (evidence := self.evidence(rows)):
            return -math.inf
        margin = evidence - self.judge.critical(rows, self.critical[length - 1]) - self.penalty(description)
        if margin <= 0:
            return margin
        if self.lister.quality:
            margin = max(0, self.lister.quality(self.judge, rows)) * math.sqrt(
                evidence / self.judge.evidence(rows)
            )
        return margin * 0.8**length

    def passes(self, description, claim=None):
        hypotheses = math.ceil(
            self.hypotheses[len(description) - 1] * math.exp(self.penalty(description) / 2)
        )
        rows, is_retest = self.rows(description), claim is not None
        if (self.lister.quality or self.levels) and not is_retest and self.score(description) <= 0:
            return False
        return (
            self.judge.p_value(rows, hypotheses, claim if is_retest else self.judge.claim(rows)) * hypotheses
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
        winner = rounded if self.passes(rounded) else winner
        return Winner(winner, self.rows(winner), self.judge)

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
        evidence = self.evidence(self.rows(best))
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

    def judge_of(left, turn=()):
        totals = target.totals(np.zeros(left.sum(), int), leaves[:, left])
        totals = everything if left.all() else replace(totals, buckets={})
        objective = target.objective(goal, totals, lambda: [leaves[:, left]])
        return Amounts(goal.sign * y, d, left, objective, leaves)

    return judge_of
