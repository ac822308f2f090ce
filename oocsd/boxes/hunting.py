"""The three curves: training, ceiling and test."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from oocsd.boxes.geometry import Geometry, Region
from oocsd.boxes.gumbel import ceiling
from oocsd.boxes.sample import Rows, Sample
from oocsd.boxes.trees import Tree, evolve_tree, greedy_tree, take_leaves
from oocsd.conditions import describe, union_sql
from oocsd.counting.counter import Counter
from oocsd.findings import Box, CurvePoint, Reach, TestReach
from oocsd.options import Hunt, least_rows
from oocsd.runtime import Runtime
from oocsd.runtime.memory import MB
from oocsd.runtime.progress import Advance
from oocsd.targets.classes import positive_first
from oocsd.tree.forest import Forest

_USUAL_PURENESS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Pick:
    """The leaves that one tree offers at one pureness."""

    tree: Tree
    counts: np.ndarray  # of all its leaves
    leaves: np.ndarray

    @property
    def taken(self) -> np.ndarray:
        return self.counts[:, self.leaves].sum(axis=1)


class Hunter:
    def __init__(self, forest: Forest, sample: Sample, hunt: Hunt, runtime: Runtime) -> None:
        self.forest, self.sample, self.hunt, self.runtime = forest, sample, hunt, runtime
        self.positives = sample.all_positives
        self.levels = sorted(set(hunt.pureness)) or _usual_levels(self.positives / forest.totals.rows)
        self.geometry = Geometry(self.sample.groupings)
        rows = forest.totals.rows
        usual_size = max(1, min(10, rows // 20), min(rows // 200, self.positives // 20))
        self.min_size = (
            least_rows(hunt.min_size, rows) if hunt.min_size else usual_size
        ) * self.sample.positive_share

    def curve(self, advance: Advance) -> list[CurvePoint]:
        tests = np.array([self._test(halving, advance) for halving in range(1, self.hunt.halvings + 1)])
        trees = self._evolve(self.sample.rows, 0, advance)
        counts = self._count_on_all_rows(trees)
        points = []
        for place, pureness in enumerate(self.levels):
            picks = self._picks(trees, counts, pureness)
            own = picks[place * self.hunt.restarts : (place + 1) * self.hunt.restarts]
            points.append(self._point(pureness, picks, own, tests[:, place]))
        return points

    def _evolve(self, rows: Rows, halving: int, advance: Advance) -> list[Tree]:
        """Each restart's best tree, pureness after pureness, and last the greedy tree."""
        hunt, min_size = self.hunt, self.min_size / (2 if halving else 1)
        threads = max(1, min(self.runtime.threads, self.runtime.budget.stage // (20 * MB)))
        pool = ThreadPoolExecutor(threads)
        try:
            running = [
                pool.submit(
                    evolve_tree,
                    rows,
                    hunt,
                    pureness,
                    min_size,
                    [hunt.seed, halving, round(pureness * 1e9), restart],
                )
                for pureness in self.levels
                for restart in range(hunt.restarts)
            ]
            for future in running:
                future.result()
                advance((1 if halving else 2) / len(running))
        finally:
            pool.shutdown(cancel_futures=True)
        return [*(future.result() for future in running), greedy_tree(rows, hunt.depth, min_size)]

    def _picks(self, trees: list[Tree], counts: list[np.ndarray], pureness: float) -> list[Pick]:
        return [
            Pick(tree, own, take_leaves(own, pureness, self.hunt.per_box)) for tree, own in zip(trees, counts)
        ]

    def _test(self, halving: int, advance: Advance) -> np.ndarray:
        """The whole search on one half, scored on the other: [pureness, best or greedy, capture or pureness]."""
        train, test = self.sample.halves(np.random.default_rng([self.hunt.seed, halving, 1]))
        trees = self._evolve(train, halving, advance)
        counts = [tree.leaf_counts(train) for tree in trees]
        scores = np.empty((len(self.levels), 2, 2))
        for place, pureness in enumerate(self.levels):
            picks = self._picks(trees, counts, pureness)
            for kind, pick in enumerate((_best(picks), picks[-1])):
                unseen = pick.tree.leaf_counts(test)
                positives, negatives = unseen[:, pick.leaves].sum(axis=1)
                size = positives + negatives
                scores[place, kind, 0] = positives / max(1, unseen[0].sum())
                scores[place, kind, 1] = positives / size if size else np.nan
        return scores

    def _count_on_all_rows(self, trees: list[Tree]) -> list[np.ndarray]:
        if self.sample.size == self.forest.totals.rows:
            return [tree.leaf_counts(self.sample.rows) for tree in trees]
        measure, geometry = (
            positive_first(self.forest.schema.target.classes, self.sample.positive),
            self.geometry,
        )
        leaves = [
            geometry.items(geometry.sides(tree, leaf)) for tree in trees for leaf in range(2**self.hunt.depth)
        ]
        return np.hsplit(Counter(self.forest, self.runtime).count_boxes(leaves, measure), len(trees))

    def _point(self, pureness: float, picks: list[Pick], own: list[Pick], tests: np.ndarray) -> CurvePoint:
        best = _best(picks)
        regions = [Region(self.geometry.sides(best.tree, leaf), best.counts[:, leaf]) for leaf in best.leaves]
        boxes = sorted(map(self._box, self.geometry.merge(regions)), key=lambda box: -box.positives)
        train, holdout = self._reach(best.taken), _summarise(tests[:, 0])
        return CurvePoint(
            pureness=pureness,
            reachable=bool(boxes),
            sql=union_sql(
                [box.conditions for box in boxes], self.forest.schema.scope, self.forest.schema.types
            ),
            boxes=boxes,
            train=train,
            greedy=self._reach(picks[-1].taken),
            holdout=holdout,
            greedy_holdout=_summarise(tests[:, 1]),
            ceiling=ceiling(
                [int(pick.taken[0]) for pick in own], self.hunt.trials, train.positives, self.positives
            ),
        )

    def _box(self, region: Region) -> Box:
        conditions = self.geometry.conditions(region.sides)
        sql = union_sql([conditions], self.forest.schema.scope, self.forest.schema.types)
        return Box(
            description=describe(conditions),
            sql=sql,
            conditions=conditions,
            **vars(self._reach(region.counts)),
        )

    def _reach(self, counts: np.ndarray) -> Reach:
        positives, size = int(counts[0]), int(counts.sum())
        return Reach(
            capture=positives / self.positives,
            pureness=positives / size if size else None,
            size=size,
            positives=positives,
        )


def _usual_levels(base_rate: float) -> list[float]:
    levels = [level for level in _USUAL_PURENESS if level >= 1.1 * base_rate]
    return (
        levels
        if len(levels) > 2
        else [round(base_rate + (1 - base_rate) * step / 4, 6) for step in (1, 2, 3)]
    )


def _best(picks: list[Pick]) -> Pick:
    """The most positives, and then the fewest negatives. Every tree competes, so the skyline never rises."""
    return max(picks, key=lambda pick: (pick.taken[0], -pick.taken[1]))


def _summarise(scores: np.ndarray) -> TestReach:
    captures, purenesses = scores[:, 0], scores[~np.isnan(scores[:, 1]), 1]
    return TestReach(
        capture=float(captures.mean()),
        capture_sd=float(captures.std(ddof=1)),
        pureness=float(purenesses.mean()) if len(purenesses) else None,
        pureness_sd=float(purenesses.std(ddof=1)) if len(purenesses) > 1 else None,
        halvings=len(scores),
    )
