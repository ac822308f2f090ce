"""Histograms, samples and rough counts, against sums over the leaves themselves."""

import numpy as np
import pyarrow as pa
import pytest

import oocsd
from oocsd.counting.cells import leaf_cells
from oocsd.counting.histograms import histograms
from oocsd.counting.rough import Rough
from oocsd.targets.lanes import ByClass
from oocsd.tree.schema import FIRST_VALUE, Item
from oocsd.tree.selection import All, Not
from oocsd.workflows import mine

ROWS = 40_000
TARGETS = {"rate": {"target": "hit"}, "mean": {"target": "amount"}, "ratio": {"target": "amount", "per": "d"}}


class Done(Exception):
    pass


def table():
    rng = np.random.default_rng(0)
    x, hit = rng.normal(size=(2, ROWS)), rng.random(ROWS) < 0.01
    return pa.table(
        {
            "few": rng.choice(list("abc"), ROWS),
            "many": rng.choice([f"v{n}" for n in range(90)], ROWS),
            "x": pa.array(x[0], mask=rng.random(ROWS) < 0.1),
            "z": x[1],
            "d": rng.integers(1, 9, ROWS),
            "hit": hit,
            "amount": x[1] + rng.normal(size=ROWS) + 100 * hit,
        }
    )


@pytest.fixture(params=TARGETS)
def check(request, monkeypatch, segment_leaves):
    """Runs a function of the problem, in place of the search."""

    def run(function):
        def instead(problem, *rest):
            function(
                problem,
                {column.name: place for place, column in enumerate(problem.counter.forest.schema.columns)},
            )
            raise Done

        segment_leaves(15_000)
        monkeypatch.setattr(mine, "_drivers", instead)
        with pytest.raises(Done):
            oocsd.mine(table(), **TARGETS[request.param], threads=2)

    return run


def lanes_and_cells(forest, measure):
    cells, classes, stats = (
        np.concatenate(part, axis=-1) for part in zip(*leaf_cells(forest, range(len(forest.schema.columns))))
    )
    if isinstance(measure, ByClass):
        return stats[0] * (measure.lane_of_class[classes] == np.arange(2)[:, None]), cells
    return np.array(measure.of_leaves(stats), np.int64), cells


def test_histograms_and_counts_of_masked_and_packed_parts_equal_sums_over_leaves(check):
    def compare(problem, places):
        columns, measure = problem.counter.forest.schema.columns, problem.objective.measure
        lanes, cells = lanes_and_cells(problem.counter.forest, measure)
        x, edges = places["x"], columns[places["x"]].fine_edges
        items = (
            Item.of(places["few"], [FIRST_VALUE]),
            Item.of(places["many"], range(FIRST_VALUE, 12)),
            Item.of_ranges(x, [(edges[37], edges[-38])], columns[x].fine_bits),
        )
        few, many = cells[places["few"]] == FIRST_VALUE, cells[places["many"]] < 12
        middle = (cells[x] > 37) & (cells[x] <= len(edges) - 38)
        most = problem.counter.narrowed(Not(items[1]))
        parts = [
            (most, ~many),
            (most.narrowed(Not(All((items[0], items[2])))), ~many & ~(few & middle)),
            (problem.counter.narrowed(items[1]), many),
        ]
        boxes = {(): True, items[2:]: middle, items[::2]: few & middle}
        for part, is_left in parts * 2:  # the second time from memory
            sweeps = [(box, place) for box in boxes for place in places.values()]
            for (box, place), found in zip(sweeps, histograms(part, measure, sweeps)):
                expected, inside = np.zeros(found.shape[::-1], np.int64), is_left & boxes[box]
                np.add.at(expected, cells[place, inside], lanes.T[inside])
                assert np.array_equal(found, expected.T)
            expected = [lanes[:, is_left & inside].sum(axis=1) for inside in boxes.values()]
            assert np.array_equal(part.count_boxes(list(boxes), measure).T, expected)
            assert part.forest.totals.rows == is_left.sum()

    check(compare)


def test_a_sample_keeps_the_rows_that_hold_the_variance_and_stands_for_all(check):
    def compare(problem, places):
        objective, box = problem.objective, [Item.of(places["few"], [FIRST_VALUE])]
        chances, exact = objective.chances(1 / 16), problem.counter.count_boxes([box], objective.measure)
        levels, sizes = [], []
        for seed in range(20):
            sample = problem.counter.on(problem.counter.forest).sampled(1 / 16, chances, [seed])
            counts = sample.count_boxes([box], objective.measure)
            levels.append(objective.plain_levels(counts, None))
            sizes.append(objective.sizes(counts))
            assert ROWS / 32 < sample.forest.leaves < ROWS / 8
        assert np.mean(sizes) == pytest.approx(objective.sizes(exact)[0], rel=0.03)
        # An even sample would have 8 of the box's 133 hits, and so miss the level by a third.
        assert np.mean(np.abs(np.array(levels) / objective.plain_levels(exact, None) - 1)) < 0.12
        assert 1 <= sample.forest.objective(problem.query).inflation(chances) < 4

    check(compare)


@pytest.mark.parametrize("check", ["mean", "ratio"], indirect=True)
def test_rough_counts_have_exact_sizes_and_nearly_the_evidence(check):
    def compare(problem, places):
        ordinary = problem.counter.narrowed(Item.of(places["hit"], [FIRST_VALUE]))
        for counter in (problem.counter, ordinary):
            objective = counter.forest.objective(problem.query)
            rough = Rough.of(counter, objective.measure, with_fine=False)
            boxes = [[Item.of(places["z"], range(code, 99))] for code in (5, 7, 9)]
            exact = counter.count_boxes(boxes, objective.measure)
            found = rough.lanes(rough.counter.count_boxes(boxes, rough.measure))
            assert np.array_equal(found[0], exact[0])
        assert objective.evidence.score(found) == pytest.approx(objective.evidence.score(exact), rel=0.25)

    check(compare)
