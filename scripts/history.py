"""How often `diff --over` finds a planted drop, and how often it cries wolf.

python scripts/history.py TABLES [tables] [mornings]
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import oocsd
from measure import heading, row

DAYS = pd.date_range("2024-01-01", periods=120)
LABELS = {
    "country": ["US", "DE", "FR", "BR"],
    "platform": ["android", "ios", "web"],
    "plan": ["free", "plus", "pro"],
}
QUESTIONS = {
    "A rate": {"target": "orders", "out_of": "visits"},
    "A total": {"target": "revenue", "total": True},
    "A ratio": {"target": "revenue", "per": "visits"},
    "A mean": {"target": "basket"},
}


def kpis(seed, drop=0.0, memory=0.0, days=DAYS):
    """A row for each of 36 segments and day. Also the two labels whose metrics drop, and the day from which they do.

    Each metric has weekdays, a trend, swings of 5% that all segments share, and 5% of each cell's own.
    Both kinds of swing keep `memory` of the day before.
    """
    random = np.random.default_rng(seed)
    cells = pd.DataFrame(product(*LABELS.values()), columns=list(LABELS))
    cause = {name: str(random.choice(LABELS[name])) for name in random.choice(list(LABELS), 2, replace=False)}
    since, ticks = int(random.integers(len(days) // 2, len(days) - 5)), np.arange(len(days))[:, None]
    is_hit = (cells[list(cause)] == pd.Series(cause)).all(axis=1).to_numpy() & (ticks >= since)

    def swings(columns):
        drawn = random.normal(0, 0.05, (len(days), columns))
        for day in range(1, len(days)):
            drawn[day] = memory * drawn[day - 1] + np.sqrt(1 - memory**2) * drawn[day]
        return drawn

    def course(usual, spread):
        weekdays, trend = random.normal(0, 0.12, 7)[ticks % 7], random.uniform(-0.2, 0.3) * ticks / len(days)
        return usual * np.exp(
            random.normal(0, spread, len(cells)) + weekdays + trend + swings(1) + swings(len(cells))
        )

    visits = random.poisson(course(2500, 0.5))
    rate, basket = course(0.1, 0.25) * (1 - drop * is_hit), course(40, 0.25) * (1 - drop * is_hit)
    table = pd.concat([cells] * len(days), ignore_index=True).assign(
        day=days.repeat(len(cells)).date,
        visits=visits.ravel(),
        orders=random.binomial(visits, rate).ravel(),
        revenue=(course(10_000, 0.5) * (1 - drop * is_hit)).ravel().round(2),
        basket=basket.ravel().round(2),
    )
    return table, cause, days[since]


def over(table, question, **more):
    return oocsd.diff(table, **question, over="day", **more)


def is_cause(found, cause, since):
    is_dated = abs(pd.Timestamp(found.since) - since).days <= 1
    return is_dated and found.is_down and {one.column: one.value for one in found.conditions} == cause


def tables(count):
    heading(
        "Metric",
        "The drop is first, with its date",
        "With further findings",
        "Without a drop, a finding",
        "The same if swings last",
    )
    for name, question in QUESTIONS.items():
        found = further = false = wandering = 0
        for seed in range(count):
            table, cause, since = kpis(seed, 0.2)
            listed = over(table, question).subgroups
            found += any(is_cause(one, cause, since) and not one.until for one in listed[:1])
            further += len(listed) > 1
            false += bool(over(kpis(count + seed)[0], question).subgroups)
            wandering += bool(over(kpis(count + seed, memory=0.8)[0], question).subgroups)
        row(name, found, further, false, wandering)


def alarms(table, question, days):
    """Each morning's new findings, with the last day that it had."""
    with tempfile.TemporaryDirectory() as folder:
        known = Path(folder, "known.json")
        for day in days:
            result = over(table[table.day <= day.date()], question, last=7, known=known, output=known)
            yield from ((day, one) for one in result.subgroups)


def mornings(count):
    heading(
        "Metric",
        "Raised within three days",
        "On its first day",
        "Raised again",
        "Other alarms beside it, on average",
        "Alarms without a drop, on average",
    )
    for name in ("A total", "A rate"):
        soon = at_once = again = others = false = 0
        for seed in range(count):
            table, cause, since = kpis(seed, 0.2)
            raised = list(alarms(table, QUESTIONS[name], DAYS[60:]))
            own = [(day - since).days for day, one in raised if day >= since and is_about(one, cause)]
            soon, at_once, again = (
                soon + any(late < 3 for late in own),
                at_once + (0 in own),
                again + (len(own) > 1),
            )
            others += len(raised) - len(own)
            false += len(list(alarms(kpis(count + seed)[0], QUESTIONS[name], DAYS[60:])))
        row(name, soon, at_once, again, f"{others / count:.2f}", f"{false / count:.2f}")


def is_about(found, cause):
    """On its first day, a drop may show in a part of the segment, or in one of its labels."""
    named = {(one.column, one.value) for one in found.conditions}
    return found.is_down and bool(named) and (named <= cause.items() or named >= cause.items())


if __name__ == "__main__":
    for section in (tables, mornings):
        if section.__name__ in (sys.argv[2:] or [section.__name__]):
            section(int(sys.argv[1]))
