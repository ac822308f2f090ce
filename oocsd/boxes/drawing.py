"""Drawing the sample: each class apart, and the negatives most densely where the positives are."""

from collections.abc import Iterator, Sequence

import numpy as np

from oocsd.boxes.sample import MOST_GROUPS, NEGATIVE, CodeGroups, HuntSample, Rows, class_shares, groupings_of
from oocsd.boxes.trees import greedy_tree
from oocsd.options.groups import Hunt
from oocsd.runtime.progress import progress
from oocsd.tree.forest import Forest
from oocsd.tree.leaves import Leaves
from oocsd.tree.sampling import draw, in_one_order
from oocsd.tree.schema import MISSING

_MOST_CELLS = 12_000_000  # each thread copies them for its halving
_HEAVY_NEGATIVE = 10  # where each stands for fewer positives than this, a second pass is not worth its time
_MOST_TALLIED = 2**30  # negatives, so that a tally does not overflow
_PILOT_DEPTH = 6


def take_sample(
    forest: Forest, places: Sequence[int], bins: int | None, label: str, positives: int, hunt: Hunt
) -> HuntSample:
    """All rows if they are few."""
    columns, positive = forest.schema.columns, forest.schema.target.classes.index(label)
    most_rows, negatives = min(hunt.sample, _MOST_CELLS // len(columns)), forest.totals.rows - positives
    positive_share, negative_share = class_shares(positives, negatives, most_rows)
    parts, has_missing = [], np.zeros(len(columns), bool)
    for leaves, random in _segments(forest, hunt.seed):
        has_missing |= leaves.codes[1 : 1 + len(columns)].min(axis=1) == MISSING
        parts.append(
            draw(leaves, np.where(leaves.codes[0] == positive, positive_share, negative_share), random)
        )
    groupings = [
        one for place in places for one in groupings_of(place, columns[place], bins, has_missing[place])
    ]
    groupings.sort(key=lambda grouping: grouping.column.name)
    drawing = _Drawing(forest, groupings, positive, positive_share)
    rows = drawing.rows(parts, np.ones(sum(map(len, parts)), np.int64), negative_share)
    if rows.negative_weight > _HEAVY_NEGATIVE:
        rows = drawing.focused(rows, min(positive_share, _MOST_TALLIED / negatives), hunt.seed)
    return HuntSample(rows, groupings, int(np.sum(rows.draws)), label, positives, positive_share)


def _segments(forest: Forest, seed: int) -> Iterator[tuple[Leaves, np.random.Generator]]:
    with progress("Sampling", len(forest.segments)) as advance:
        for number, segment in enumerate(forest.segments):
            if len(leaves := in_one_order(segment.load().leaves(with_fine=True))):
                yield leaves, np.random.default_rng([seed, number])
            advance(1)


class _Drawing:
    def __init__(
        self, forest: Forest, groupings: list[CodeGroups], positive: int, positive_share: float
    ) -> None:
        self._forest, self._groupings = forest, groupings
        self._positive, self._positive_share = positive, positive_share

    def rows(self, parts: list[Leaves], weights: np.ndarray, negative_share: float) -> Rows:
        """Each negative was drawn with the chance `negative_share / weight`."""
        groupings = self._groupings
        is_positive = np.concatenate([part.codes[0] for part in parts]) == self._positive
        sizes = np.concatenate([part.stats[0] for part in parts])
        return Rows(
            np.hstack([self._groups(part, range(len(groupings))) for part in parts]),
            sizes * np.where(is_positive, 1, NEGATIVE * weights),
            weights,
            np.array([len(one.occurs) for one in groupings]),
            np.array([one.is_ordered for one in groupings]),
            np.array([np.pad(one.occurs, (0, MOST_GROUPS - len(one.occurs))) for one in groupings]),
            float(self._positive_share / negative_share),
        )

    def focused(self, even: Rows, top_share: float, seed: int) -> Rows:
        """As many rows, drawn anew. An even draw leaves a rare class's boxes so few negatives that chance shapes them.

        So half of the negatives are spread evenly, and half over a pilot tree's leaves, by their positives.
        """
        pilot = greedy_tree(even, _PILOT_DEPTH, even.negative_weight)
        odds = pilot.counts[0] / (pilot.counts[1] + even.negative_weight)
        even_share = self._positive_share / even.negative_weight
        shares = even_share * (1 + odds * even.totals[1] / even.totals[0]) / 2
        leaf_weights = np.maximum(1, np.round(top_share / shares)).astype(np.int64)
        used, parts, weights = np.unique(pilot.genes), [], []
        for leaves, random in _segments(self._forest, seed):
            part = draw(
                leaves, np.where(leaves.codes[0] == self._positive, self._positive_share, top_share), random
            )
            own = leaf_weights[pilot.leaves_of(self._groups(part, used), used)]
            part = draw(part, np.where(part.codes[0] == self._positive, 1, 1 / own), random)
            parts.append(part)
            weights.append(leaf_weights[pilot.leaves_of(self._groups(part, used), used)])
        return self.rows(parts, np.concatenate(weights), top_share)

    def _groups(self, leaves: Leaves, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """`[column, row]`, for the groupings of these numbers."""
        columns, groupings = self._forest.schema.columns, (self._groupings[number] for number in numbers)
        return np.array(
            [
                one.group_of_code[leaves.fine_codes(one.place, columns[one.place].fine_bits)]
                for one in groupings
            ]
        )
