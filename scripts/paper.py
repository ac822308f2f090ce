"""Repeats the experiments of Grosskreutz, Rüping and Wrobel: the top 100, by depth and estimate.

    python scripts/paper.py FOLDER

It draws into docs/images and prints Markdown. FOLDER keeps the generated tables.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from matplotlib.figure import Figure

import oocsd
from measure import DATA, heading, row
from oocsd.report.plots import draw_timings
from tables import table_in

IMAGES = Path(__file__).parent.parent / "docs" / "images"
MULTI_CLASS = ("none", "1", "2", "3", "4", "corners", "tight", "auto")
PAPER = {"2": (62, 93, 113), "3": (21, 69, 118), "4": (3, 63, 135), "corners": (1, 847, 3640)}
TIME_LIMIT = 3


@dataclass
class Experiment:
    name: str
    path: Path
    question: dict
    depths: tuple
    estimates: tuple = MULTI_CLASS
    is_in_paper: bool = True

    def run(self):
        """An estimate that times out is not tried any deeper."""
        runs, estimates = [], self.estimates
        for depth in self.depths:
            result = oocsd.compare(
                self.path,
                **self.question,
                k=100,
                keep="all",
                depth=depth,
                estimate=estimates,
                time_limit=TIME_LIMIT,
                repeat=3,
            )
            assert result.same_answer
            runs += [run for run in result.runs if run.cache != "cold"]
            estimates = [
                name for name in estimates if not any(run.timed_out for run in runs if run.estimate == name)
            ]
        figure = Figure(layout="constrained")
        draw_timings(figure, runs)
        figure.savefig(IMAGES / f"paper-{self.name}.png", dpi=80)
        return runs


def experiments(folder):
    soybean, gini = DATA / "soybean.parquet", {"target": "class", "quality": "gini"}
    yield Experiment("splice", DATA / "splice.parquet", {"target": "Class", "quality": "split"}, (2, 3, 4, 5))
    yield Experiment("soybean", soybean, gini, (2, 3, 4, 5, 6))
    yield Experiment("soybean-by-node", soybean, gini | {"counter": "fptree", "batch_size": 1}, (2, 3, 4))
    yield Experiment(
        "mushroom",
        DATA / "mushroom.parquet",
        {"target": "class"},
        (2, 3, 4, 5, 6),
        ("none", "classic", "tight", "auto"),
    )
    yield Experiment("census", table_in(folder, "census", 30_000), gini | {"target": "y"}, (2, 3, 4))
    question = gini | {"target": "y"}
    yield Experiment(
        "100-classes",
        table_in(folder, "classes", 20_000),
        question,
        (3, 4),
        ("1", "2", "4", "tight", "auto"),
        False,
    )


def report(settings):
    """`settings` maps (experiment, is in the paper, depth, storage) to each estimate's run."""
    heading("Estimate", "Paper: least", "mean", "most", "Here: least", "mean", "most", "Runs")
    for name in ("2", "3", "4", "corners", "tight", "auto"):
        pairs = [
            (runs[name], runs["1"]) for key, runs in settings.items() if key[1] and {name, "1"} <= set(runs)
        ]
        shares = [
            100 * run.search.seconds / base.search.seconds
            for run, base in pairs
            if not (run.timed_out or base.timed_out)
        ]
        theirs = [f"{share}%" for share in PAPER[name]] if name in PAPER else [""] * 3
        row(
            f"oe^{name}" if name.isdigit() else name,
            *theirs,
            *(f"{pick(shares):.0f}%" for pick in (min, mean, max)),
            len(shares),
        )
    heading("Soybean, depth 4, in memory", "Nodes", "Seconds in estimates", "Seconds")
    for name, run in settings["soybean", True, 4, "memory"].items():
        row(name, f"{run.search.nodes:,}", f"{run.search.estimate_seconds:.2g}", f"{run.search.seconds:.2g}")
    heading("Runs over 0.1 s", "Best fixed estimate", "Its seconds", "Tight's", "Auto's", "Auto / best")
    for (experiment, _, depth, storage), runs in settings.items():
        best = min((run for name, run in runs.items() if name != "auto"), key=lambda run: run.search.seconds)
        if "auto" in runs and runs["auto"].search.seconds > 0.1 and not best.timed_out:
            seconds = [run.search.seconds for run in (best, runs["tight"], runs["auto"])]
            row(
                f"{experiment}, depth {depth}, {storage}",
                best.estimate,
                *(f"{s:.2f}" for s in seconds),
                f"{seconds[2] / seconds[0]:.2f}",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    settings = defaultdict(dict)
    for experiment in experiments(parser.parse_args().folder):
        for run in experiment.run():
            settings[experiment.name, experiment.is_in_paper, run.depth, run.storage][run.estimate] = run
    report(settings)
