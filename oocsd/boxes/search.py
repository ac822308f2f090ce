"""One search for boxes, on some rows and for one demand: trees evolve, and their leaves are polished."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from oocsd.boxes.evolution_arrays import Demand
from oocsd.boxes.polish import BoxLimits, Polished, Polisher, price_at
from oocsd.boxes.sample import Rows
from oocsd.boxes.trees import Tree, evolve_tree, greedy_tree, purest_first, take_leaves
from oocsd.boxes.union import Union
from oocsd.options.groups import Hunt

_CONDITIONS_A_BOX = 3  # on average
_MOST_RIVALS = 24  # each costs a histogram for each condition in each sweep
_TREE_ROWS = 5000  # enough to find the columns
_MATES = 3  # each costs another polish
_EARNING = 0.5  # standard deviations of the union's gain, shared among its boxes


@dataclass(frozen=True)
class BoxSearch:
    rows: Rows
    hunt: Hunt
    limits: BoxLimits
    greedy: Tree

    @classmethod
    def on(cls, rows: Rows, hunt: Hunt, min_size: float) -> "BoxSearch":
        conditions = max(hunt.depth, _CONDITIONS_A_BOX * hunt.max_boxes)
        earning = _EARNING / min(25, max(4, hunt.max_boxes))  # more boxes are asked for to get smaller gains
        limits = BoxLimits(hunt.max_boxes, conditions, min_size, earning)
        return cls(rows, hunt, limits, greedy_tree(rows, hunt.depth, min_size))

    def restart(self, demand: Demand, seed: list[int]) -> Polished:
        """The trees need only find the boxes' columns, so they do with fewer rows than the polish."""
        thin = self.rows.thinned(_TREE_ROWS, np.random.default_rng(seed))
        tree = evolve_tree(thin, self.hunt, demand, self.limits.min_size * thin.size / self.rows.size, seed)
        leaves, taken = purest_first(tree.counts), len(take_leaves(tree.counts, demand, self.hunt.per_box))
        seeds = tree.boxes(leaves[: max(1, taken)])
        if self.hunt.per_box:
            return self._box_by_box(seeds.only(np.argsort(-tree.counts[0, leaves[: len(seeds)]])), demand)
        price = price_at(tree.counts[:, leaves[min(taken, len(leaves) - 1)]], demand)
        polisher = Polisher(self.rows, seeds, demand, self.limits, price)
        return self._grown(polisher.polish(self._rivals(seeds)), demand)

    def best_of(self, restarts: Sequence[Polished], demand: Demand) -> Polished:
        """The best restart pools its boxes with those of the next few, where that pays."""
        merit = partial(
            Polished.merit, condition_cost=float(np.median([one.condition_cost for one in restarts]))
        )
        best, *mates = sorted(restarts, key=merit, reverse=True)
        if self.hunt.per_box:
            return best
        for mate in mates[:_MATES]:
            both = replace(best, union=Union.of([best.union, mate.union]))
            best = max(best, self.aimed(both, demand), key=merit)
        return self._grown(best, demand)

    def aimed(self, found: Polished, demand: Demand) -> Polished:
        """Boxes that were found for another demand, polished for this one."""
        if self.hunt.per_box:
            return self._box_by_box(found.union, demand)
        return self._polisher(found, demand).polish(self._rivals(found.union))

    def fitted(self, found: Polished, demand: Demand) -> Polished:
        """The same, for a demand so near that conditions need only shift."""
        return self._polisher(found, demand).fit()

    def towards(self, found: Polished, pureness: float, aim: float, toll: float) -> Polished:
        """Boxes that meet `pureness`, made as pure as `aim`, or else part of the way."""
        for part in (1, 1 / 2, 1 / 4):
            purer = self.aimed(found, Demand.pureness(pureness + part * (min(1.0, aim) - pureness), toll))
            if purer.is_met:
                return purer
        return found

    def _grown(self, best: Polished, demand: Demand) -> Polished:
        """New boxes join, or take the place of the weakest, as long as that pays."""
        merit = partial(Polished.merit, condition_cost=best.condition_cost)
        for _ in range(self.limits.boxes):
            polisher, rivals = self._polisher(best, demand), self._rivals(best.union)
            polisher.grow(rivals)
            if merit(grown := polisher.polish(rivals)) <= merit(best):
                break
            best = grown
        return best

    def _polisher(self, found: Polished, demand: Demand) -> Polisher:
        return Polisher(self.rows, found.union, demand, self.limits, found.price)

    def _rivals(self, seeds: Union) -> np.ndarray:
        """On a wide table, the columns that the boxes or the greedy tree use."""
        used = seeds.columns[seeds.columns >= 0].tolist()
        columns = dict.fromkeys(chain(used, self.greedy.genes.tolist(), range(len(self.rows.widths))))
        return np.array(list(columns)[:_MOST_RIVALS])

    def _box_by_box(self, seeds: Union, demand: Demand) -> Polished:
        """Each is polished on the rows that the earlier ones leave, and must meet the demand there and as a whole."""
        left, room, found = self.rows, self.limits.conditions, list[Polished]()
        for box in range(len(seeds)):
            limits, seed = replace(self.limits, boxes=1, conditions=room), seeds.only([box])
            one = Polisher(left, seed, demand, limits, 1.0).polish(self._rivals(seeds))
            if one.is_met and demand.slack(one.union.counts(self.rows)) >= 0:
                found.append(one)
                left = left.with_tallies(left.tallies * ~one.union.holds(left)[0])
                room -= len(one.union.conditions(0))
            if len(found) == self.limits.boxes or not room or not len(left.tallies):
                break
        if not found:
            return replace(one, is_met=False)
        union = Union.of([one.union for one in found])
        counts, length = union.counts(self.rows), sum(one.length for one in found)
        return replace(
            found[0], union=union, counts=counts, profit=float(demand.profit(counts)), length=length
        )
