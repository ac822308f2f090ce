"""How often grouped rows, series, cubes and experiments give a finding: with no cause, and with one.

python scripts/noise.py [TABLES] [CASE]...
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

import oocsd
from measure import heading, row

REGIONS = ["north", "south", "east", "west"]
mine = partial(oocsd.mine, target="y", details=False)


def unrelated(rng, rows):
    return pd.DataFrame(
        {
            "region": rng.choice(REGIONS, rows),
            "channel": rng.choice(["mail", "search", "social"], rows),
            "budget": rng.lognormal(7, 1, rows).round(),
            "age": rng.integers(18, 80, rows),
        }
    )


def campaigns(seed, effect, has_sides=False, rows=300):
    """Each has a rate of its own, of 5% give or take 1.5 points."""
    rng = np.random.default_rng(seed)
    table = unrelated(rng, rows).assign(trials=rng.lognormal(8.5, 1, rows).astype(int) + 1)
    is_raised = table.region == "north"
    if has_sides:
        table["period"] = rng.choice(["before", "after"], rows)
        is_raised &= table.period == "after"
    return table.assign(y=rng.binomial(table.trials, rng.beta(10, 190, rows) + effect * is_raised))


def visits(seed, effect, key, is_numeric, people=400, each=20):
    """Half of the variance is that between people. A `key` of numbers looks like any amount."""
    rng = np.random.default_rng(seed)
    table = unrelated(rng, people).assign(patient=list(map(key, range(people))))
    table["own"] = rng.normal(size=people) + effect * (table.region == "north")
    table = table.sample(people * each, replace=True, random_state=seed)
    level = table.pop("own") + rng.normal(size=len(table))
    return table.assign(
        ward=rng.choice(list("abcdef"), len(table)), y=np.exp(level) if is_numeric else level > 1
    )


def wandering(rng, days):
    """AR(1) at 0.9, with a variance of 1."""
    steps = rng.normal(size=days + 100) * 0.19**0.5
    return np.convolve(steps, 0.9 ** np.arange(100))[100 : 100 + days]


def series(seed, step, each=1, days=365):
    """With a `step` after 60% of the days."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=days), "other": wandering(rng, days)})
    table["y"] = wandering(rng, days) + step * (table.index >= 0.6 * days)
    table = table.loc[table.index.repeat(each)]
    return table.assign(
        region=rng.choice(REGIONS, len(table)), y=table.y + (each > 1) * rng.normal(size=len(table))
    )


def trial(seed, effect, rows=20_000):
    """Keen users click and buy. The treatment makes more of the others click."""
    rng = np.random.default_rng(seed)
    table, keenness = unrelated(rng, rows).assign(arm=rng.choice(["control", "new"], rows)), rng.random(rows)
    is_treated = table.arm == "new"
    table["clicked"] = rng.random(rows) / 2 + keenness + 0.3 * is_treated > 1
    return table.assign(
        y=rng.random(rows) < 0.4 * keenness + effect * (is_treated & (table.region == "north"))
    )


def arms(seed, effect, rows=30_000):
    rng = np.random.default_rng(seed)
    table = unrelated(rng, rows).assign(arm=rng.choice(["control", "coupon", "email", "call"], rows))
    return table.assign(
        y=rng.random(rows) < 0.2 + effect * ((table.arm == "email") & (table.region == "north"))
    )


def cube(seed, fall, where="region == 'north'", days=30, products=5):
    """One row for each region, product and day of two months. Cells differ in size, and rows by 3%."""
    rng = np.random.default_rng(seed)
    labels = {"region": REGIONS, "product": [f"p{one}" for one in range(products)]}
    table = pd.MultiIndex.from_product(labels.values(), names=labels).to_frame(index=False)
    table["plan"] = rng.lognormal(6, 1, len(table))
    table = table.merge(pd.DataFrame({"date": pd.date_range("2024-04-01", periods=2 * days)}), how="cross")
    is_after = table.date > table.date.median()
    level = table.plan * (1 - fall * (is_after & table.eval(where))) * (1 + 0.05 * is_after)
    return table.assign(
        period=np.where(is_after, "after", "before"), y=level * rng.normal(1, 0.03, len(table))
    )


