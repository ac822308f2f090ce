"""The few rows that are each as large as the noise of all the others, and so would drown every test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from oocsd.columns.conditions import describe
from oocsd.counting.cells import leaf_cells
from oocsd.counting.codebook import Codebook
from oocsd.query.data import Data
from oocsd.targets.target import Target
from oocsd.tree.forest import Forest
from oocsd.tree.schema import FIRST_VALUE
from oocsd.tree.selection import Not

_MOST = 5  # more are a long tail, which the tests allow for
_LEAST_OTHERS = 50  # rows that differ from the level; among fewer, the largest is often so large by chance
_MOST_LABELS = 3


@dataclass(frozen=True)
class IsUsual:
    """A test of leaves, by how far each of their rows lies from the level."""

    target: Target
    level: float
    limit: float = np.inf
    is_reversed: bool = False

    def distances(self, stats: np.ndarray) -> np.ndarray:
        y, d = self.target.fractions(stats, None)
        return np.abs(y - self.level * d)

    def __call__(self, stats: np.ndarray) -> np.ndarray:
        return ((self.distances(stats) < self.limit) | (stats[0] > 1)) != self.is_reversed


def find_huge_rows(forest: Forest, level: float) -> IsUsual | None:
    """None if there are none. Each one's square exceeds the sum of the squares of all the rows that are not huge."""
    if forest.schema.target.classes:
        return None
    test, largest, squares, others = IsUsual(forest.schema.target, level), np.zeros(_MOST), 0.0, 0
    for stats in forest.scan():
        distances, is_single = test.distances(stats), stats[0] == 1
        pool = np.partition(np.append(largest, distances[is_single]), -_MOST)
        squares += pool[:-_MOST] @ pool[:-_MOST] + stats[0, ~is_single] @ distances[~is_single] ** 2
        largest, others = pool[-_MOST:], others + int(stats[0] @ (distances > 0))
    for distance in np.sort(largest) if others >= _LEAST_OTHERS else ():
        if distance**2 > squares > 0:
            return replace(test, limit=float(distance))
        squares += distance**2
    return None


def describe_huge_rows(data: Data, is_usual: IsUsual) -> Iterator[tuple[str, bool, float, float]]:
    """Each one's most telling labels, whether it is on the later side, and its numerator and denominator."""
    assert data.sides
    columns = data.forest.schema.columns
    labelled = (
        place
        for place in data.columns
        if columns[place].cuts is None and not (columns[place].cycle or columns[place].tag_of)
    )
    books = [Codebook(place, columns[place]) for place in labelled]
    books = sorted(books, key=lambda book: (-book.column.codes, book.column.name))[:_MOST_LABELS]
    for is_after, side in ((False, Not(data.sides.after)), (True, data.sides.after)):
        forest = data.forest.only(side, (replace(is_usual, is_reversed=True),))
        for cells, _, stats in leaf_cells(forest, [book.place for book in books]):
            for codes, y, d in zip(
                cells.T.tolist(), *np.broadcast_arrays(*is_usual.target.fractions(stats, None))
            ):
                named = ((book, code) for book, code in zip(books, codes) if code >= FIRST_VALUE)
                conditions = [book.condition("=", book.column.value(code)) for book, code in named]
                yield describe(conditions) if conditions else "", is_after, float(y), float(d)
