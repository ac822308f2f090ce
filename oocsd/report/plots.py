"""Plots as image files. They need matplotlib, the extra `plot`."""

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from oocsd.errors import UsageError
from oocsd.report.charts import Chart, curve_chart, gumbel_chart, showcase
from oocsd.results.findings import Curve, Population, Run, Timings
from oocsd.runtime.files import Inputs, check_output


def check_plot(path: Path, inputs: Inputs) -> None:
    check_output(path, (".png", ".svg"), inputs)
    if find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib; install oocsd with its extra [plot]")


def draw(result: Population, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    if isinstance(result, Curve):
        figure.set_size_inches(11, 4.4)
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        _draw_chart(left, curve_chart(result))
        _draw_chart(right, gumbel_chart(showcase(result)))
    else:
        assert isinstance(result, Timings)
        draw_timings(figure, result.runs)
    figure.savefig(path, dpi=110)


def draw_timings(figure: Any, runs: Sequence[Run]) -> None:
    """Nodes, and then seconds for each kind of storage, against depth. A cross marks a run that timed out."""
    places = list(dict.fromkeys((run.storage, run.cache) for run in runs))
    figure.set_size_inches(3.3 * (len(places) + 1) + 1.2, 3.6)
    panels = figure.subplots(1, len(places) + 1)
    several_counters = len({run.counter for run in runs}) > 1
    colours = {
        estimate: f"C{place}" for place, estimate in enumerate(dict.fromkeys(run.estimate for run in runs))
    }
    for panel, place, figure_name in zip(panels, [places[0], *places], ["nodes", *["seconds"] * len(places)]):
        here = sorted(
            (run for run in runs if (run.storage, run.cache) == place),
            key=lambda run: (run.counter, run.estimate, run.depth),
        )
        for (counter, estimate), group in groupby(here, lambda run: (run.counter, run.estimate)):
            points = [(run.depth, getattr(run.search, figure_name), run.timed_out) for run in group]
            label = (f"oe^{estimate}" if estimate.isdigit() else estimate) + (
                f", {counter}" if several_counters else ""
            )
            style = {
                "color": colours[estimate],
                "linestyle": "--" if several_counters and counter == "fptree" else "-",
            }
            panel.plot([x for x, *_ in points], [y for _, y, _ in points], marker=".", label=label, **style)
            panel.scatter(
                [x for x, _, out in points if out],
                [y for _, y, out in points if out],
                marker="x",
                s=70,
                color="black",
                zorder=3,
            )
        where = f"{place[1]} store" if place[1] else "in memory"
        panel.set(
            title="Nodes" if figure_name == "nodes" else f"Seconds, {where}", xlabel="depth", yscale="log"
        )
        panel.set_xticks(sorted({run.depth for run in runs}))
        panel.grid(alpha=0.3)
    for panel in panels[2:]:
        panel.sharey(panels[1])
    panels[1].autoscale(axis="y")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)


def _draw_chart(panel: Any, chart: Chart) -> None:
    for series in chart.series:
        xs, ys = [point.x for point in series.points], [point.y for point in series.points]
        line = {"solid": "-", "dashed": "--", "none": ""}[series.line]
        panel.plot(
            xs,
            ys,
            linestyle=line,
            marker="o" if series.marked else "",
            markersize=4,
            color=series.colour,
            label=series.name,
        )
        for point in series.points:
            if point.span:
                panel.vlines(point.x, *point.span, color=series.colour)
    panel.set(title=chart.title, xlabel=chart.x.label, ylabel=chart.y.label)
    panel.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    panel.set_xticks(*zip(*chart.x.ticks))
    panel.set_yticks(*zip(*chart.y.ticks))
    panel.grid(alpha=0.3)
    panel.legend(frameon=False)