def planned(seed, fall):
    """One day of a cube, with its plan."""
    table = cube(seed, fall, "region == 'north' and product == 'p3'", days=1, products=25)
    return table[table.period == "after"].drop(columns=["period", "date"])


def orders(seed, fall, rows=20_000):
    """One of them is as large as half of a month."""
    rng = np.random.default_rng(seed)
    table = unrelated(rng, rows).assign(period=rng.choice(["before", "after"], rows))
    table["y"] = rng.lognormal(4, 0.7, rows) * (
        1 - fall * ((table.period == "after") & (table.region == "north"))
    )
    table.loc[0, "y"] = table.y.sum() / 4
    return table


def listed(result):
    return [one.description for one in result.subgroups]


def effects(table):
    return [
        one.description for one in oocsd.diff(table, target="y", by="arm").subgroups if one.kind == "rate"
    ]


def by_arm(table):
    return [
        f"{arm}: {one}"
        for arm, own in oocsd.diff(table, target="y", by="arm").arms.items()
        for one in listed(own)
    ]


def mined(**options):
    return lambda table: listed(mine(table, **options))


def compared(*dropped, **options):
    return lambda table: listed(oocsd.diff(table.drop(columns=list(dropped)), target="y", **options))


NORTH, STEP, TOTAL = "region = north", "date > 2024-08", {"by": "period", "total": True}
# What makes the table, the size of its cause, what is asked, and how the first finding must begin.
CASES = {
    "campaigns": (
        "`mine --out-of`, 300 campaigns; +1.5 points in a region",
        campaigns,
        0.015,
        mined(out_of="trials"),
        NORTH,
    ),
    "held out": (
        "The same with `--holdout 0.5`; +2.5 points",
        campaigns,
        0.025,
        mined(out_of="trials", holdout=0.5),
        NORTH,
    ),
    "sides": (
        "`diff --out-of`, each on a random side; +3 points",
        partial(campaigns, has_sides=True),
        0.03,
        compared(out_of="trials", by="period"),
        NORTH,
    ),
    "names": (
        "400 patients with names, a rate; +1 SD in a region",
        partial(visits, key="p{}".format, is_numeric=False),
        1,
        mined(),
        NORTH,
    ),
    "numbers": (
        "With numbers, and a skewed target; +1.5 SD",
        partial(visits, key=int, is_numeric=True),
        1.5,
        mined(),
        NORTH,
    ),
    "many": (
        "3,000 with names, and a skewed target; +0.6 SD",
        partial(visits, key="p{}".format, is_numeric=True, people=3000, each=5),
        0.6,
        mined(),
        NORTH,
    ),
    "series": ("365 days that wander; a step of 4 SD", series, 4, mined(), STEP),
    "days": ("The same with 20 rows a day", partial(series, each=20), 4, mined(), STEP),
    "clicked": ("An experiment with a later column; +8 points in a region", trial, 0.08, effects, NORTH),
    "arms": ("Four arms; +10 points for one, in a region", arms, 0.1, by_arm, f"email: {NORTH}"),
    "cube": (
        "`diff --total`, 4 x 5 cells by day; -20% in a region",
        cube,
        0.2,
        compared("plan", **TOTAL),
        NORTH,
    ),
    "one day": ("The same with one row a side", partial(cube, days=1), 0.2, compared("plan", **TOTAL), NORTH),
    "plan": (
        "`--expected`, 100 cells; -30% in one",
        planned,
        0.3,
        compared(expected="plan"),
        f"product = p3 and {NORTH}",
    ),
    "order": ("`diff --total` with one huge order; -25% in a region", orders, 0.25, compared(**TOTAL), NORTH),
}


def has_alarm(case, seed):
    _, make, _, ask, _ = CASES[case]
    return bool(ask(make(seed, 0)))


def is_found(case, seed):
    _, make, size, ask, cause = CASES[case]
    return any(one == cause or (cause == STEP and one.startswith(cause)) for one in ask(make(seed, size))[:1])


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 100)
    heading(
        "Table, and its cause",
        "Tables with a finding, without the cause",
        "With it, tables where it comes first",
    )
    for case in sys.argv[2:] or CASES:
        row(CASES[case][0], *(sum(test(case, seed) for seed in seeds) for test in (has_alarm, is_found)))
