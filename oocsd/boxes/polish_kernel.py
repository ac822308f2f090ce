"""Local moves on a union of boxes: each condition gives way to the best one that could stand in its place."""

import numpy as np

from oocsd.boxes.polish_arrays import FREE, SET_LENGTHS, Draft, PolishScratch, Terms
from oocsd.boxes.sample import Rows
from oocsd.boxes.tallies_kernel import count_groups, profit_of, size_of, slack_of, sort_falling
from oocsd.kernels.compiling import helper, kernel, subroutine
from oocsd.kernels.vectors import lowest_bit
from oocsd.tree.schema import FIRST_VALUE, MISSING

_EVERY_BIT = ~np.uint64(0)
_SHORTFALL_PRICE = 1e9  # so that no capture makes up for missing the demand


@kernel
def mark(rows: Rows, draft: Draft, first: int, end: int) -> None:
    """Finds the rows of these boxes."""
    for box in range(first, end):
        for slot in range(draft.columns.shape[1]):
            _mark(rows, draft, box, slot)


@kernel
def weigh(rows: Rows, draft: Draft, scratch: PolishScratch) -> int:
    """Fills in `alone` and `barred`, and returns the tally of the union."""
    for box in range(len(draft.columns)):
        if draft.is_kept[box]:
            _cover_with_others(draft, scratch, box)
            draft.alone[box] = _gather(rows, draft, scratch, box, FREE)[1]
            for slot in range(draft.columns.shape[1]):
                if draft.columns[box, slot] != FREE:
                    draft.barred[box, slot] = _gather(rows, draft, scratch, box, slot)[1] - draft.alone[box]
    return _cover_and_tally(rows, draft, scratch, FREE)


@kernel
def sweep(
    rows: Rows, terms: Terms, draft: Draft, scratch: PolishScratch, rivals: np.ndarray, room: int, first: int
) -> int:
    """A turn for each condition of the boxes from `first` on, and for up to `room` new ones. Returns the moves made."""
    moves = 0
    for box in range(first, len(draft.columns)):
        if not draft.is_kept[box]:
            continue
        others, may_add = _cover_and_tally(rows, draft, scratch, box), len(rivals) > 0
        for slot in range(draft.columns.shape[1] - 1, -1, -1):
            was_free = draft.columns[box, slot] == FREE
            if was_free and not (may_add and room > 0):
                continue
            may_add = may_add and not was_free
            if _improve(rows, terms, draft, scratch, box, slot, others, rivals):
                _mark(rows, draft, box, slot)
                moves += 1
                room += int(draft.columns[box, slot] == FREE) - int(was_free)
    return moves


@helper
def _improve(
    rows: Rows,
    terms: Terms,
    draft: Draft,
    scratch: PolishScratch,
    box: int,
    slot: int,
    others: int,
    rivals: np.ndarray,
) -> bool:
    alone, own = _gather(rows, draft, scratch, box, FREE)[1], draft.columns[box, slot]
    count, unbarred = _gather(rows, draft, scratch, box, slot)
    to_beat = best = _worth(rows, terms, others, alone, draft.lengths[box, slot]) + 1e-6
    best_column, best_length = FREE, 0.0
    if own != FREE:
        best = max(best, _worth(rows, terms, others, unbarred, 0.0))
    for place in range(-1, len(rivals)):
        column = own if place < 0 else rivals[place]
        if column == FREE or (place >= 0 and column == own):
            continue
        count_groups(rows, column, scratch.members[:count], scratch.histogram)
        worth, length = _best_condition(rows, terms, scratch, column, others, best)
        if worth > best:
            best, best_column, best_length = worth, column, length
    if best <= to_beat:
        return False
    draft.columns[box, slot], draft.lengths[box, slot] = best_column, best_length
    for group in range(len(scratch.best)):
        draft.allows[box, slot, group] = scratch.best[group]
    return True


@helper
def _best_condition(
    rows: Rows, terms: Terms, scratch: PolishScratch, column: int, others: int, best: float
) -> tuple[float, float]:
    """Its worth and length. If it beats `best`, the groups that it allows are left in `scratch.best`."""
    is_ordered, histogram, best_length = rows.is_ordered[column], scratch.histogram, 0.0
    for line in range(1 if not is_ordered else 4 if histogram[MISSING] else 2):
        order = scratch.order[: _line_up(rows, terms, scratch, column, line)]
        taken, cut = 0, 0
        for place in range(len(order)):
            taken += histogram[order[place]]
            listed = 1 if is_ordered else min(place + 1, len(order) - place - 1)
            if not is_ordered or histogram[order[place]]:
                length = SET_LENGTHS[listed]
                worth = _worth(rows, terms, others, taken, length)
                if worth > best:
                    best, best_length, cut = worth, length, place + 1
        if cut:
            for group in range(len(scratch.best)):
                scratch.best[group] = 0
            for place in range(cut):
                scratch.best[order[place]] = 1
    return best, best_length


