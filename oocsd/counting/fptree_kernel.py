"""Counting on conditional FP-trees. Nodes that share a prefix share its trees, as in a depth-first search."""

import numpy as np

from oocsd.counting.fptree_arrays import CHILD, CODE, COLUMN, LINK, PARENT, SIBLING, Root, Trees, Weights
from oocsd.counting.items import Batch, ItemTable
from oocsd.kernels.compiling import helper, kernel


@kernel
def count_segment(
    root: Root,
    weights: Weights,
    items: ItemTable,
    batch: Batch,
    nodes: np.ndarray,
    trees: Trees,
    out: np.ndarray,
) -> None:
    """Add to `out[lane, candidate]` for the nodes from nodes[0] up to nodes[1]."""
    end, lanes = weights.first_slot + len(weights.running) - 1, weights.running.shape[1] - 1
    for low in range(weights.first_slot, end, trees.slots):
        high = min(end, low + trees.slots)
        for node in range(nodes[0], nodes[1] if _weigh(weights, low, high, trees.weight) else 0):
            if trees.stop[0]:
                return
            depth, is_shared = 0, node > nodes[0]
            while depth < batch.paths.shape[1] and batch.paths[node, depth] >= 0:
                is_shared = is_shared and batch.paths[node, depth] == batch.paths[node - 1, depth]
                if not is_shared:
                    _choose_columns(items, batch, node, nodes[1], depth + 1, trees.keeps[depth])
                    if depth:
                        _project(items, batch.paths[node, depth], depth - 1, lanes, trees)
                    else:
                        _project_root(root, weights, items, batch.paths[node, 0], low, high, trees)
                depth += 1
            if depth:
                _sum_headers(items, batch, node, depth - 1, lanes, trees, out)
            else:
                _sum_levels(root, weights, items, batch, node, low, high, trees, out)


@helper
def _weigh(weights: Weights, low: int, high: int, weight: np.ndarray) -> bool:
    """Put the lanes of some slots in `weight`, and say whether they hold any leaf."""
    before, through = weights.running[low - weights.first_slot], weights.running[high - weights.first_slot]
    for lane in range(len(before) - 1):
        weight[lane] = through[lane + 1] - before[lane + 1]
    return through[0] > before[0]


@helper
def _node_at(root: Root, level: int, slot: int) -> int:
    low, high = root.first_node[level], root.first_node[level + 1]
    if low >= len(root.starts):
        return low + slot
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if root.starts[middle] <= slot else (low, middle)
    return low


@helper
def _end_of(root: Root, level: int, node: int, limit: int) -> int:
    """The slot after a node's last, or `limit` if that is less."""
    if node >= len(root.starts):
        return node - root.first_node[level] + 1
    return min(limit, root.starts[node + 1]) if node + 1 < root.first_node[level + 1] else limit


@helper
def _project_root(
    root: Root, weights: Weights, items: ItemTable, item: int, low: int, high: int, trees: Trees
) -> None:
    """Make tree 0 from the paths through the item's nodes in the stored tree."""
    _clear(trees, 0)
    level = 0
    while root.columns[level] != items.column[item]:
        level += 1
    node = _node_at(root, level, low)
    while low < high:
        end, is_in = _end_of(root, level, node, high), False
        for span in range(items.first_range[item], items.first_range[item + 1]):
            is_in |= items.ranges[span, 0] <= root.codes[node] < items.ranges[span, 1]
        if is_in and _weigh(weights, low, end, trees.weight):
            _copy_subtree(root, weights, items, low, end, trees)
        node, low = node + 1, end


@helper
def _copy_subtree(root: Root, weights: Weights, items: ItemTable, low: int, high: int, trees: Trees) -> None:
    """Level by level, the nodes above and among some slots. Each is weighed by those slots alone."""
    weight, images = trees.weight[: weights.running.shape[1] - 1], trees.images
    for slot in range(high - low):
        images[slot] = 0
    for level in range(len(root.columns)):
        column = root.columns[level]
        start, node = (low, _node_at(root, level, low)) if trees.keeps[0, column] else (high, 0)
        while start < high:
            end = _end_of(root, level, node, high)
            if _weigh(weights, start, end, weight):
                code = items.first_code[column] + root.codes[node]
                image = _descend(trees, 0, images[start - low], code, column, weight)
                for slot in range(start - low, end - low):
                    images[slot] = image
            node, start = node + 1, end


@helper
def _sum_levels(
    root: Root, weights: Weights, items: ItemTable, batch: Batch, node: int, low: int, high: int,
    trees: Trees, out: np.ndarray
) -> None:  # fmt: skip
    """For a node without conditions, whose candidates the stored tree answers by itself."""
    lanes, totals = weights.running.shape[1] - 1, trees.totals
    for code in range(len(totals)):
        for lane in range(lanes):
            totals[code, lane] = 0
    for level in range(len(root.columns)):
        start, stored = low, _node_at(root, level, low)
        while start < high:
            end = _end_of(root, level, stored, high)
            _weigh(weights, start, end, trees.weight)
            for lane in range(lanes):
                totals[items.first_code[root.columns[level]] + root.codes[stored], lane] += trees.weight[lane]
            stored, start = stored + 1, end
    for candidate in range(batch.offsets[node], batch.offsets[node + 1]):
        item = batch.items[candidate]
        base = items.first_code[items.column[item]]
        for span in range(items.first_range[item], items.first_range[item + 1]):
            for code in range(base + items.ranges[span, 0], base + items.ranges[span, 1]):
                for lane in range(lanes):
                    out[lane, candidate] += totals[code, lane]


