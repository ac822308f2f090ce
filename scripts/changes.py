"""How often `diff` tells the changes that were put into a table, and how often rows in clusters raise a false alarm.

python scripts/changes.py [TABLES]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

import oocsd
from measure import heading, row

REGIONS = ["north", "south", "east", "west", "centre"]


def two_periods(seed, is_numeric, change, rows=200_000):
    """Levels run from 5% to 52% between segments. Also gives the rows of the planted segment, some 8% of all."""
    rng = np.random.default_rng(seed)
    is_after = rng.random(rows) < 0.5
    has_shifted = is_after & (change in ("mix", "both"))
    labelled = pd.Categorical.from_codes
    table = pd.DataFrame(
        {
            "period": labelled(is_after * 1, ["before", "after"]),
            "device": labelled((rng.random(rows) < 0.35 + 0.2 * has_shifted) * 1, ["desk", "phone"]),
            "region": labelled(rng.integers(5, size=rows), REGIONS),
            "plan": labelled(rng.integers(5, size=rows) // 2, ["free", "pro", "team"]),
            "channel": labelled(rng.integers(8, size=rows), list("abcdefgh")),
            "age": rng.integers(18, 80, rows),
            "spend": rng.lognormal(3, 1, rows).round(2),
            "score": rng.normal(size=rows),
        }
    )
    level = 0.05 + 0.2 * (table.device == "phone") + 0.12 * (table.plan == "pro") + 0.15 * (table.age > 50)
    second = table.age > 55 if change == "threshold" else table.plan == ["free", "pro"][seed // 2 % 2]
    inside = np.asarray((table.region == rng.choice(REGIONS)) & second)
    uniform = {"uniform": 0.03, "proportional": 0.15 * level, "mix": 0}.get(change, 0.02 * (seed % 2))
    level = np.asarray(
        level + is_after * (uniform + 0.05 * inside * (change in ("rate", "threshold", "both")))
    )
    # Each row's amount has the mean and the variance that its rate would have.
    y = (
        rng.lognormal(1.5 * np.log(level), np.sqrt(-np.log(level)))
        if is_numeric
        else rng.random(rows) < level
    )
    return table.assign(y=y), inside


def verdict(seed, is_numeric, change, rows=200_000):
    """Whether the answer is right. A segment is found by its columns, and 90% of the rows in either."""
    table, inside = two_periods(seed, is_numeric, change, rows)
    found = oocsd.diff(table, target="y", by="period").subgroups
    if change in ("uniform", "proportional"):
        return not found
    names = {"region", "age" if change == "threshold" else "plan"}
    rates = [one for one in found if one.kind == "rate" and {own.column for own in one.conditions} == names]
    if change == "threshold":
        return bool(rates)
    has_rate = any(
        (mask & inside).sum() >= 0.9 * (mask | inside).sum() for mask in (one.mask(table) for one in rates)
    )
    mixes = [one.description for one in found if one.kind == "mix"]
    has_mix = mixes == ["device = phone"]
    return {"rate": has_rate, "mix": has_mix and len(found) == 1, "both": has_mix and has_rate}[change]


def event_log(seed, is_numeric, customers=400, each=50):
    """The target is drawn once for each customer, and so has nothing to do with any other column."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "customer_id": np.arange(customers),
            "arm": rng.choice(["control", "new"], customers),
            "region": rng.choice(REGIONS, customers),
            "plan": rng.choice(["free", "pro", "team"], customers),
            "age": rng.integers(18, 80, customers),
            "y": rng.lognormal(0, 1.5, customers) if is_numeric else rng.random(customers) < 0.3,
        }
    )
    events = people.loc[people.index.repeat(each)].reset_index(drop=True)
    return events.assign(
        page=rng.choice(list("abcdef"), len(events)), seconds=rng.exponential(30, len(events))
    )


def has_alarm(seed, is_numeric, call, **options):
    return bool(call(event_log(seed, is_numeric), target="y", **options).subgroups)


CHANGES = {
    "uniform": "+3 points everywhere: no finding",
    "proportional": "+15% everywhere: no finding",
    "rate": "+5 points in a segment of two labels: it is found",
    "threshold": "The same for a label and a threshold: its columns are found",
    "mix": "A pure shift of mix: that alone, as mix",
    "both": "A shift of mix, and the segment: each is found",
}
CALLS = {"mine": partial(oocsd.mine, details=False), "diff --by arm": partial(oocsd.diff, by="arm")}
UNITS = {"--unit customer_id": {"unit": "customer_id"}, "": {}, "--no-unit": {"no_unit": True}}

if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 100)
    heading("Change, and the right answer", "Right for a rate", "Right for a skewed number")
    for change, words in CHANGES.items():
        row(
            words, *(sum(verdict(seed, is_numeric, change) for seed in seeds) for is_numeric in (False, True))
        )
    heading("Call", "Tables with a finding, for a rate", "For a skewed number")
    for name, call in CALLS.items():
        for flag, options in UNITS.items():
            alarms = (sum(has_alarm(seed, kind, call, **options) for seed in seeds) for kind in (False, True))
            row(f"`{name} {flag}".strip() + "`", *alarms)
