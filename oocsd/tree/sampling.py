"""Random parts of a forest. Rows are drawn, never whole leaves: equal rows must be able to part."""

from dataclasses import replace

import numpy as np
import xxhash

from oocsd.targets.chances import Chances, ResidualChances, class_chances, even_chances, halvings
from oocsd.targets.target import Target
from oocsd.targets.totals import Totals
from oocsd.tree.forest import Forest, SegmentKeeper
from oocsd.tree.header import Group, packed, thinned
from oocsd.tree.leaves import Leaves, in_tree_order
from oocsd.tree.lens import Lens
from oocsd.tree.planes import as_bitmap
from oocsd.tree.schema import Schema
from oocsd.tree.segment import Segment
from oocsd_storage import Arrays, MemoryBlock, pack

KEPT_SHARE = 1 / 32  # of a long store's rows. A round on so many costs about one pass over all
LEAST_KEPT_LEAVES = 1 << 13  # a smaller segment is read about as quickly as its sample


def in_one_order(leaves: Leaves) -> Leaves:
    """So that what a seed draws depends on a segment's rows, and not on how they are stored."""
    return in_tree_order(leaves) if len(leaves.stats) == 1 and len(leaves) else leaves


def draw(leaves: Leaves, share: float | np.ndarray, random: np.random.Generator) -> Leaves:
    """Each row with the chance `share`."""
    return _with_rows(leaves, random.binomial(leaves.stats[0], share))


def drawn(header: Arrays, target: Target, chances: Chances, random: np.random.Generator) -> Arrays:
    """A sample of a header's leaves, each of which stands for itself and those that were passed over."""
    if not len(header["runs"]):
        return header
    if "stats" not in header:
        assert isinstance(chances, np.ndarray)
        return thinned(header, halvings(chances), random)
    stats = header["stats"]
    times = 1 << halvings(stats[0] * (chances if isinstance(chances, np.ndarray) else chances(stats))).clip(
        0, 30
    )
    is_drawn = random.integers(1 << 30, size=len(times), dtype=np.int32) & times - 1 == 0
    stats = target.repeated(stats.compress(is_drawn, axis=1), times[is_drawn].astype(np.int64))
    return packed(header, [Group(0, 0, 0, as_bitmap(is_drawn))]) | {"stats": stats}


def with_sample(segment: Segment, schema: Schema) -> Segment:
    """For a store's own target. It goes by this segment alone, so no append or removal can outdate it."""
    if segment.leaves < LEAST_KEPT_LEAVES or not (target := schema.target).name:
        return segment
    header = segment.through(Lens.own(schema)).load().header(with_fine=True, with_stats=True)
    if not len(runs := header["runs"]):
        return segment
    if "stats" in header:
        chances = _residual_chances(target, header["stats"])
    else:
        chances = class_chances(np.bincount(runs[:, 0], runs[:, 3] << runs[:, 1]), KEPT_SHARE)
    # With one seed for all, each segment's draws would fall among the same leading codes.
    random = np.random.default_rng(xxhash.xxh3_64_intdigest(segment.blocks["levels"].read()))
    sample = drawn(header, target, chances, random)
    return replace(segment, blocks=segment.blocks | {"sample": MemoryBlock.of(pack(sample))})


def _residual_chances(target: Target, stats: np.ndarray) -> Chances:
    positive = target.rarer_class(target.totals(np.zeros(stats.shape[1], np.uint8), stats))
    (y, d), rows = np.broadcast_arrays(*target.fractions(stats, positive)), stats[0]
    residuals = y - d * (rows * y).sum() / ((rows * d).sum() or 1)
    if not 0 < (squares := (rows * residuals**2).sum()) < np.inf:
        return even_chances(KEPT_SHARE)
    return ResidualChances(lambda stats: residuals / np.sqrt(squares), int(rows.sum()), KEPT_SHARE)


def split_forest(forest: Forest, share: float, seed: int, keeper: SegmentKeeper) -> tuple[Forest, Forest]:
    """A forest of about `share` of the rows, and a forest of the rest."""
    target = forest.schema.target
    forest.require_separate_rows("--holdout")
    segments: tuple[list[Segment], list[Segment]] = [], []
    totals = [Totals(), Totals()]
    for number, segment in enumerate(forest.segments):
        whole = in_one_order(segment.load().leaves(with_fine=True, with_values=bool(target.kept_measures)))
        drawn_rows = np.random.default_rng([seed, number]).binomial(whole.stats[0], share)
        for side, rows in enumerate((drawn_rows, whole.stats[0] - drawn_rows)):
            leaves = _with_rows(whole, rows)
            if len(leaves):
                segments[side].append(keeper.keep(Segment.of(in_tree_order(leaves, merge_under=0))))
                totals[side] += target.totals(leaves.codes[0], leaves.stats)
    keeper.writer.flush()
    drawn, rest = (Forest(forest.schema, totals[side], tuple(segments[side])) for side in (0, 1))
    return drawn, rest


def _with_rows(leaves: Leaves, rows: np.ndarray) -> Leaves:
    """All of a leaf's rows are alike, so each holds an equal part of its statistics."""
    kept = np.flatnonzero(rows)
    part = leaves.take(kept)
    return replace(part, stats=part.stats // part.stats[0] * rows[kept])
