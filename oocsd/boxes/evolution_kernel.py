"""The genetic algorithm. Genes choose each node's column, and the Gini index chooses its split."""

import numpy as np

from oocsd.boxes.evolution_arrays import Pool, TreeScratch, TreeSettings
from oocsd.boxes.sample import NEGATIVE, Rows
from oocsd.boxes.tallies_kernel import count_groups, profit_of, rate_of, size_of, slack_of, sort_falling
from oocsd.kernels.compiling import helper, kernel
from oocsd.tree.schema import MISSING

_MUTATION_CHOICES = 3  # a mutated node takes the best of up to so many columns, as most columns are useless


@kernel
def evolve(rows: Rows, settings: TreeSettings, pool: Pool, scratch: TreeScratch) -> int:
    """One restart. Returns the best tree's place in the pool."""
    alive = 0
    for generation in range(settings.generations + 1):
        born = settings.survivors if generation else settings.initial_trees
        for child in pool.ranking[alive : alive + born]:
            mother = father = -1
            if generation:
                mother, father = _pick_parent(pool, alive), _pick_parent(pool, alive)
                _cross(pool, settings, child, mother, father)
            else:
                choices = (
                    1 + _random_below(pool, settings.first_choices)
                    if settings.first_choices
                    else len(rows.widths)
                )
                for node in range(pool.genes.shape[1]):
                    pool.genes[child, node] = -choices
            _inherit(pool, scratch, child, mother, father)
            _grow(rows, settings, pool, scratch, child)
            fitness = _fitness(rows, settings, pool.tallies[child, pool.genes.shape[1] :], scratch)
            for other in pool.ranking[:alive]:
                if pool.fitness[other] == fitness:  # copies would soon crowd out all variety
                    fitness = 0.0
            pool.fitness[child] = fitness
        sort_falling(pool.ranking[: alive + born], pool.fitness)
        alive = min(alive + born, settings.survivors)
    return pool.ranking[0]


