"""How often the factors are the columns that were put into a table, and how often noise gets any.

python scripts/factors.py [TABLES]
"""

import sys

import numpy as np
import pandas as pd

import oocsd
from causes import NOISE, predictors
from measure import heading, row

SHAPES = [
    lambda x: x,
    lambda x: -x,
    lambda x: 1.5 * np.tanh(2 * x),
    lambda x: 1.7 * np.abs(x),
    lambda x: 2.0 * (x > 0.3),
]


def additive_table(seed, is_numeric, rows=None):
    """Two to five true columns, each with a noisy copy, and six of noise. Also gives each true column's copy."""
    rng = np.random.default_rng(seed)
    rows = rows or int(rng.choice([5000, 20_000, 60_000]))
    table, pull, copies = {}, np.zeros(rows), {}
    names = iter(f"c{number}" for number in rng.permutation(16))
    for _ in range(rng.integers(2, 6)):
        true, copy = next(names), next(names)
        if rng.random() < 0.3:
            cells = rng.integers(values := rng.integers(3, 8), size=rows)
            effect = rng.permutation(np.linspace(-1.5, 1.5, values))[cells]
            others = np.where(
                rng.random(rows) < rng.uniform(0.05, 0.2), rng.integers(values, size=rows), cells
            )
            table[true], table[copy] = (np.array(list("abcdefg"))[one] for one in (cells, others))
        else:
            table[true] = rng.normal(size=rows)
            table[copy] = table[true] + rng.normal(0, rng.uniform(0.15, 0.45), rows)
            effect = SHAPES[rng.integers(len(SHAPES))](table[true])
        pull, copies[true] = pull + rng.uniform(0.4, 0.9) * (effect - effect.mean()), copy
    table |= {
        next(names): rng.normal(size=rows) if n % 2 else rng.choice(list("pqr"), rows) for n in range(6)
    }
    y = pull + rng.normal(size=rows) if is_numeric else rng.random(rows) < 1 / (1 + np.exp(1.2 - pull))
    return pd.DataFrame(table).sort_index(axis=1).assign(y=y), copies


def is_recovered(seed, is_numeric, rows=None):
    table, copies = additive_table(seed, is_numeric, rows)
    factors = oocsd.mine(table, target="y", depth=1, k=1, details=False).factors
    return {one.column: one.stand_ins for one in factors.columns} == {
        true: [copy] for true, copy in copies.items()
    }


def has_factor(seed, kind, rows=20_000):
    rng = np.random.default_rng(seed)
    table = predictors(rng, rows).assign(y=NOISE[kind](rng, rows))
    positive = "a" if kind == "5 classes" else None
    return bool(oocsd.mine(table, target="y", positive=positive, depth=1, details=False).factors.columns)


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 100
    heading("Target", "Tables whose factors are the true columns, each with just its copy as stand-in")
    for name, is_numeric in {"A rate": False, "A number": True}.items():
        row(name, f"{sum(is_recovered(seed, is_numeric) for seed in range(tables))} of {tables}")
    heading("Target", "Tables of noise with a factor")
    for kind in NOISE:
        row(kind, f"{sum(has_factor(seed, kind) for seed in range(tables))} of {tables}")
