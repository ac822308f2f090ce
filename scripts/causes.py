"""How often the default answer finds the causes that were put into a table, and how often it finds any in noise.

python scripts/causes.py [TABLES]
"""

import sys
from collections import Counter
from unittest.mock import patch

import numpy as np
import pandas as pd

import oocsd
from measure import heading, row
from oocsd.search import plan

NOISE = {
    "20% positive": lambda rng, rows: rng.random(rows) < 0.2,
    "0.1% positive": lambda rng, rows: rng.permutation(rows) < rows // 1000,
    "5 classes": lambda rng, rows: rng.choice(list("aaabbcde"), rows),
    "Lognormal, sigma 2": lambda rng, rows: rng.lognormal(0, 2, rows),
}


def predictors(rng, rows):
    """Six columns of numbers and six of labels. Each pair of them is correlated."""
    table = {}
    for place in range(6):
        first, second = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], rows).T
        table[f"n{place}"] = np.round(np.exp(first) * 100 if place % 2 else 50 + 15 * first, place % 3)
        table[f"l{place}"] = pd.qcut(second, 2 + place, labels=list("pqrstuv")[: 2 + place]).astype(str)
    return pd.DataFrame(table)


def cause(rng, table):
    """Up to three conditions, which together keep at least 2% of the rows: its columns and its rows."""
    while True:
        names, inside = (
            rng.choice(table.columns, rng.integers(1, 4), replace=False),
            np.ones(len(table), bool),
        )
        for name in names:
            cells, share = table[name], rng.uniform(0.15, 0.55)
            if name.startswith("l"):
                inside &= cells == rng.choice(cells)
            else:
                inside &= (
                    cells <= cells.quantile(share)
                    if rng.random() < 0.5
                    else cells > cells.quantile(1 - share)
                )
        if 0.02 <= inside.mean() <= 0.3:
            return set(names), np.asarray(inside)


def tally(seed, is_numeric, rows=30_000, **options):
    """A finding is right if it has the columns of a cause, and 90% of the rows in either are in both."""
    rng = np.random.default_rng(seed)
    table = predictors(rng, rows)
    causes = [cause(rng, table) for _ in range(rng.integers(1, 4))]
    pull = sum(rng.uniform(0.5, 1) * inside for _, inside in causes)
    y = rng.gamma(2, 1 + pull) if is_numeric else rng.random(rows) < 0.08 + 0.25 * pull
    result = oocsd.mine(table.assign(y=y), target="y", details=False, **options)
    findings = [
        one for parent in result.subgroups for one in (parent, *(parent.within or ())) if one.significant
    ]
    masks = [({condition.column for condition in one.conditions}, one.mask(table)) for one in findings]
    matches = np.array(
        [[a == b and (x & y).sum() >= 0.9 * (x | y).sum() for b, y in masks] for a, x in causes], bool
    )
    found, right = int(matches.any(axis=1).sum()), int(matches.any(axis=0).sum())
    return Counter(causes=len(causes), found=found, findings=len(findings), right=right)


def alarms(kind, tables, rows=20_000):
    def has_finding(rng):
        return bool(
            oocsd.mine(
                predictors(rng, rows).assign(y=NOISE[kind](rng, rows)), target="y", details=False
            ).subgroups
        )

    return sum(has_finding(np.random.default_rng(seed)) for seed in range(tables))


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 100
    heading("Target", "Search", "Causes found", "Significant findings that are causes")
    # The plan's limits are lowered, so that these short tables are searched as larger ones would be.
    searches = {
        "The default, which proves these": ({}, {}),
        "By a beam": ({}, {"PROOF_WORK": 0}),
        "On samples of 5,000 and 10,000 rows": (
            {},
            {"PROOF_WORK": 0, "FIRST_SAMPLE": 5000, "LAST_SAMPLE": 10_000},
        ),
        "`--keep diverse`": ({"keep": "diverse"}, {}),
    }
    for is_numeric in (False, True):
        for name, (options, limits) in searches.items():
            with patch.dict(vars(plan), limits):
                total = sum((tally(seed, is_numeric, **options) for seed in range(tables)), Counter())
            found, right = "{found} of {causes}".format_map(total), "{right} of {findings}".format_map(total)
            row("A skewed number" if is_numeric else "A rate", name, found, right)
    heading("Target", "Tables of noise with a finding")
    for kind in NOISE:
        row(kind, f"{alarms(kind, tables)} of {tables}")