@helper
def _line_up(rows: Rows, terms: Terms, scratch: PolishScratch, column: int, line: int) -> int:
    """Puts groups in the order in which a box would take them, and returns their number.

    Labels go by what they gain. Bins go up or down, and in lines 2 and 3 they follow the missing cells.
    """
    width, count = rows.widths[column], 0
    if rows.is_ordered[column]:
        if line >= 2:
            scratch.order[0], count = MISSING, 1
        for step in range(width - FIRST_VALUE):
            scratch.order[count + step] = width - 1 - step if line & 1 else FIRST_VALUE + step
        return count + width - FIRST_VALUE
    for group in range(width):
        if rows.occurs[column, group]:
            tally = scratch.histogram[group]
            slack = slack_of(rows, terms.demand, tally) - slack_of(rows, terms.demand, 0)
            scratch.order[count], scratch.keys[group] = (
                group,
                profit_of(rows, terms.demand, tally) + terms.price * slack,
            )
            count += 1
    sort_falling(scratch.order[:count], scratch.keys)
    return count


@helper
def _worth(rows: Rows, terms: Terms, others: int, alone: int, length: float) -> float:
    if size_of(rows, alone) < terms.min_size:
        return -np.inf
    slack = slack_of(rows, terms.demand, others + alone)
    if terms.reach:
        penalty = terms.price * terms.reach * np.exp(min(50.0, -slack / terms.reach))
    else:
        penalty = _SHORTFALL_PRICE * max(0.0, -slack)
    return profit_of(rows, terms.demand, others + alone) - penalty - terms.condition_cost * length


@subroutine
def _mark(rows: Rows, draft: Draft, box: int, slot: int) -> None:
    column, passes, allows = draft.columns[box, slot], draft.passes[box, slot], draft.allows[box, slot]
    for word in range(len(passes)):
        bits = _EVERY_BIT
        if column != FREE:
            bits, groups = np.uint64(0), rows.groups[column, 64 * word : 64 * word + 64]
            for bit in range(len(groups)):
                bits |= np.uint64(allows[groups[bit]]) << np.uint64(bit)
        passes[word] = bits
    _intersect(rows, draft, box, FREE, draft.holds[box])


@subroutine
def _intersect(rows: Rows, draft: Draft, box: int, left_out: int, met: np.ndarray) -> None:
    for word in range(len(met)):
        met[word] = _EVERY_BIT
    met[-1] >>= np.uint64(64 * len(met) - len(rows.tallies))
    for slot in range(draft.columns.shape[1]):
        if slot != left_out and draft.columns[box, slot] != FREE:
            passes = draft.passes[box, slot]
            for word in range(len(met)):
                met[word] &= passes[word]


@subroutine
def _cover_with_others(draft: Draft, scratch: PolishScratch, box: int) -> None:
    covered = scratch.covered
    for word in range(len(covered)):
        covered[word] = 0
    for other in range(len(draft.columns)):
        if other != box and draft.is_kept[other]:
            holds = draft.holds[other]
            for word in range(len(covered)):
                covered[word] |= holds[word]


@helper
def _cover_and_tally(rows: Rows, draft: Draft, scratch: PolishScratch, box: int) -> int:
    _cover_with_others(draft, scratch, box)
    return _list_rows(rows, scratch.covered, scratch.members)[1]


@subroutine
def _gather(rows: Rows, draft: Draft, scratch: PolishScratch, box: int, left_out: int) -> tuple[int, int]:
    """Lists the rows that are not covered, and meet the box's conditions but for one. Returns their count and tally."""
    chosen, covered = scratch.chosen, scratch.covered
    _intersect(rows, draft, box, left_out, chosen)
    for word in range(len(chosen)):
        chosen[word] &= ~covered[word]
    return _list_rows(rows, chosen, scratch.members)


@subroutine
def _list_rows(rows: Rows, bitmap: np.ndarray, members: np.ndarray) -> tuple[int, int]:
    count = tally = 0
    for word in range(len(bitmap)):
        bits = bitmap[word]
        while bits:
            row = np.uint64(64 * word + lowest_bit(bits))
            members[np.uint64(count)], bits = row, bits & (bits - np.uint64(1))
            count, tally = count + 1, tally + rows.tallies[row]
    return count, tally
