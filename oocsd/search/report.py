"""The search's costs and choices, as figures and in words."""

import sys
import time
from dataclasses import asdict

from oocsd.counting.clusters import kind_of
from oocsd.results.findings import SearchReport
from oocsd.search.estimator import EstimateChoice
from oocsd.search.problem import Problem
from oocsd.text import byte_size, counted, duration, listing, percent

_MOST_CHOICES_TOLD = 12  # about half a screen


def report_search(problem: Problem) -> tuple[SearchReport, list[str]]:
    """With notes. It covers the time and the passes up to now."""
    query, log, meter, schema = (
        problem.query,
        problem.log,
        problem.counter.meter,
        problem.counter.forest.schema,
    )
    shortfalls = {
        "stopped early": log.unexplored_bound,
        "capped": log.capped_bound,
        "over the most frequent values": max(log.dropped_bounds.values(), default=None),
    }
    bounds = {name: min(bound, sys.float_info.max) for name, bound in shortfalls.items() if bound is not None}
    reasons = list(bounds)
    if any(schema.columns[place].is_outgrown for place in problem.places):
        reasons.append("on cuts that appended values have outgrown")
    if any(kind_of(one, problem.objective) for one in schema.groupings) and query.keep == "drivers":
        reasons.append("with finalists ranked by unit")
    method = "beam search" if log.is_narrowed else "full search" if log.has_beam else "branch and bound"
    timed_out = None if log.unexplored_bound is None else "time limit"
    counter, estimate = "bitmap" if query.counter == "auto" else query.counter, log.estimate or query.estimate
    report = SearchReport(
        exact=not reasons and not log.is_narrowed and not log.sample_rows,
        method=", ".join(["beam search on a sample" if log.sample_rows else method, *reasons]),
        stopped="interrupt" if log.was_interrupted else timed_out,
        unexplored_bound=max(bounds.values(), default=None),
        sample_rows=log.sample_rows or None,
        estimate=estimate,
        counter=counter,
        depth=query.depth,
        nodes=meter.nodes,
        expanded=meter.expanded,
        passes=meter.passes,
        bytes_read=meter.bytes_read,
        estimates=meter.estimates,
        seconds=time.perf_counter() - log.started,
        count_seconds=meter.count_seconds,
        io_seconds=meter.io_seconds,
        estimate_seconds=meter.estimate_seconds,
        batch_size=log.batch_size,
        node_charge=meter.node_charge(log.batch_size),
        levels=[{"depth": depth} | asdict(meter.by_length[depth]) for depth in range(1, query.depth + 1)],
        choices=[asdict(choice) for choice in log.choices],
        explanation=_in_words(problem, counter, estimate),
    )
    return report, _notes(problem)


def _notes(problem: Problem) -> list[str]:
    log, notes = problem.log, []
    if problem.query.io_cost and not log.had_choice:
        notes.append(
            "--io-cost changes nothing here: it steers --estimate auto, which has a choice only for split and "
            "gini among more than two classes."
        )
    if log.dropped_bounds:
        notes.append(
            f"Only the most frequent values of {listing(log.dropped_bounds)} were searched, and a rarer one "
            "might have made the list. --max-values raises the limit."
        )
    return notes + log.notes


def _in_words(problem: Problem, counter: str, estimate: str) -> list[str]:
    meter, batch_size, choices = problem.counter.meter, problem.log.batch_size, problem.log.choices
    is_declared = meter.io_per_pass * meter.passes > meter.io_seconds * 1.001
    lines = [
        f"Counting: {counted(meter.nodes, 'description')} under {counted(meter.expanded, 'expanded node')} took "
        f"{duration(meter.count_seconds)}, with the {counter} counter.",
        f"Reading: {counted(meter.passes, 'pass', 'passes')} read {byte_size(meter.bytes_read)} from disk "
        f"in {duration(meter.io_seconds)}.",
        f"A node is charged {duration(meter.node_charge(batch_size))}: {duration(meter.counting_per_node)} of "
        f"counting, plus {duration(meter.io_per_pass)} of {'declared' if is_declared else 'measured'} I/O for a pass, "
        f"shared by {counted(batch_size, 'node')}.",
        f"Estimates: {meter.estimates:,} took {duration(meter.estimate_seconds)}.",
    ]
    for depth in range(1, problem.query.depth + 1):
        level = meter.by_length[depth]
        line = f"Depth {depth}: {level.counted:,} counted"
        if depth < problem.query.depth and level.counted:
            line += f", {percent(1 - level.kept / level.counted)} pruned at once, {level.expanded:,} expanded"
        lines.append(line + ".")
    lines += map(_choice_in_words, choices[:_MOST_CHOICES_TOLD])
    if len(choices) > _MOST_CHOICES_TOLD:
        lines.append(
            f"The choice changed {len(choices) - _MOST_CHOICES_TOLD:,} more times; the JSON has them all."
        )
    if not choices:
        is_asked = problem.query.estimate != "auto"
        reason = "it was asked for" if is_asked else "no choice arose: the tight bound costs no more here"
        lines.append(f"The estimate is {_name(estimate)}, because {reason}.")
    return lines


def _choice_in_words(choice: EstimateChoice) -> str:
    trials = "; ".join(
        f"{_name(trial.estimate)} takes {duration(trial.seconds)} and prunes {percent(1 - trial.survivors)}"
        for trial in choice.trials
    )
    budget = f" with at most {choice.step_budget:,} steps" if choice.estimate == "tight" else ""
    return (
        f"At depth {choice.depth}, {_name(choice.estimate)}{budget} is the best buy, as a node that is not "
        f"pruned may cost {duration(choice.expansion_seconds)}: {trials}."
    )


def _name(estimate: str) -> str:
    return f"oe^{estimate}" if estimate.isdigit() else estimate
