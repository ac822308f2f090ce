"""A store that is appended to and removed from still finds what its source would."""

import numpy as np
import pyarrow as pa
import pytest

import oocsd
from helpers import assert_sql_selects_sizes, write


def labelled(labels, risky=None):
    cells = list(labels) * 12
    return {"shop": cells, "y": [int(one == risky or n % 7 == 0) for n, one in enumerate(cells)]}


@pytest.mark.parametrize("first_labels", [1000, 1200])
def test_removed_labels_give_up_their_codes(first_labels, tmp_path):
    old = write(tmp_path / "old.parquet", labelled(f"shop {n}" for n in range(first_labels)))
    store = oocsd.remove(oocsd.build(old, tmp_path / "store", target="y"), old)
    new = write(tmp_path / "new.parquet", labelled((f"new {n}" for n in range(5)), "new 3"))
    result = oocsd.mine(oocsd.append(store, new))
    assert (result.subgroups[0].description, result.subgroups[0].size, result.search.exact) == (
        "shop = new 3",
        12,
        True,
    )


def test_a_label_whose_stored_rows_have_no_code_gets_none(tmp_path):
    days = [["a", "b"], ["c"], ["c", "d"]]
    paths = [write(tmp_path / f"{n}.parquet", labelled(labels, labels[-1])) for n, labels in enumerate(days)]
    store = oocsd.build(paths[0], tmp_path / "store", target="y", max_values=2)
    assert "lumped together" in " ".join(oocsd.append(store, paths[1]).notes)
    found = oocsd.mine(oocsd.append(oocsd.remove(store, paths[0]), paths[2]), keep="all", positive=1)
    assert ((found.subgroups[0].description, found.subgroups[0].size), found.search.exact) == (
        ("shop = d", 12),
        False,
    )
    assert "shop = c" not in str(found)


def amounts(seed, low, high, share=0.09, rows=20_000, type=np.float64):
    """So many lie between `low` and `high`, and the others from 0 to 100."""
    rng = np.random.default_rng(seed)
    is_far = rng.random(rows) < share
    amount = np.where(is_far, rng.uniform(low, high, rows), rng.uniform(0, 100, rows)).round(2).astype(type)
    return {"amount": amount, "y": rng.random(rows) < 0.05 + 0.6 * (np.abs(amount) > 500)}


@pytest.mark.parametrize("type", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize(
    ("low", "high", "description"), [(100, 600, "amount > 500"), (-600, 0, "amount <= -500")]
)
def test_appended_numbers_get_cuts_of_their_own(low, high, description, type, tmp_path):
    store = oocsd.build(
        write(tmp_path / "t/0.parquet", amounts(0, 0, 100, type=type)), tmp_path / "store", target="y"
    )
    result = oocsd.mine(
        oocsd.append(store, write(tmp_path / "t/1.parquet", amounts(1, low, high, type=type)))
    )
    assert ([one.description for one in result.subgroups], result.search.exact) == ([description], True)
    assert_sql_selects_sizes(tmp_path / "t/*.parquet", result.subgroups)


def test_numbers_that_crowd_between_two_cuts_make_the_answer_inexact(tmp_path):
    first = amounts(0, 0, 100)
    first["amount"][0] = 1e6
    store = oocsd.append(
        oocsd.build(pa.table(first), tmp_path / "store", target="y"), pa.table(amounts(1, 200, 600))
    )
    result = oocsd.mine(store)
    assert (result.search.exact, "outgrown" in result.search.method) == (False, True)
    assert "A rebuild" in store.notes[-1] and store.notes[-1] in result.notes
