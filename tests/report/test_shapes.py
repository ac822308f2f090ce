"""The words on a factor are true of its bands."""

import numpy as np
import pytest

from oocsd.report.stretches import along
from oocsd.report.wording.shapes import shape
from oocsd.results.findings import Factor, FactorBand


def factor(levels, adjusted=None, sizes=None, labels=()):
    """Its scale runs 1, 2, 3, ..., and its last bands are the `labels`."""
    sizes, on_scale = sizes or [100] * len(levels), len(levels) - len(labels)
    texts = [*map(str, range(1, on_scale + 1)), *labels]
    bands = [
        FactorBand(
            text=text, sql="", size=size, weight=size / sum(sizes), level=level, adjusted=other, effect=0
        )
        for text, size, level, other in zip(texts, sizes, levels, adjusted or levels)
    ]
    return Factor(column="x", share=0.1, stand_ins=[], on_scale=on_scale, bands=bands)


@pytest.mark.parametrize(
    ("one", "words"),
    [
        (factor([6, 5, 4, 3, 2, 1]), "falls steadily, from 6 (1) to 1 (6)"),
        (factor([1, 1, 1, 9, 9]), "steps up from 1 (1 to 3) to 9 (4 to 5)"),
        (factor([1, 5, 9, 6, 3]), "peaks at 9 (3), and is lowest at 1 (1)"),
        (factor([1, 2, 3, 4], sizes=[5] * 4), "rises from 1 (1) to 4 (4)"),
        (factor([1, 9], sizes=[5000, 5]), "rises from 1 (1) to 9 (2)"),
        (
            factor([1, 1, 9], sizes=[500, 900, 12], labels="abc"),
            "highest for c (9), lowest for b and 1 more (1)",
        ),
        (factor([3, 0, 3, 9], sizes=[9000, 60, 60, 900]), "steps up from 3 (1 to 3) to 9 (4)"),
        (factor([7, 1, 9]), "dips to 1 (2), and is highest at 9 (3)"),
        (factor([1, 9, 2, 8]), "goes up and down, between 1 (1) and 9 (2)"),
        (factor([8, 1, 2, 3, 4], sizes=[1, 69, 70, 70, 70]), "rises from 1.1 (1 to 2) to 4 (5)"),
        (
            factor([1, 2, 3], [3, 2, 1]),
            "rises from 1 (1) to 3 (3); but falls with the other factors held equal",
        ),
        (factor([1, 2, 3, 7], labels=["missing"]), "rises from 1 (1) to 3 (3); 7 where it is missing"),
        (factor([1, 1.2, 9], labels=["missing"]), "higher for missing (9) than for any other value (1.1)"),
        (factor([2, 9, 5, 4], sizes=[50, 10, 50, 50], labels="abcd"), "highest for c (5), lowest for a (2)"),
        (
            factor([0, 1, 1], sizes=[50, 50, 90], labels="abc"),
            "highest for c and 1 more (1), lowest for a (0)",
        ),
    ],
)
def test_a_shape_is_told_as_it_is(one, words):
    assert "; ".join(shape(one, "{:.2g}".format)) == words


@pytest.mark.parametrize("seed", range(5))
def test_a_stretch_holds_the_bands_that_it_names(seed):
    random = np.random.default_rng(seed)
    levels, sizes = random.random(40), random.integers(1, 200, 40)
    stretches = along(factor(levels.tolist(), sizes=sizes.tolist()), 6, 0.05)
    assert len(stretches) == 6 and sum(one.size for one in stretches) == sizes.sum()
    for one in stretches:
        own = slice(int(one.text.split()[0]) - 1, int(one.text.split()[-1]))
        assert one.level == pytest.approx(np.average(levels[own], weights=sizes[own]))
