"""The search's costs and choices, as figures and in words."""

import sys
import time
from dataclasses import asdict, dataclass
from typing import Any

from oocsd.results.findings import SearchReport
from oocsd.search.problem import Effort, Problem
from oocsd.search.rounds import Record
from oocsd.search.scouting import MISS_CHANCE
from oocsd.text import byte_size, counted, duration, listing, percent

_MOST_CHOICES_TOLD = 12


@dataclass(frozen=True)
class Doubts:
    """What keeps an answer from being proved. Each number is the most that could have been missed."""

    dropped_values: dict[str, float]  # by column
    unexplored: float | None  # after a stop
    was_interrupted: bool
    capped_at: float | None = None
    is_beam: bool = False  # it was searched by one
    is_narrowed: bool = False  # that passed over some descriptions
    is_by_units: bool = False  # only finalists were ranked by the evidence that stands
    sample_rows: int = 0
    has_bounded_sample: bool = False
    is_unsure: bool = False  # as in `Record`
    sample_bound: float | None = None

    @property
    def method(self) -> str:
        if self.has_bounded_sample and not self.is_unsure:
            return "branch and bound on a sample"
        if self.sample_rows:
            return "beam search on a sample"
        return "beam search" if self.is_narrowed else "full search" if self.is_beam else "branch and bound"


def report_rounds(
    problem: Problem, record: Record, was_interrupted: bool, started: float
) -> tuple[SearchReport, list[str]]:
    doubts = Doubts(
        record.dropped_values,
        record.unexplored_bound,
        was_interrupted,
        is_beam=record.is_beam,
        is_narrowed=record.is_narrowed,
        is_by_units=problem.counter.forest.schema.unit is not None,
        sample_rows=record.sample_rows,
        has_bounded_sample=record.has_bounded_sample,
        is_unsure=record.is_unsure,
        sample_bound=record.sample_bound,
    )
    return report_search(
        problem, record.effort or Effort([], 1, problem.query.estimate, False, []), doubts, started
    )


def report_search(
    problem: Problem, effort: Effort, doubts: Doubts, started: float
) -> tuple[SearchReport, list[str]]:
    """With notes. It covers the time and the passes up to now."""
    notes = []
    if problem.query.io_cost and not effort.had_choice:
        notes.append(
            "--io-cost changes nothing here: it steers --estimate auto, which has a choice only for split and "
            "gini among more than two classes."
        )
    if doubts.dropped_values:
        notes.append(
            f"Only the most frequent values of {listing(doubts.dropped_values)} were searched, and a rarer one "
            "might have made the list. --max-values raises the limit."
        )
    return _report(problem, effort, doubts, time.perf_counter() - started), notes


def _report(problem: Problem, effort: Effort, doubts: Doubts, seconds: float) -> SearchReport:
    meter, timed_out = problem.counter.meter, None if doubts.unexplored is None else "time limit"
    shortfalls = {
        "stopped early": doubts.unexplored,
        "capped": doubts.capped_at,
        "over the most frequent values": max(doubts.dropped_values.values(), default=None),
    }
    bounds = {name: min(bound, sys.float_info.max) for name, bound in shortfalls.items() if bound is not None}
    is_outgrown = any(problem.counter.forest.schema.columns[place].is_outgrown for place in problem.places)
    reasons = [*bounds, *(["on cuts that appended values have outgrown"] if is_outgrown else [])]
    reasons += ["with finalists ranked by unit"] if doubts.is_by_units else []
    is_bounded = doubts.has_bounded_sample and not doubts.is_unsure
    unexplored = [*bounds.values(), *filter(None, [doubts.sample_bound] * is_bounded)]
    return SearchReport(
        exact=not reasons and not doubts.is_narrowed and not doubts.sample_rows,
        method=", ".join([doubts.method, *reasons]),
        stopped="interrupt" if doubts.was_interrupted else timed_out,
        unexplored_bound=max(unexplored, default=None),
        sample_rows=doubts.sample_rows or None,
        miss_chance=MISS_CHANCE if is_bounded and not reasons else None,
        estimate=effort.estimate,
        counter=problem.counter.choice.name,
        depth=problem.query.depth,
        nodes=meter.nodes,
        expanded=meter.expanded,
        passes=meter.passes,
        bytes_read=meter.bytes_read,
        estimates=meter.estimates,
        seconds=seconds,
        count_seconds=meter.count_seconds,
        io_seconds=meter.io_seconds,
        estimate_seconds=meter.estimate_seconds,
        batch_size=effort.batch_size,
        node_charge=meter.node_charge(effort.batch_size),
        levels=[asdict(level) for level in effort.levels],
        choices=effort.choices,
        explanation=_in_words(problem, effort),
    )


def _in_words(problem: Problem, effort: Effort) -> list[str]:
    meter = problem.counter.meter
    is_declared = meter.io_per_pass * meter.passes > meter.io_seconds * 1.001
    lines = [
        f"Counting: {counted(meter.nodes, 'description')} under {counted(meter.expanded, 'expanded node')} took "
        f"{duration(meter.count_seconds)}, with the {problem.counter.choice.name} counter "
        f"because {_reason_for_counter(problem)}.",
        f"Reading: {counted(meter.passes, 'pass', 'passes')} read {byte_size(meter.bytes_read)} from disk "
        f"in {duration(meter.io_seconds)}.",
        f"A node is charged {duration(meter.node_charge(effort.batch_size))}: {duration(meter.counting_per_node)} of "
        f"counting, plus {duration(meter.io_per_pass)} of {'declared' if is_declared else 'measured'} I/O for a pass, "
        f"shared by {counted(effort.batch_size, 'node')}.",
        f"Estimates: {meter.estimates:,} took {duration(meter.estimate_seconds)}.",
    ]
    for level in effort.levels:
        line = f"Depth {level.depth}: {level.counted:,} counted"
        if level.depth < problem.query.depth and level.counted:
            line += f", {percent(1 - level.kept / level.counted)} pruned at once, {level.expanded:,} expanded"
        lines.append(line + ".")
    choices = effort.choices
    lines += map(_choice_in_words, choices[:_MOST_CHOICES_TOLD])
    if len(choices) > _MOST_CHOICES_TOLD:
        lines.append(
            f"The choice changed {len(choices) - _MOST_CHOICES_TOLD:,} more times; the JSON has them all."
        )
    if not choices:
        is_asked = problem.query.estimate != "auto"
        reason = "it was asked for" if is_asked else "no choice arose: the tight bound costs no more here"
        lines.append(f"The estimate is {_name(effort.estimate)}, because {reason}.")
    return lines


def _reason_for_counter(problem: Problem) -> str:
    if problem.query.counter != "auto":
        return "it was asked for"
    if problem.counter.choice.race_seconds is None:
        is_brief = problem.counter.meter.count_seconds <= problem.counter.choice.next_race
        return (
            "counting was too brief to repay a trial of the other"
            if is_brief
            else "memory was too short for a trial of the other"
        )
    return f"it won a race of both on part of a batch, in {duration(problem.counter.choice.race_seconds)}"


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
