"""Drift on Adult: three planted drifts, false alarms between random halves, and the time beside `mine`.

python scripts/drift.py
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import oocsd
from measure import DATA, OOCSD, heading, measure, mine, row

HOURS = "hours-per-week"
PLANTED = {
    "age > 60": lambda new, drawn: new[(new["age"] <= 60) | (drawn < 0.5)],
    "workclass = Company": lambda new, _: new.replace({"workclass": {"Private": "Company"}}),
    f"{HOURS} is missing and sex = Female": lambda new, drawn: new.assign(
        **{HOURS: new[HOURS].mask((new["sex"] == "Female") & (drawn < 0.4))}
    ),
}


def halves(table, seed):
    rng = np.random.default_rng(seed)
    is_old = rng.random(len(table)) < 0.5
    return table[is_old], table[~is_old], rng.random((~is_old).sum())


def main():
    adult = pd.read_parquet(DATA / "adult.parquet").astype({"workclass": object})
    heading("Planted", "Splits", "Found first", "With a finding on another column")
    for description, plant in PLANTED.items():
        lists = [
            oocsd.diff(old, plant(new, drawn)).subgroups
            for old, new, drawn in (halves(adult, n) for n in range(10))
        ]
        first = sum(bool(one) and one[0].description == description for one in lists)
        row(
            description,
            10,
            first,
            sum(any(own.conditions[0].column not in description for own in one) for one in lists),
        )
    row("nothing", 40, "", sum(bool(oocsd.diff(*halves(adult, n)[:2]).subgroups) for n in range(40)))
    heading("Rows", "diff OLD NEW", "mine, with the side as its target")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (len(adult), 1_000_000):
            old, new, drawn = halves(adult.sample(rows, replace=rows > len(adult), random_state=0), 0)
            new, paths = PLANTED["age > 60"](new, drawn), [Path(folder, f"{name}.parquet") for name in "abc"]
            for one, path in zip((old, new, pd.concat([old.assign(y=0), new.assign(y=1)])), paths):
                one.to_parquet(path, index=False)
            row(f"{rows:,}", measure([*OOCSD, "diff", *paths[:2]]), mine(paths[2], "--target", "y"))


if __name__ == "__main__":
    main()
