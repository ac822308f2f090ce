"""Plots as image files. They need matplotlib, the extra `plot`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oocsd.errors import needing
from oocsd.report.charts import Chart
from oocsd.report.pages.plans import PlansPage
from oocsd.results.findings import Population
from oocsd.results.plans import Curve
from oocsd.results.stores import Run, Timings
from oocsd.runtime.files import Inputs, check_output


def check_plot(path: Path, inputs: Inputs) -> None:
    check_output(path, (".png", ".svg"), inputs)
    with needing("plot", "--plot"):
        import matplotlib  # noqa: F401


def draw(result: Population, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    if isinstance(result, Curve):
        charts = PlansPage(result).charts()
        figure.set_size_inches(5.5 * len(charts), 4.4)
        for panel, chart in zip(figure.subplots(1, len(charts), squeeze=False)[0], charts):
            _draw_chart(panel, chart)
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
    estimates = list(dict.fromkeys(run.estimate for run in runs))
    for panel, place, figure_name in zip(panels, [places[0], *places], ["nodes", *["seconds"] * len(places)]):
        here = sorted((run for run in runs if (run.storage, run.cache) == place), key=lambda run: run.depth)
        for counter, estimate in sorted({(run.counter, run.estimate) for run in here}):
            own = [run for run in here if (run.counter, run.estimate) == (counter, estimate)]
            xs, ys = [run.depth for run in own], [getattr(run.search, figure_name) for run in own]
            label = (f"oe^{estimate}" if estimate.isdigit() else estimate) + f", {counter}" * several_counters
            line = ".--" if several_counters and counter == "fptree" else ".-"
            panel.plot(xs, ys, line, color=f"C{estimates.index(estimate)}", label=label)
            panel.plot(xs, ys, "kx", markersize=8, markevery=[run.timed_out for run in own], zorder=3)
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
        line = "o" * series.marked + {"solid": "-", "dashed": "--", "none": ""}[series.line]
        panel.plot(xs, ys, line, markersize=13, color=series.colour, label=series.name)
        for point in series.points:
            panel.text(point.x, point.y, point.tag, color="white", size=8, ha="center", va="center_baseline")
    panel.set(title=chart.title, ylabel=chart.y.label)
    panel.set_xlabel(chart.x.label, parse_math=False)  # it has the user's word for rows
    panel.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    panel.set_xticks(*zip(*chart.x.ticks))
    panel.set_yticks(*zip(*chart.y.ticks))
    panel.grid(alpha=0.3)
    panel.legend(frameon=False, markerscale=0.6)
