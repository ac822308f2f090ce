"""`oocsd bump` beside its peers, trained and tested on the same splits, and the paper's Figure 7.

pip install ema_workbench pystreed lightgbm
python scripts/bump_peers.py [peers small rare speed seeds]
"""

import logging
import sys
from functools import partial

import numpy as np
import pandas as pd

import oocsd
from measure import DATA, OOCSD, heading, measure, row

TASKS = {"Bank": ("bank_full", "y", "yes", 0.5), "Adult": ("adult", "income", ">50K", 0.75)}
SPLITS = 10
MOST_BOXES = 10


def by_oocsd(train, test, target, positive, pureness, max_boxes=6):
    found = oocsd.bump(train, target=target, positive=positive, pureness=pureness, max_boxes=max_boxes)
    [unseen], boxes = oocsd.apply(found, test).subgroups, found.curve[0].boxes
    return unseen.capture, unseen.rate, len(boxes), sum(len(box.conditions) for box in boxes)


def by_greedy_tree(train, test, target, positive, pureness):
    """scikit-learn's tree at oocsd's depth and leaf size, with leaves taken purest first."""
    from sklearn.tree import DecisionTreeClassifier

    x, unseen_x = as_numbers(train, test, target)
    y = (train[target] == positive).to_numpy()
    tree = DecisionTreeClassifier(max_depth=6, min_samples_leaf=0.005, random_state=0).fit(x, y)
    leaves = (
        pd.Series(y).groupby(tree.apply(x)).agg(["sum", "size", "mean"]).sort_values("mean", ascending=False)
    )
    taken = leaves.index[leaves["sum"].cumsum() >= pureness * leaves["size"].cumsum()]
    conditions = tree.tree_.compute_node_depths()[taken].sum() - len(taken)
    return *reach(np.isin(tree.apply(unseen_x), taken), test[target] == positive), len(taken), conditions


def by_optimal_tree(train, test, target, positive, pureness):
    """pystreed's most accurate tree of depth 3, with the least weight on negatives that keeps the pureness."""
    from pystreed import STreeDInstanceCostSensitiveClassifier

    x, unseen_x = as_tests(*as_numbers(train, test, target))
    y = (train[target] == positive).to_numpy().astype(int)
    low, high, best = 0.0, 1.0, None
    for _ in range(7):
        cost = (low + high) / 2
        tree = STreeDInstanceCostSensitiveClassifier(max_depth=3)
        tree.fit(x, np.where(y[:, None], [1 - cost, 0], [0, cost]))
        taken = tree.predict(x) == 1
        if not taken.any() or y[taken].mean() >= pureness:
            high, best = cost, tree
        else:
            low = cost
    depths = positive_depths(best.get_tree())
    return *reach(best.predict(unseen_x) == 1, test[target] == positive), len(depths), sum(depths)


def positive_depths(node, depth=0):
    if node.is_leaf_node():
        return [depth] * node.label
    return positive_depths(node.left_child, depth + 1) + positive_depths(node.right_child, depth + 1)


def by_boosted_trees(train, test, target, positive, pureness):
    """LightGBM's defaults, cut where the pureness is met on the test rows themselves. It gives no rules."""
    from lightgbm import LGBMClassifier

    x, unseen_x = (frame.to_numpy(float) for frame in as_numbers(train, test, target))
    scores = LGBMClassifier(verbose=-1).fit(x, train[target] == positive).predict_proba(unseen_x)[:, 1]
    ranked = (test[target] == positive).to_numpy()[np.argsort(-scores)]
    last = np.flatnonzero(ranked.cumsum() >= pureness * np.arange(1, len(ranked) + 1))[-1]
    return *reach(np.arange(len(ranked)) <= last, ranked), np.nan, np.nan


def by_prim(train, test, target, positive, pureness):
    """Box after box, each the widest on its peeling path that keeps the union pure enough."""
    from ema_workbench.analysis import prim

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
    return *reach(unseen_inside, test[target] == positive), boxes, np.nan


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


def as_numbers(train, test, target):
    columns = pd.get_dummies(pd.concat([train, test]).drop(columns=target))
    return columns[: len(train)], columns[len(train) :]


def as_tests(x, unseen_x):
    """Columns of 0 and 1: each label, and each number against its deciles."""
    cuts = [
        (name, cut) for name in x for cut in np.unique(np.quantile(x[name].astype(float), np.arange(10) / 10))
    ]
    cuts += [(name, x[name].quantile(top)) for name in x if x[name].nunique() > 2 for top in (0.95, 0.98)]
    cuts = [(name, cut) for name, cut in cuts if 0.005 < (x[name] > cut).mean() < 0.995]
    return (
        np.column_stack([frame[name] > cut for name, cut in cuts]).astype(np.int32) for frame in (x, unseen_x)
    )


