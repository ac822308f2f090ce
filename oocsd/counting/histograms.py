"""A column's lanes by value or fine bin, within a subgroup. One of these answers every threshold on the column."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.items import Batch, padded, tabulate
from oocsd.targets.lanes import Measure
from oocsd.tree.schema import MISSING, Column, Item

_CELLS_PER_PASS = 1 << 15  # each is an item, for whose bitmap the counter keeps room

Sweep = tuple[tuple[Item, ...], int]  # a subgroup, and the place of a column


def cell_edges(column: Column) -> np.ndarray:
    """Labels have a cell for each code. An ordered column has one for missing, and then one for each fine bin.

    If it has words, their cells come in between, as for labels.
    """
    return np.array(
        column.finest_edges if column.cuts is None or column.has_words else [MISSING, *column.fine_edges]
    )


def fine_bins(column: Column, cells: np.ndarray) -> np.ndarray:
    """The last of an ordered column's cells."""
    return cells[..., -len(column.all_cuts) - 1 :]


def histograms(counter: Counter, measure: Measure, sweeps: Iterable[Sweep]) -> Iterator[np.ndarray]:
    """`[lane, cell]` for each sweep in turn. Those of one subgroup should come together."""
    columns, most = counter.forest.schema.columns, min(_CELLS_PER_PASS, counter.capacity(measure.lanes))
    waiting, cells = list[Sweep](), 0
    for box, place in sweeps:
        size = columns[place].codes + len(columns[place].all_cuts)
        if waiting and cells + size > most:
            yield from _count(counter, measure, waiting)
            waiting, cells = [], 0
        waiting.append((box, place))
        cells += size
    if waiting:
        yield from _count(counter, measure, waiting)


def _count(counter: Counter, measure: Measure, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
    columns = counter.forest.schema.columns
    edges = {place: cell_edges(columns[place]) for _, place in sweeps}
    nodes = [(box, [place for _, place in own]) for box, own in groupby(sweeps, lambda sweep: sweep[0])]
    numbers = {
        item: number for number, item in enumerate(dict.fromkeys(item for box, _ in nodes for item in box))
    }
    # An item without codes is enough to have a column's fine codes read.
    table = tabulate([*numbers, *(Item(place, (), columns[place].fine_bits) for place in edges)], columns)
    sizes = [len(own) - 1 for own in edges.values()]
    starts = dict(zip(edges, len(table.column) + np.cumsum([0, *sizes])))
    table = table._replace(
        column=np.append(table.column, np.repeat(list(edges), sizes)),
        first_range=np.append(table.first_range, table.first_range[-1] + 1 + np.arange(sum(sizes))),
        ranges=np.vstack([table.ranges, *(np.column_stack([own[:-1], own[1:]]) for own in edges.values())]),
    )
    cells = [starts[place] + np.arange(len(edges[place]) - 1) for _, place in sweeps]
    ends = np.cumsum([0, *map(len, cells)])
    paths = padded([[numbers[item] for item in box] or [-1] for box, _ in nodes])
    offsets = ends[np.cumsum([0, *(len(places) for _, places in nodes)])]
    counts = counter.count(table, Batch(paths, offsets, np.concatenate(cells).astype(np.int32)), measure)
    return np.split(counts, ends[1:-1], axis=1)
