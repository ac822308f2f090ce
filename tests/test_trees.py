import numpy as np
import pyarrow as pa
import pytest

import oocsd
from oocsd.tree.leaves import Leaves, in_tree_order
from oocsd.tree.segment import make_segment


@pytest.mark.parametrize("seed", range(20))
def test_a_segment_is_the_prefix_tree_of_its_rows(seed):
    rng = np.random.default_rng(seed)
    tops = rng.choice([1, 2, 5, 300, 60_000], rng.integers(2, 40))
    patterns = rng.integers(0, tops[:, None], (len(tops), 60)).astype(np.uint16)
    codes = patterns[:, rng.integers(0, 60, 500)]
    codes[-1] = rng.integers(0, tops[-1], 500)  # rows that part only in a late round of the sort
    rows = Leaves(codes, np.ones((1, 500), np.int64))
    segment = make_segment(in_tree_order(rows))
    paths, counts = np.unique(codes[rows.level_order].T, axis=0, return_counts=True)
    leaves = segment.load_leaves()
    assert np.array_equal(leaves.codes[rows.level_order].T, paths)
    assert np.array_equal(leaves.stats[0], counts)
    assert segment.nodes == sum(
        len(np.unique(paths[:, :length], axis=0)) for length in range(1, len(tops) + 1)
    )


def test_a_long_table_of_few_patterns_is_one_small_segment(tmp_path, segment_leaves):
    segment_leaves(100)
    rows = np.arange(20_000)
    store = oocsd.build(
        pa.table({"a": rows % 3, "b": rows % 5, "y": rows % 2}), tmp_path / "store", target="y"
    )
    assert (store.rows, store.segments, store.leaves, store.nodes) == (20_000, 1, 30, 2 + 6 + 30)