def splits(file, count, rows=None):
    table = pd.read_parquet(DATA / f"{file}.parquet")
    for seed in range(count):
        shuffled = table.sample(frac=1, random_state=seed).reset_index(drop=True)
        yield shuffled[: rows or len(table) // 2], shuffled[rows or len(table) // 2 :]


def compare(label, method, name, count=SPLITS, rows=None):
    file, *task = TASKS[name]
    scores = np.array([method(*split, *task) for split in splits(file, count, rows)])
    capture, pureness = scores[:, :2].mean(axis=0)
    sizes = (
        f"{part.mean():.1f} (at most {part.max():.0f})" if part.max() > 0 else "" for part in scores[:, 2:].T
    )
    row(
        f"{name} at {task[-1]}", label, f"{capture:.3f}", f"{pureness:.3f} ± {scores[:, 1].std():.3f}", *sizes
    )


def peers():
    heading("Data", "Method", "Test capture", "Test pureness", "Boxes", "Conditions")
    for name in TASKS:
        for label, method in {
            "oocsd": by_oocsd,
            "oocsd, `--max-boxes 15`": partial(by_oocsd, max_boxes=15),
            "Greedy tree": by_greedy_tree,
            "Optimal tree": by_optimal_tree,
            "PRIM": by_prim,
            "Boosted trees": by_boosted_trees,
        }.items():
            compare(label, method, name)


def small():
    heading("Data", "Method", "Test capture", "Test pureness", "Boxes", "Conditions")
    for name in TASKS:
        compare("oocsd, on 2,000 rows", by_oocsd, name, count=40, rows=2000)


def rare():
    """About 4,000 positives in 2M rows. Each plan is judged by the true chances of 6M fresh rows."""
    import duckdb

    def drawn(seed, rows):
        random = np.random.default_rng(seed)
        a, b = random.normal(size=(2, rows))
        chance = 1 / (1 + np.exp(8 - 1.5 * a - 1.2 * b))
        table = {"a": a, "b": b, "y": random.random(rows) < chance}
        return pd.DataFrame(table | {f"n{n}": random.normal(size=rows) for n in range(3)}), chance

    levels, (table, chance) = [0.05, 0.1, 0.2], drawn(99, 6_000_000)
    fresh = duckdb.from_df(table.assign(chance=chance))
    curves = [oocsd.bump(drawn(seed, 2_000_000)[0], target="y", pureness=levels).curve for seed in range(8)]
    heading("Asked", "Fresh pureness", "Fresh capture", "Called usable")
    for level, points in zip(levels, zip(*curves)):
        sums = [fresh.filter(one.sql).aggregate("avg(chance), sum(chance)").fetchall()[0] for one in points]
        pureness, reached = np.nan_to_num(np.array(sums, float)).T
        row(
            level,
            f"{pureness.mean():.3f} ({pureness.min():.3f} to {pureness.max():.3f})",
            f"{reached.mean() / chance.sum():.3f}",
            f"{sum(one.usable for one in points)} of {len(points)}",
        )


def speed():
    heading("Default options", "Whole process")
    for name, (file, target, positive, pureness) in TASKS.items():
        arguments = ["bump", DATA / f"{file}.parquet", "--target", target, "--positive", positive]
        for label, more in {
            f"{name} at {pureness}": ["--pureness", pureness],
            f"{name}, the whole curve": [],
        }.items():
            row(label, measure([*OOCSD, *arguments, *more], 3))


def seeds():
    """As in the paper: 1,635 rows at a pureness of 50%, with ever more first trees and survivors."""
    from matplotlib.figure import Figure

    [(table, _)], sizes = splits("bank_full", 1, rows=1635), (4, 10, 30, 100, 300, 1000)
    heading("Seeds", "Mean of the restarts", "Best restart", "Ceiling")
    lines = []
    for size in sizes:
        hunt = {"target": "y", "pureness": 0.5, "initial_trees": size, "survivors": max(2, 2 * size // 3)}
        found = [oocsd.bump(table, **hunt, halvings=2, seed=seed).curve[0].ceiling for seed in range(5)]
        positives = (table["y"] == "yes").sum()
        lines.append(
            np.mean([[np.mean(one.maxima), max(one.maxima), one.capture * positives] for one in found], 0)
        )
        row(size, *(f"{figure:.0f}" for figure in lines[-1]))
    figure = Figure((6, 3.6), layout="constrained")
    panel = figure.subplots()
    panel.plot(sizes, lines, "o-", label=["mean of the restarts", "best restart", "ceiling"])
    panel.set(
        xscale="log",
        xlabel="seeds: trees in the first generation",
        ylabel="positives captured",
        ylim=(0, None),
    )
    panel.legend(reverse=True)
    figure.savefig("docs/images/bump-seeds.png", dpi=110)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in sys.argv[1:] or ["peers", "small", "rare", "speed", "seeds"]:
        globals()[part]()
