"""The definitions, read literally and slowly. Every fast path must equal this."""

import math
import operator
from fractions import Fraction
from itertools import combinations, product

TESTS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">": operator.gt,
    "in": lambda cell, values: cell in values,
}


def is_missing(cell):
    return cell is None or cell != cell


def covers(cell, op, value):
    if op == "is missing":
        return is_missing(cell)
    return not is_missing(cell) and TESTS[op](cell, value)


def class_quality(name, counts, totals, exponent=1):
    """For ps, the first class is the positive one."""
    n, rows = sum(counts), sum(totals)
    if n == 0:
        return 0.0
    gaps = [Fraction(m, n) - Fraction(total, rows) for m, total in zip(counts, totals)]
    if name == "ps":
        return float(n * gaps[0]) * n ** (exponent - 1)
    if name == "chi2":
        return float(n * sum(gap**2 * rows / total for gap, total in zip(gaps, totals)))
    assert name in ("split", "gini"), name
    split = n * sum(gap**2 for gap in gaps)
    return float(split if name == "split" else split / (rows - n) if n < rows else 0)


def best_subset_quality(name, counts, totals, exponent=1):
    subsets = product(*(range(m + 1) for m in counts))
    return max(class_quality(name, subset, totals, exponent) for subset in subsets)


def scorer(target, quality, positive=None, direction="high", size_exponent=1):
    """A function from a set of row numbers to its quality."""
    if quality == "mean":
        values = [Fraction(value) * (1 if direction == "high" else -1) for value in target]
        overall = sum(values) / len(values)
        return lambda rows: (
            len(rows) ** size_exponent * float(sum(values[r] for r in rows) / len(rows) - overall)
        )
    labels = target if positive is None else [label != positive for label in target]
    classes = [{row for row, label in enumerate(labels) if label == one} for one in sorted(set(labels))]
    totals = [len(members) for members in classes]
    return lambda rows: class_quality(
        quality, [len(rows & members) for members in classes], totals, size_exponent
    )


def ratio_scorer(target, sizes, is_weight, positive=None, direction="high", size_exponent=1):
    """As `scorer`, for sum(y) / sum(d). With weights, y is the weight times the value."""
    values = [Fraction(value if positive is None else value == positive) for value in target]
    d = [Fraction(size) for size in sizes]
    y = [value * size for value, size in zip(values, d)] if is_weight else values
    overall, sign = sum(y) / sum(d), 1 if direction == "high" else -1

    def score(rows):
        total = sum(d[r] for r in rows)
        return (
            sign * float(total) ** size_exponent * float(sum(y[r] for r in rows) / total - overall)
            if total
            else 0.0
        )

    return score


def conditions_of(name, cells, negate=False, rate=None, both_ends=False):
    """In the order that breaks ties. Numbers are cut at each value; `rate` orders the value sets."""
    values = sorted({cell for cell in cells if not is_missing(cell)})
    if not any(isinstance(value, str | bool) for value in values):
        tests = [(op, value) for value in values[:-1] for op in ("<=", ">")]
    else:
        tests = [(op, value) for op in ("=", "!=")[: 1 + negate] for value in values]
        if rate:
            ranked = sorted(
                values, key=lambda value: -rate({r for r, cell in enumerate(cells) if cell == value})
            )
            for order in (ranked, ranked[::-1])[: 1 + both_ends]:
                tests += [("in", tuple(sorted(order[:size]))) for size in range(2, len(values))]
    return [(name, op, value) for op, value in [*tests, ("is missing", None)]]


def go_together(first, second):
    ends = {first[1]: first[2], second[1]: second[2]}
    return first[0] != second[0] or (set(ends) == {"<=", ">"} and ends[">"] < ends["<="])


def key(quality):
    return float(f"{quality:.12g}")


def mine(
    table, target, quality, k=10, depth=3, keep="diverse", min_size=1, negate=False, value_sets=False,
    max_overlap=0.5, weight=None, per=None, **goal,
):  # fmt: skip
    """The top k as (conditions, quality, size)."""
    kept = [row for row, cell in enumerate(table[target]) if not is_missing(cell)]
    table = {name: [cells[row] for row in kept] for name, cells in table.items()}
    if weight or per:
        score, rate = ratio_scorer(table[target], table.pop(weight or per), bool(weight), **goal), None
    else:
        score, rate = scorer(table[target], quality, **goal), None
    if value_sets:
        rate = scorer(table[target], "mean" if quality == "mean" else "ps", **goal | {"size_exponent": 0})
    both_ends = quality not in ("ps", "mean")
    conditions = [
        condition
        for name in sorted(table.keys() - {target})
        for condition in conditions_of(
            name, table[name], negate, rate and (lambda rows: key(rate(rows))), both_ends
        )
    ]
    members = [
        {r for r, cell in enumerate(table[name]) if covers(cell, op, value)} for name, op, value in conditions
    ]
    found = {}
    for length in range(1, depth + 1):
        for chosen in combinations(range(len(conditions)), length):
            if all(go_together(conditions[a], conditions[b]) for a, b in combinations(chosen, 2)):
                rows = set.intersection(*(members[place] for place in chosen))
                if len(rows) >= min_size:
                    found[chosen] = key(score(rows)), rows
    taken = []
    for chosen in sorted(found, key=lambda chosen: (-found[chosen][0], len(chosen), chosen)):
        value, rows = found[chosen]
        shorter = [
            found[part][0] for length in range(1, len(chosen)) for part in combinations(chosen, length)
        ]
        if keep != "all" and value <= max([0, *shorter]):
            continue
        if keep == "diverse" and any(
            len(rows & found[o][1]) / len(rows | found[o][1]) > max_overlap for o in taken
        ):
            continue
        taken.append(chosen)
        if len(taken) == k:
            break
    return [
        ([conditions[place] for place in chosen], found[chosen][0], len(found[chosen][1])) for chosen in taken
    ]


def upper_tail(positives, size, all_positives, rows):
    ways = sum(
        math.comb(all_positives, x) * math.comb(rows - all_positives, size - x)
        for x in range(positives, size + 1)
    )
    return ways / math.comb(rows, size)
