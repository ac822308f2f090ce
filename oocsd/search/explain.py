"""The search's costs and choices, as figures and in words."""

from dataclasses import asdict
from typing import Any

from oocsd.findings import SearchReport
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.text import byte_size, counted, duration, percent

_MOST_CHOICES_TOLD = 12


def report_search(
    search: BranchAndBound, seconds: float, stopped: str | None, bound: float | None
) -> SearchReport:
    meter = search.meter
    return SearchReport(
        exact=bound is None,
        stopped=stopped,
        unexplored_bound=bound,
        estimate=search.estimator.name,
        counter=search.counter.name,
        depth=search.depth,
        nodes=meter.nodes,
        expanded=meter.expanded,
        passes=meter.passes,
        bytes_read=meter.bytes_read,
        estimates=meter.estimates,
        seconds=seconds,
        count_seconds=meter.count_seconds,
        io_seconds=meter.io_seconds,
        estimate_seconds=meter.estimate_seconds,
        batch_size=search.batch_size,
        node_charge=meter.node_charge(search.batch_size),
        levels=[asdict(level) for level in search.levels],
        choices=search.estimator.history,
        explanation=_in_words(search),
    )


def _in_words(search: BranchAndBound) -> list[str]:
    meter, estimator = search.meter, search.estimator
    is_declared = meter.io_per_pass * meter.passes > meter.io_seconds * 1.001
    lines = [
        f"Counting: {counted(meter.nodes, 'description')} under {counted(meter.expanded, 'expanded node')} took "
        f"{duration(meter.count_seconds)}, with the {search.counter.name} counter because {search.counter.reason}.",
        f"Reading: {counted(meter.passes, 'pass', 'passes')} read {byte_size(meter.bytes_read)} from disk "
        f"in {duration(meter.io_seconds)}.",
        f"A node is charged {duration(meter.node_charge(search.batch_size))}: {duration(meter.counting_per_node)} of "
        f"counting, plus {duration(meter.io_per_pass)} of {'declared' if is_declared else 'measured'} I/O for a pass, "
        f"shared by {counted(search.batch_size, 'node')}.",
        f"Estimates: {meter.estimates:,} took {duration(meter.estimate_seconds)}.",
    ]
    for level in search.levels:
        line = f"Depth {level.depth}: {level.counted:,} counted"
        if level.depth < search.depth and level.counted:
            line += f", {percent(1 - level.kept / level.counted)} pruned at once, {level.expanded:,} expanded"
        lines.append(line + ".")
    choices = estimator.history
    lines += map(_choice_in_words, choices[:_MOST_CHOICES_TOLD])
    if len(choices) > _MOST_CHOICES_TOLD:
        lines.append(
            f"The choice changed {len(choices) - _MOST_CHOICES_TOLD:,} more times; the JSON has them all."
        )
    if not choices:
        lines.append(f"The estimate is {_name(estimator.name)}, because {estimator.reason}.")
    return lines


def _choice_in_words(choice: dict[str, Any]) -> str:
    trials = "; ".join(
        f"{_name(trial['estimate'])} takes {duration(trial['seconds'])} and prunes {percent(1 - trial['survivors'])}"
        for trial in choice["trials"]
    )
    budget = f" with at most {choice['step_budget']:,} steps" if choice["estimate"] == "tight" else ""
    return (
        f"At depth {choice['depth']}, {_name(choice['estimate'])}{budget} is the best buy, as a node that is not "
        f"pruned may cost {duration(choice['expansion_seconds'])}: {trials}."
    )


def _name(estimate: str) -> str:
    return f"oe^{estimate}" if estimate.isdigit() else estimate