@helper
def _clear(trees: Trees, tree: int) -> None:
    for node in range(1, trees.sizes[tree]):
        trees.heads[tree, trees.nodes[tree, node, CODE]] = 0
    trees.sizes[tree], trees.nodes[tree, 0, CHILD] = 1, 0


@helper
def _descend(trees: Trees, tree: int, parent: int, code: int, column: int, weight: np.ndarray) -> int:
    """Add weight to the child with this code, which is made and linked in if it is new."""
    nodes = trees.nodes[tree]
    child = nodes[parent, CHILD]
    while child and nodes[child, CODE] != code:
        child = nodes[child, SIBLING]
    if child:
        for lane in range(len(weight)):
            trees.weights[tree, child, lane] += weight[lane]
        return child
    child = trees.sizes[tree]
    trees.sizes[tree] += 1
    nodes[child, PARENT], nodes[child, CHILD], nodes[child, SIBLING] = parent, 0, nodes[parent, CHILD]
    nodes[child, LINK], nodes[child, CODE], nodes[child, COLUMN] = trees.heads[tree, code], code, column
    nodes[parent, CHILD], trees.heads[tree, code] = child, child
    for lane in range(len(weight)):
        trees.weights[tree, child, lane] = weight[lane]
    return child


@helper
def _choose_columns(
    items: ItemTable, batch: Batch, node: int, end: int, length: int, keep: np.ndarray
) -> None:
    """Mark the columns that are still needed by the nodes which share this node's first `length` items."""
    for column in range(len(keep)):
        keep[column] = 0
    for other in range(node, end):
        for step in range(batch.paths.shape[1]):
            item = batch.paths[other, step]
            if step < length and item != batch.paths[node, step]:
                return
            if step >= length and item >= 0:
                keep[items.column[item]] = 1
        for candidate in range(batch.offsets[other], batch.offsets[other + 1]):
            keep[items.column[batch.items[candidate]]] = 1


@helper
def _project(items: ItemTable, item: int, source: int, lanes: int, trees: Trees) -> None:
    """Make tree `source + 1` from the paths through the item's nodes, which the header links lead to."""
    _clear(trees, source + 1)
    base = items.first_code[items.column[item]]
    for span in range(items.first_range[item], items.first_range[item + 1]):
        for code in range(base + items.ranges[span, 0], base + items.ranges[span, 1]):
            top = trees.heads[source, code]
            while top:
                _copy_paths_through(top, source, lanes, trees)
                top = trees.nodes[source, top, LINK]


@helper
def _copy_paths_through(top: int, source: int, lanes: int, trees: Trees) -> None:
    nodes, weights, keep = trees.nodes[source], trees.weights[source], trees.keeps[source + 1]
    length, node = 0, top
    while node:
        if keep[nodes[node, COLUMN]]:
            trees.prefix[length] = node
            length += 1
        node = nodes[node, PARENT]
    at = 0
    for step in range(length - 1, -1, -1):
        node = trees.prefix[step]
        at = _descend(trees, source + 1, at, nodes[node, CODE], nodes[node, COLUMN], weights[top][:lanes])
    trees.images[top], node = at, nodes[top, CHILD]
    while node:
        at = trees.images[nodes[node, PARENT]]
        if keep[nodes[node, COLUMN]]:
            at = _descend(
                trees, source + 1, at, nodes[node, CODE], nodes[node, COLUMN], weights[node][:lanes]
            )
        trees.images[node] = at
        if nodes[node, CHILD]:
            node = nodes[node, CHILD]
            continue
        while node != top and not nodes[node, SIBLING]:
            node = nodes[node, PARENT]
        node = 0 if node == top else nodes[node, SIBLING]


@helper
def _sum_headers(
    items: ItemTable, batch: Batch, node: int, tree: int, lanes: int, trees: Trees, out: np.ndarray
) -> None:
    if trees.sizes[tree] == 1:
        return
    for candidate in range(batch.offsets[node], batch.offsets[node + 1]):
        item = batch.items[candidate]
        base = items.first_code[items.column[item]]
        for span in range(items.first_range[item], items.first_range[item + 1]):
            for code in range(base + items.ranges[span, 0], base + items.ranges[span, 1]):
                linked = trees.heads[tree, code]
                while linked:
                    for lane in range(lanes):
                        out[lane, candidate] += trees.weights[tree, linked, lane]
                    linked = trees.nodes[tree, linked, LINK]
