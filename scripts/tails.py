"""What tails, time at risk and scores for several classes cost, and how often noise gives them a finding.

python scripts/tails.py FOLDER [seconds] [noise]
"""

import numpy as np
import pandas as pd

import oocsd
from causes import predictors
from measure import OOCSD, heading, is_chosen, measure, mine, row, run_sections

SCORES = ["p_bad", "p_fine", "p_good"]


def with_lives(table, rng, scale, shape=1.0):
    """Each row is watched for up to six years, and its event may come before that ends."""
    lives, watched = scale * rng.weibull(shape, len(table)), rng.uniform(0, 72, len(table))
    return table.assign(left=np.where(lives < watched, "Yes", "No"), months=np.minimum(lives, watched))


def with_scores(table, rng, is_lost=False):
    """Labels are drawn by their scores, except where the model `is_lost`."""
    scores = rng.dirichlet([0.4] * 3, len(table))
    chances = np.where(np.reshape(is_lost, (-1, 1)), 1 / 3, scores)
    codes = (rng.random((len(table), 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1)
    return table.assign(label=np.array(["bad", "fine", "good"])[codes], **dict(zip(SCORES, scores.T)))


def _rare_counts(table, rng):
    years = rng.uniform(0, 2, len(table))
    return table.assign(claims=rng.poisson(0.01 * years) + 2 * (table.index == 0), years=years)


AT_RISK = {"target": "left", "per": "months"}
NOISE = {
    "p95 of a skewed number": (
        lambda table, rng: table.assign(ms=rng.lognormal(4, 1.5, len(table))),
        {"target": "ms", "quantile": 0.95},
    ),
    "p99.9 of whole numbers": (
        lambda table, rng: table.assign(ms=rng.geometric(0.1, len(table))),
        {"target": "ms", "quantile": 0.999},
    ),
    "Events at a steady rate": (lambda table, rng: with_lives(table, rng, 30), AT_RISK),
    "Events at a falling rate, in whole months": (
        lambda table, rng: with_lives(table, rng, 60, 0.5).round({"months": 0}),
        AT_RISK,
    ),
    "Events at a rising rate": (lambda table, rng: with_lives(table, rng, 50, 2), AT_RISK),
    "Events in 1% of the rows": (lambda table, rng: with_lives(table, rng, 3000), AT_RISK),
    "Rare counts": (_rare_counts, {"target": "claims", "per": "years"}),
    "Errors among three classes": (with_scores, {"target": "label", "prediction": SCORES}),
}


def false_alarms(kind, tables, rows=5000, **options):
    add_target, question = NOISE[kind]
    sources = (add_target(predictors(rng, rows), rng) for rng in map(np.random.default_rng, range(tables)))
    return sum(bool(oocsd.mine(one, **question, **options, details=False).subgroups) for one in sources)


def noise(folder, tables=20):
    heading("Target", "Tables of noise with a finding")
    for kind in filter(is_chosen, NOISE):
        row(kind, f"{false_alarms(kind, tables)} of {tables}")


def _write(folder, rows):
    """Twelve columns, of which two make one group slow, short-lived and hard to predict."""
    path, rng = folder / f"tails-{rows}.parquet", np.random.default_rng(0)
    if not path.exists():
        table = predictors(rng, rows)
        is_odd = ((table.l2 == "p") & (table.n0 > 60)).to_numpy()
        table = with_scores(with_lives(table, rng, np.where(is_odd, 20, 60)), rng, is_odd)
        table = table.assign(ms=rng.lognormal(4 + is_odd / 2, 0.8), top=table[SCORES].idxmax(axis=1).str[2:])
        pd.DataFrame(table).to_parquet(path)
    return path


def seconds(folder):
    """Each beside the nearest question that needs none of this."""
    columns = [part for kind in "nl" for n in range(6) for part in ("--columns", f"{kind}{n}")]
    scores = [part for name in SCORES for part in ("--prediction", name)]
    heading("Question", "Rows", "Time and peak", "Beside", "Time and peak", "Ratio of CPU time")
    for rows in (10_000, 2_000_000):
        path, store = _write(folder, rows), folder / f"tails-{rows}.store"
        if not store.exists():
            measure([*OOCSD, "build", path, "-o", store, "--measure", "ms", "--columns", "ms", *columns])
        for name, source, own, plain in [
            ("`--quantile 0.95`", path, ["ms", "--quantile", 0.95], ["ms > 200"]),
            ("The same on a store", store, ["ms", "--quantile", 0.95], ["ms > 200"]),
            ("A store's measure between cuts", store, ["ms > 200.123"], ["ms > 200"]),
            ("Yes or no, `--per`", path, ["left", "--per", "months"], ["ms", "--per", "months"]),
            ("Three scores", path, ["label", *scores], ["label", "--prediction", "top"]),
        ]:
            if is_chosen(name):
                first, second = (mine(source, "--target", *one, *columns) for one in (own, plain))
                ratio = f"{first.cpu_seconds / second.cpu_seconds:.2f}"
                row(name, f"{rows:,}", first, f"`{' '.join(plain)}`", second, ratio)


if __name__ == "__main__":
    run_sections(__doc__, seconds, noise)
