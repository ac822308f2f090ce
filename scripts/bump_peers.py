"""`oocsd bump` beside the greedy tree and PRIM, trained and tested on the same halves.

pip install ema_workbench
python scripts/bump_peers.py
"""

import logging

import numpy as np
import pandas as pd
from ema_workbench.analysis import prim

import oocsd
from measure import DATA, OOCSD, heading, measure, row

TASKS = {"Bank": ("bank_full", "y", "yes", 0.5), "Adult": ("adult", "income", ">50K", 0.75)}
MOST_BOXES = 10


def by_oocsd(train, test, target, positive, pureness):
    found = oocsd.bump(train, target=target, positive=positive, pureness=pureness, halvings=2)
    [unseen] = oocsd.apply(found, test).subgroups
    return unseen.capture, unseen.rate, len(found.curve[0].boxes)


def by_greedy_tree(train, test, target, positive, pureness):
    """scikit-learn's tree at oocsd's depth and leaf size, with leaves taken purest first."""
    from sklearn.tree import DecisionTreeClassifier

    columns = pd.get_dummies(pd.concat([train, test]).drop(columns=target))
    x, unseen_x, y = columns[: len(train)], columns[len(train) :], (train[target] == positive).to_numpy()
    tree = DecisionTreeClassifier(max_depth=6, min_samples_leaf=0.005, random_state=0).fit(x, y)
    leaves = (
        pd.Series(y).groupby(tree.apply(x)).agg(["sum", "size", "mean"]).sort_values("mean", ascending=False)
    )
    taken = leaves.index[leaves["sum"].cumsum() >= pureness * leaves["size"].cumsum()]
    return *reach(np.isin(tree.apply(unseen_x), taken), test[target] == positive), len(taken)


def by_prim(train, test, target, positive, pureness):
    """Box after box, each the widest on its peeling path that keeps the union pure enough."""
    x, unseen_x = (as_categories(frame.drop(columns=target)) for frame in (train, test))
    y = (train[target] == positive).to_numpy()
    inside, unseen_inside, boxes = np.zeros(len(x), bool), np.zeros(len(test), bool), 0
    while boxes < MOST_BOXES:
        path = prim.Prim(x[~inside].reset_index(drop=True), y[~inside], 0, mass_min=0.005).find_box().box_lims
        pure = [limits for limits in path if y[inside | within(x, limits)].mean() >= pureness]
        if not pure:
            break
        widest = max(pure, key=lambda limits: y[inside | within(x, limits)].sum())
        inside, unseen_inside, boxes = (
            inside | within(x, widest),
            unseen_inside | within(unseen_x, widest),
            boxes + 1,
        )
    return *reach(unseen_inside, test[target] == positive), boxes


def as_categories(frame):
    text = frame.select_dtypes(exclude="number").columns
    return frame.fillna(dict.fromkeys(text, "missing")).astype(dict.fromkeys(text, object))


def within(frame, limits):
    tests = [
        frame[name].isin(low) if isinstance(low, set) else frame[name].between(low, high)
        for name, (low, high) in limits.items()
    ]
    return np.all(tests, axis=0)


def reach(inside, is_positive):
    return is_positive[inside].sum() / is_positive.sum(), is_positive[inside].mean()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    heading("Data", "Method", "Test capture", "Test pureness", "Boxes or leaves")
    for name, (file, target, positive, pureness) in TASKS.items():
        table = pd.read_parquet(DATA / f"{file}.parquet")
        shuffles = [table.sample(frac=1, random_state=seed).reset_index(drop=True) for seed in range(3)]
        halves = [(rows[: len(rows) // 2], rows[len(rows) // 2 :]) for rows in shuffles]
        for label, method in {"oocsd": by_oocsd, "Greedy tree": by_greedy_tree, "PRIM": by_prim}.items():
            capture, rate, boxes = np.mean(
                [method(*half, target, positive, pureness) for half in halves], axis=0
            )
            row(f"{name} at {pureness}", label, f"{capture:.3f}", f"{rate:.3f}", f"{boxes:.0f}")
    heading("Default options", "Whole process", "Test capture", "Test pureness")
    for name, (file, target, positive, pureness) in TASKS.items():
        command = [
            *OOCSD,
            "bump",
            DATA / f"{file}.parquet",
            "--target",
            target,
            "--positive",
            positive,
            "--format",
            "json",
        ]
        run = measure([*command, "--pureness", pureness])
        unseen = run.output["curve"][0]["holdout"]
        row(f"{name} at {pureness}", run, f"{unseen['capture']:.3f}", f"{unseen['pureness']:.3f}")
        row(f"{name}, the whole curve", measure(command), "", "")