@helper
def _random(pool: Pool) -> float:
    """SplitMix64, so that a restart's seed alone decides its course."""
    pool.random[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (pool.random[0] ^ (pool.random[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@helper
def _random_below(pool: Pool, limit: int) -> int:
    return int(_random(pool) * limit)


@helper
def _pick_parent(pool: Pool, alive: int) -> int:
    return pool.ranking[min(_random_below(pool, alive), _random_below(pool, alive))]


@helper
def _cross(pool: Pool, settings: TreeSettings, child: int, mother: int, father: int) -> None:
    """The mother's left wing and the father's right wing, under either one's root, with mutations."""
    for node in range(pool.genes.shape[1]):
        wing = node
        while wing > 2:
            wing = (wing - 1) // 2
        parent = mother if wing == 1 or (wing == 0 and _random(pool) < 0.5) else father
        mutates = _random(pool) < settings.mutation
        pool.genes[child, node] = (
            -1 - _random_below(pool, _MUTATION_CHOICES) if mutates else pool.genes[parent, node]
        )


@helper
def _inherit(pool: Pool, scratch: TreeScratch, child: int, mother: int, father: int) -> None:
    """A node whose genes are a parent's all the way from the root has that parent's split: no need to count."""
    splits = pool.genes.shape[1]
    for node in range(splits):
        scratch.origins[node] = -1
        for parent in (mother, father):
            above = node if parent >= 0 else -2
            while above >= 0 and pool.genes[child, above] == pool.genes[parent, above]:
                above = (above - 1) // 2
            if above == -1:
                scratch.origins[node] = parent
    for node in range(splits - 1, -1, -1):
        scratch.needs_rows[node] = (
            scratch.origins[node] < 0 or scratch.needs_rows[2 * node + 1] or scratch.needs_rows[2 * node + 2]
        )


@helper
def _grow(rows: Rows, settings: TreeSettings, pool: Pool, scratch: TreeScratch, tree: int) -> None:
    scratch.spans[0, 0], scratch.spans[0, 1] = 0, len(rows.tallies)
    for level in range(len(scratch.members)):
        for node in range((1 << level) - 1, (2 << level) - 1):
            left, right, origin = 2 * node + 1, 2 * node + 2, scratch.origins[node]
            if origin >= 0:
                for group in range(pool.goes_left.shape[2]):
                    pool.goes_left[tree, node, group] = pool.goes_left[origin, node, group]
                for child in (left, right):
                    pool.tallies[tree, child] = pool.tallies[origin, child]
            if not scratch.needs_rows[node]:
                continue
            start, end = scratch.spans[node, 0], scratch.spans[node, 1]
            members = scratch.members[level, start:end]
            if origin < 0:
                _choose_split(rows, settings, pool, scratch, tree, node, members)
            if scratch.needs_rows[left] or scratch.needs_rows[right]:
                groups, goes_left = rows.groups[pool.genes[tree, node]], pool.goes_left[tree, node]
                middle = start + _partition(members, groups, goes_left, scratch.members[level + 1, start:end])
                scratch.spans[left, 0], scratch.spans[left, 1] = start, middle
                scratch.spans[right, 0], scratch.spans[right, 1] = middle, end


@helper
def _partition(members: np.ndarray, groups: np.ndarray, goes_left: np.ndarray, parted: np.ndarray) -> int:
    """Each row is written to both ends and only one end moves on, since a branch here would be a coin toss."""
    front, back = np.uint64(0), np.uint64(len(members) - 1)
    for place in range(len(members)):
        row = members[place]
        parted[front] = parted[back] = row
        is_left = np.uint64(goes_left[groups[row]])
        front, back = front + is_left, back + is_left - np.uint64(1)
    return np.int64(front)  # type: ignore[return-value]


@helper
def _choose_split(
    rows: Rows,
    settings: TreeSettings,
    pool: Pool,
    scratch: TreeScratch,
    tree: int,
    node: int,
    members: np.ndarray,
) -> None:
    gene, columns, best = pool.genes[tree, node], len(rows.widths), -2.0
    for choice in range(max(1, -gene)):
        column = gene if gene >= 0 else _random_below(pool, columns) if settings.first_choices else choice
        histogram, order = scratch.histogram[: rows.widths[column]], scratch.order[: rows.widths[column]]
        count_groups(rows, column, members, scratch.histogram)
        for missing_last in range(2 if rows.is_ordered[column] and histogram[MISSING] else 1):
            _line_up(rows, column, histogram, missing_last, scratch)
            score, cut, left, total = _best_cut(rows, settings, histogram, order)
            if score > best:
                best, pool.genes[tree, node] = score, column
                pool.tallies[tree, 2 * node + 1], pool.tallies[tree, 2 * node + 2] = left, total - left
                for place in range(len(order)):
                    pool.goes_left[tree, node, order[place]] = place < cut
                if cut < len(order) and not histogram[MISSING]:  # what was never seen is no promise
                    pool.goes_left[tree, node, MISSING] = rate_of(rows, left) < rate_of(rows, total - left)


@helper
def _line_up(rows: Rows, column: int, histogram: np.ndarray, missing_last: int, scratch: TreeScratch) -> None:
    """Order the groups so that the best cut is the best split: by value, or else by falling rate."""
    order = scratch.order[: len(histogram)]
    for group in range(len(order)):
        order[group] = (group + missing_last) % len(order)
    if not rows.is_ordered[column]:
        for group in range(len(order)):
            scratch.keys[group] = rate_of(rows, histogram[group])
        sort_falling(order, scratch.keys)


@helper
def _best_cut(
    rows: Rows, settings: TreeSettings, histogram: np.ndarray, order: np.ndarray
) -> tuple[float, int, int, int]:
    """The cut with the least Gini impurity, which is the one with the highest sum of positives^2 / rows."""
    total = 0
    for group in range(len(histogram)):
        total += histogram[group]
    best, cut, best_left, left = -1.0, len(order), total, 0
    for place in range(len(order) - 1):
        left += histogram[order[place]]
        left_size, right_size = size_of(rows, left), size_of(rows, total - left)
        if histogram[order[place]] and min(left_size, right_size) >= settings.min_size:
            score = (left % NEGATIVE) ** 2 / left_size + ((total - left) % NEGATIVE) ** 2 / right_size
            if score > best:
                best, cut, best_left = score, place + 1, left
    return best, cut, best_left, total


@helper
def _fitness(rows: Rows, settings: TreeSettings, leaves: np.ndarray, scratch: TreeScratch) -> float:
    """The profit of the leaves taken. The fraction breaks ties by pureness, which guides trees that capture none."""
    order = scratch.order[: len(leaves)]
    for leaf in range(len(leaves)):
        order[leaf], scratch.keys[leaf] = leaf, rate_of(rows, leaves[leaf])
    sort_falling(order, scratch.keys)
    union = 0
    for leaf in order:
        if slack_of(rows, settings.demand, leaves[leaf] if settings.per_box else union + leaves[leaf]) < 0:
            break
        if profit_of(rows, settings.demand, leaves[leaf]) < 0:
            break
        union += leaves[leaf]
    return profit_of(rows, settings.demand, union) + 0.5 * rate_of(rows, union if union else leaves[order[0]])
