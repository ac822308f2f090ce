"""Which findings of `diff` are listed, and in what order. Each line must be true as it is read, and matter."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from oocsd.columns.conditions import Condition
from oocsd.counting.codebook import Codebooks
from oocsd.counting.histograms import histograms
from oocsd.query.groupings import periods_of
from oocsd.results.findings import Move
from oocsd.search.leads import LEAST_OF_CHANGE, LEAST_OF_FIRST, Lead
from oocsd.verification.moves import Comparison
from oocsd.verification.row_moves import RowComparison


class _Standards:
    """What a finding must explain: a share of the change, or of its noise if that is larger."""

    def __init__(self, comparison: Comparison) -> None:
        whole, self._is_total = comparison.usual, comparison.is_total
        size = max(abs(whole.change or 0), np.ptp(whole.interval or 0) / 2)
        # In an experiment a shift of mix is a warning, and effects may cancel.
        size *= not comparison.sides.is_experiment
        # A small cell may be the cause.
        is_exempt = self._is_total and not isinstance(comparison, RowComparison)
        self._of_mix, self._of_rate = LEAST_OF_FIRST * size, 0 if is_exempt else LEAST_OF_CHANGE * size
        self._rows = whole.before.rows + whole.after.rows

    def are_met(self, one: Lead, move: Move) -> bool:
        rows = move.before.rows + move.after.rows
        if one.kind == "mix":
            return abs(move.mix_part) > self._of_mix
        if move.change is None or move.expected is None:
            return rows > 0
        surprise = move.expected - move.change if one.is_down else move.change - move.expected
        return surprise * (1 if self._is_total else rows / self._rows) > self._of_rate


def listed(leads: Sequence[Lead], shifted: Collection[str], comparison: Comparison) -> list[Lead]:
    """Dropping one gives its rows to later ones, so their figures are then looked at again."""
    k, holds = comparison.query.k, _Standards(comparison).are_met
    alone = {  # the kind of a total is known only from its figures
        one: move
        for one, (move, kind) in zip(leads, comparison.moves(leads, are_whole=True)[0])
        if kind == "mix" or not any(own.feature in shifted for own in one.conditions)
    }
    kept = [
        one for one, move in alone.items() if holds(one, move) and not _is_calendar(one, move, comparison)
    ]
    mixes, largest = list[Lead](), max((abs(alone[one].contribution) for one in kept), default=0)
    for mix in (one for one in kept if one.kind == "mix"):
        matters = comparison.sides.is_experiment or abs(alone[mix].mix_part) >= LEAST_OF_FIRST * largest
        mixes += [mix] * (matters and len(mixes) < max(1, k // 2) and _is_news(mix, mixes))
    rates = [one for one in kept if one.kind != "mix"][: k - len(mixes)]
    ordered = _in_order(mixes + rates, alone, comparison)
    while True:
        moves = [move for move, _ in comparison.moves(ordered)[0]]
        failing = (one for one, move in zip(ordered, moves) if not holds(one, move))
        if not (dropped := next(failing, None)):
            return [_trimmed(one, ordered[:place], comparison) for place, one in enumerate(ordered)]
        ordered.remove(dropped)


def _is_news(mix: Lead, earlier: Sequence[Lead]) -> bool:
    """A part of a listed shift, or the same at another threshold, tells the same story."""

    def subject(one: Lead) -> set:
        return {own.column if own.op in ("<=", ">") else own for own in one.conditions}

    is_large = not earlier or mix.weight >= LEAST_OF_FIRST * earlier[0].weight
    return is_large and not any(subject(one) <= subject(mix) for one in earlier)


def _in_order(leads: Sequence[Lead], alone: dict[Lead, Move], comparison: Comparison) -> list[Lead]:
    """Those that went the way of the change first, and the weightiest, as far as that leaves each its rows."""
    pairs = [(one, one) for one in leads] + list(combinations(leads, 2))
    rows = comparison.rows_in([comparison.box(*pair) for pair in pairs])
    shared = dict(zip(pairs, rows)) | dict(zip((pair[::-1] for pair in pairs), rows))
    is_experiment, has_fallen = comparison.sides.is_experiment, (comparison.usual.change or 0) < 0

    def precedes(first: Lead, second: Lead) -> bool:
        """A change of rate was found without the rows of earlier ones. A mix may hold most rows of another finding."""
        sizes = shared[first, first], shared[second, second]
        if (
            is_experiment and first.kind != second.kind
        ):  # or an effect would be of rows that the treatment chose
            return second.kind == "mix"
        if "mix" in (first.kind, second.kind):
            return sizes[0] <= sizes[1] and 2 * shared[first, second] > sizes[0]
        return leads.index(first) < leads.index(second) and 10 * shared[first, second] > min(sizes)

    def rank(one: Lead) -> tuple[bool, float]:
        is_down = alone[one].mix_part < 0 if one.kind == "mix" else one.is_down
        goes_along = is_down == has_fallen == (alone[one].contribution < 0)
        return not (goes_along or is_experiment), -(
            abs(alone[one].mix_part) if one.kind == "mix" else one.weight
        )

    waiting, ordered = sorted(leads, key=rank), list[Lead]()
    while waiting:
        ready = (
            one for one in waiting if not any(precedes(other, one) for other in waiting if other is not one)
        )
        ordered.append(next(ready, waiting[0]))  # two with the same rows each wait for the other
        waiting.remove(ordered[-1])
    return ordered


def _trimmed(one: Lead, earlier: Sequence[Lead], comparison: Comparison) -> Lead:
    """Without the values of a set whose rows all count under earlier findings."""

    def with_values(own: Condition, values: Sequence) -> Lead:
        fewer = (
            replace(own, op="in", value=tuple(values))
            if values[1:]
            else replace(own, op="=", value=values[0])
        )
        return replace(one, conditions=tuple(fewer if other is own else other for other in one.conditions))

    for own in (own for own in one.conditions if own.op == "in" and earlier):
        boxes = [comparison.box(with_values(own, [value])) for value in own.values]
        had, has = (comparison.rows_in(boxes, comparison.left_after(part)) for part in ((), earlier))
        if (had.astype(bool) != has.astype(bool)).any():
            one = with_values(own, [value for value, rows in zip(own.values, has) if rows])
    return one


def _is_calendar(one: Lead, move: Move, comparison: Comparison) -> bool:
    """Whether its share changed mostly because one side has more of its weekdays or months."""
    schema, lanes, whole = comparison.counter.forest.schema, comparison.metric.lanes, comparison.usual
    parts = {
        own: part
        for own in one.conditions
        if (part := getattr(schema.types.get(own.column), "time_part", None))
    }
    dates = {part.column for part in parts.values()}
    places = [place for place, column in enumerate(schema.columns) if dates & {column.name, column.unit_of}]
    if one.kind == "rate" or not places:
        return False
    days = periods_of(schema, places[-1])
    sweeps = [(box, days.place) for box in (Codebooks(schema.columns).box(parts), ())]
    own_days, all_days = (
        np.count_nonzero(np.add.reduceat(lanes.rows(cells), days.starts, axis=1), axis=1)
        for cells in histograms(comparison.counter, lanes.measure, sweeps)
    )
    before, after = (
        (own.value or 0) / (all.value or math.inf) if comparison.is_total else own.rows / all.rows
        for own, all in ((move.before, whole.before), (move.after, whole.after))
    )
    seen, due = (
        np.diff(_log_odds(shares))[0]
        for shares in (np.array([before, after]), own_days / np.maximum(all_days, 1))
    )
    return bool(abs(seen - due) < abs(seen) / 2)


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(1e-9, 1 - 1e-9)
    return np.log(shares / (1 - shares))
