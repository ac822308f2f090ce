"""A stored tree gives back the rows that it was grown from."""

import numpy as np
import pyarrow as pa
import pytest

import oocsd
from oocsd.tree.header import Group, filled_slots, joined, packed
from oocsd.tree.leaves import Leaves, in_tree_order
from oocsd.tree.levels import nodes_by_column
from oocsd.tree.planes import as_bitmap, as_booleans, decode_planes, planes_of
from oocsd.tree.segment import Segment


def random_rows(rng, rows):
    tops = rng.choice([1, 2, 5, 300, 60_000], rng.integers(2, 40))
    patterns = rng.integers(0, np.minimum(tops, [9, *tops[1:]])[:, None], (len(tops), 60)).astype(np.uint16)
    codes = patterns[:, rng.integers(0, 60, rows)]
    codes[-1] = rng.integers(0, tops[-1], rows)  # rows that part only in a late round of the sort
    return Leaves(codes, np.ones((1, rows), np.int64))


def cells_of(header):
    is_filled = as_booleans(filled_slots(header))
    return np.array(
        [decode_planes(planes_of(header, one))[is_filled] for one in range(len(header["first_plane"]) - 1)]
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_segment_is_the_prefix_tree_of_its_rows(seed):
    rows = random_rows(np.random.default_rng(seed), 3000)
    loaded = Segment.of(in_tree_order(rows)).load()
    paths, counts = np.unique(rows.codes[rows.level_order].T, axis=0, return_counts=True)
    leaves = loaded.leaves()
    assert np.array_equal(leaves.codes[rows.level_order].T, paths)
    assert np.array_equal(leaves.stats[0], counts)
    levels = nodes_by_column(loaded.levels)
    for depth, column in enumerate(rows.level_order[1:] - 1, 2):
        prefixes, (codes, starts) = np.unique(paths[:, :depth], axis=0), levels[column]
        assert (starts is not None) == (4 * len(prefixes) <= len(paths))
        assert starts is None or np.array_equal(codes, prefixes[:, -1])


@pytest.mark.parametrize("share", [0.005, 0.1, 0.6, 1])
def test_packing_and_joining_keep_the_chosen_cells_in_order(share):
    rng = np.random.default_rng(0)
    tables = [rng.integers(0, top, (4, rows)).astype(np.uint16) for top, rows in ((7, 20_001), (300, 77))]
    tables = [np.vstack([0 * table[:1], table]) for table in tables]
    headers = [
        Segment.of(Leaves(table, np.ones((1, table.shape[1]), np.int64))).load().planes for table in tables
    ]
    whole, cells = joined(headers), np.hstack(tables)[1:]
    is_chosen = rng.random(cells.shape[1]) < share
    assert np.array_equal(cells_of(whole), cells)
    assert np.array_equal(
        cells_of(packed(whole, [Group(0, 0, 0, as_bitmap(is_chosen))])), cells[:, is_chosen]
    )


def test_a_long_table_of_few_patterns_is_one_small_segment(tmp_path, segment_leaves):
    segment_leaves(100)
    rows = np.arange(20_000)
    store = oocsd.build(
        pa.table({"a": rows % 3, "b": rows % 5, "y": rows % 2}), tmp_path / "store", target="y"
    )
    assert (store.rows, store.segments, store.leaves) == (20_000, 1, 30)
