"""The samples that a long store keeps."""

import numpy as np
import pytest

import oocsd
from helpers import write
from oocsd.search import plan
from oocsd.store import job
from oocsd.store.manifest import open_store
from oocsd.tree import sampling
from oocsd.tree.planes import decode_planes, planes_of
from scale import has_pocket, pocket_table


@pytest.fixture
def as_if_long(monkeypatch, segment_leaves):
    for name, value in {"PROOF_WORK": 0, "FIRST_SAMPLE": 1500, "LAST_SAMPLE": 9000}.items():
        monkeypatch.setattr(plan, name, value)
    monkeypatch.setattr(job, "LONG_STORE_ROWS", 0)
    monkeypatch.setattr(sampling, "LEAST_KEPT_LEAVES", 1000)
    segment_leaves(50_000)


def sampled_rows(store):
    """Those that the kept samples stand for, by the label of the first column."""
    forest, rows = open_store(store).forest, np.zeros(20)
    for header in (segment.blocks["sample"].load() for segment in forest.segments):
        codes = decode_planes(planes_of(header, 0))
        for _, power, word, length in header["runs"]:
            np.add.at(
                rows, codes[64 * word :][:length], header["stats"][0] if "stats" in header else 1 << power
            )
    return {forest.schema.columns[0].value(code): rows[code] for code in np.flatnonzero(rows)}


@pytest.mark.parametrize("is_numeric", [False, True])
def test_kept_samples_follow_appends_and_removals(is_numeric, as_if_long, tmp_path):
    def part(name):
        rng = np.random.default_rng(ord(name))
        x = rng.normal(size=(3, 30_000))
        y = rng.random(30_000) < 0.05 + 0.3 * (x[0] > 1)
        table = {
            "file": [name] * 30_000,
            "a": x[0],
            "b": x[1],
            "c": x[2],
            "y": y * np.exp(x[2] / 9) if is_numeric else y,
        }
        return write(tmp_path / f"{name}.parquet", table)

    store = tmp_path / "store"
    oocsd.build([part("p"), part("q")], store, target="y")
    oocsd.append(store, part("r"))
    assert sampled_rows(store) == pytest.approx(dict.fromkeys("pqr", 30_000), rel=0.15)
    oocsd.remove(store, tmp_path / "q.parquet")
    assert sampled_rows(store) == pytest.approx(dict.fromkeys("pr", 30_000), rel=0.15)
    sampled, proved = (oocsd.mine(store, exact=exact).subgroups[0] for exact in (False, True))
    assert (sampled.description, sampled.size) == (proved.description, proved.size)


def test_a_rare_pocket_is_found_with_kept_samples_and_without(as_if_long, monkeypatch, tmp_path):
    table, size = pocket_table(0, 300_000, cut=924)
    kept = oocsd.mine(oocsd.build(table, tmp_path / "kept", target="y"), details=False)
    monkeypatch.setattr(job, "LONG_STORE_ROWS", 10**9)
    drawn = oocsd.mine(oocsd.build(table, tmp_path / "drawn", target="y"), details=False)
    assert has_pocket(kept, size) and has_pocket(drawn, size)
    assert (
        kept.search.sample_rows < 15_000
        and "sample" not in open_store(tmp_path / "drawn").forest.segments[0].blocks
    )


def test_only_the_stores_own_question_reads_its_kept_samples(as_if_long, tmp_path):
    store = oocsd.build(pocket_table(0, 150_000)[0], tmp_path / "store", target="y")

    def depends_on_seed(**options):
        runs = [
            oocsd.mine(store, seed=seed, k=1, no_factors=True, details=False, **options) for seed in (0, 1)
        ]
        return runs[0].search.sample_rows != runs[1].search.sample_rows

    assert not depends_on_seed()
    assert depends_on_seed(where="a > 100") and depends_on_seed(target="group")
