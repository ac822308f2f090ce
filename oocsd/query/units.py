"""Whether rows are independent, and the hold-out that suits them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from oocsd.counting.cells import keys_of, leaf_cells
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.errors import DataError, UsageError
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.query.groupings import LEAST_UNITS, find_groupings, grouping_by
from oocsd.results.findings import Dispersion
from oocsd.stats.dispersion import estimate_dispersion
from oocsd.targets.target import Objective
from oocsd.text import counted
from oocsd.tree.forest import Forest, SegmentKeeper
from oocsd.tree.sampling import split_forest
from oocsd.tree.schema import EACH_ROW, FIRST_VALUE, Grouping, Item
from oocsd.tree.selection import Not, items_in

_MOST_ROWS = 4000  # they give a dispersion to within 3%
_MOST_COLUMNS = 60
_BANDS = 8  # of a number with many values
_OFF = "--no-unit turns that off."


def with_groupings(data: Data, query: Query, objective: Objective, counter: Counter | None = None) -> Data:
    """With the unit that is named, or else those that the target shows. `counter` is the objective's."""
    schema, counter = data.forest.schema, counter or data.counter
    if query.no_unit:
        return data
    if schema.unit:
        data = with_known_groupings(data, query)
        [unit] = data.forest.schema.groupings
        [cells] = histograms(counter, objective.measure, [((), unit.place)])
        count = int(cells.any(axis=0).sum())
        few = (
            f"{schema.unit!r} has only about {counted(count, 'value')}, so its tests have few cases to go on."
        )
        return replace(data, notes=(*data.notes, few)) if count < LEAST_UNITS else data
    rows, usual, notes = _rows_of_trials(data) if schema.target.option == "out_of" else ([], 1.0, [])
    found = find_groupings(counter, objective, usual)
    notes += [
        f"The target moves with {one.key!r} by more than chance, so tests go by blocks of time. {_OFF}"
        if one.is_time
        else f"Rows with the same {one.key!r} tend to have the same outcome, so the tests of other columns count each "
        f"{one.key!r} as one case. {_OFF}"
        for one in found
    ]
    return _grouped(replace(data, notes=(*data.notes, *notes)), found + rows)


def with_known_groupings(data: Data, query: Query) -> Data:
    """Those that are named, or that a saved result has."""
    schema, groupings = data.forest.schema, []
    for key in filter(None, [schema.unit, query.time_unit]):
        if not (one := grouping_by(schema, key)):
            raise UsageError(
                f"the store cannot tell all values of {key!r} apart; rebuild it with that --unit"
            )
        groupings.append(one)
    if query.dispersion and (rows := grouping_by(schema, EACH_ROW)):
        groupings.append(replace(rows, dispersion=Dispersion(*query.dispersion)))
    return _grouped(data, groupings)


def held_out_and_rest(data: Data, query: Query) -> tuple[Counter | None, Data]:
    """A unit stays whole, and so can be in no finding. Periods do not, as their tests need them side by side."""
    forest, schema, runtime, share = data.forest, data.forest.schema, data.runtime, query.holdout
    if share is None:
        return None, data
    wholes = (
        one for one in schema.groupings if not one.dispersion or one.dispersion.correlation or data.sides
    )
    if unit := next((one for one in wholes if not one.is_time or one.key == schema.unit), None):
        parts = _split_by(unit, data.counter, share, query.seed)
        data = data.without([unit.key]) if data.columns[1:] else data
    else:
        parts = split_forest(
            forest, share, query.seed, SegmentKeeper(runtime.scratch, runtime.room_for_trees // 2)
        )
    if not all(part.totals.rows for part in parts):
        what = f"the values of {unit.key!r}" if unit and unit.key else counted(forest.totals.rows, "row")
        raise DataError(f"{what} are too few to split with --holdout {share}")
    return Counter(parts[0], runtime), replace(data, forest=parts[1])


def _split_by(unit: Grouping, counter: Counter, share: float, seed: int) -> tuple[Forest, Forest]:
    column = counter.forest.schema.columns[unit.place]
    spans = list(pairwise(column.cell_edges[[0, *unit.starts, -1]].tolist()))
    chosen = np.random.default_rng(seed).permutation(len(spans))[: round(share * len(spans))]
    drawn = Item.of_ranges(unit.place, sorted(spans[one] for one in chosen), column.fine_bits)
    return counter.narrowed(drawn).forest, counter.narrowed(Not(drawn)).forest


def _grouped(data: Data, groupings: Iterable[Grouping]) -> Data:
    return replace(
        data, forest=replace(data.forest, schema=replace(data.forest.schema, groupings=tuple(groupings)))
    )


def _rows_of_trials(data: Data) -> tuple[list[Grouping], float, list[str]]:
    """Their grouping if they are enough to tell, by how much it raises the variance of a rate, and notes."""
    schema = data.forest.schema
    if not (rows := grouping_by(schema, EACH_ROW)):
        return (
            [],
            1.0,
            [
                "This store cannot tell its rows apart, so its tests take every trial as independent. Rebuild it."
            ],
        )
    sides = [one.column for one in items_in(data.sides.after)] if data.sides else []
    places = list(dict.fromkeys([*sides, *data.columns]))[:_MOST_COLUMNS]
    cells, successes, trials = _source_rows(data.forest, places, rows.place)
    columns = [_bands(own, schema.columns[place].cuts is not None) for place, own in zip(places, cells)]
    if not (found := estimate_dispersion(successes, trials, columns)) or not (found[0] or data.sides):
        return [], 1.0, []
    usual = 1 + found[0] * (trials @ trials / trials.sum() - 1)
    note = (
        f"The rows' own rates vary by more than their columns and chance explain, so about {usual:,.1f} trials "
        f"count as one in tests and intervals. {_OFF}"
    )
    return [replace(rows, dispersion=Dispersion(*found))], usual, [note] * bool(found[0])


def _source_rows(forest: Forest, places: list[int], hashes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells, successes and trials of a sample. A row's hash brings its successes and failures together again."""
    most_hash = forest.schema.columns[hashes].codes * _MOST_ROWS * 2 / max(1, forest.leaves) + FIRST_VALUE
    parts = []
    for cells, classes, stats in leaf_cells(forest, [*places, hashes]):
        kept = np.flatnonzero(cells[-1] <= most_hash)
        parts.append((cells[:, kept], classes[kept], stats[0, kept]))
        if sum(len(one[1]) for one in parts) > 8 * _MOST_ROWS:
            break
    cells, classes, counts = (np.concatenate(one, axis=-1) for one in zip(*parts))
    _, firsts, rows = np.unique(keys_of(cells), return_index=True, return_inverse=True)
    return cells[:-1, firsts], np.bincount(rows, counts * classes), np.bincount(rows, counts)


def _bands(cells: np.ndarray, is_scale: bool) -> np.ndarray:
    _, codes, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    if not is_scale or len(sizes) <= min(len(cells) // _BANDS, 3 * _BANDS):
        return codes
    return np.unique((np.cumsum(sizes) - sizes) * _BANDS // len(cells), return_inverse=True)[1][codes]
