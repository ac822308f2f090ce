"""Counting on conditional FP-trees. Nodes that share a prefix share its trees, as in a depth-first search."""

import numpy as np

from oocsd.compiling import helper, kernel
from oocsd.counting.fptree_arrays import CHILD, CODE, COLUMN, LINK, PARENT, SIBLING, Paths, Trees
from oocsd.counting.items import Batch, ItemTable


@kernel
def count_segment(
    paths: Paths, items: ItemTable, batch: Batch, nodes: np.ndarray, trees: Trees, out: np.ndarray
) -> None:
    """Add to `out[lane, candidate]` for the nodes from nodes[0] up to nodes[1]."""
    leaf, lanes = 0, paths.leaf_lanes.shape[1]
    while leaf < paths.codes.shape[1]:
        lane = paths.lane_of_class[paths.codes[0, leaf]]
        if lane < 0:
            leaf += 1
            continue
        leaf = _link_root_tree(paths, items, leaf, trees)
        for node in range(nodes[0], nodes[1]):
            if trees.stop[0]:
                return
            depth, is_shared = 0, node > nodes[0]
            while depth < batch.paths.shape[1] and batch.paths[node, depth] >= 0:
                is_shared = is_shared and batch.paths[node, depth] == batch.paths[node - 1, depth]
                if not is_shared:
                    _choose_columns(items, batch, node, nodes[1], depth + 1, trees.keeps[depth + 1])
                    _project(items, batch.paths[node, depth], depth, lanes, trees)
                depth += 1
            _sum_headers(items, batch, node, depth, lanes, trees, out[lane:])


@helper
def _link_root_tree(paths: Paths, items: ItemTable, leaf: int, trees: Trees) -> int:
    """Link up the next leaves of one class, as many as fit. Returns the first that is left."""
    _clear(trees, 0)
    label, room = paths.codes[0, leaf], trees.nodes.shape[1] - len(paths.order) + 1
    while leaf < paths.codes.shape[1] and paths.codes[0, leaf] == label and trees.sizes[0] <= room:
        at = 0
        for level in range(1, len(paths.order)):
            column = paths.order[level] - 1
            code = items.first_code[column] + paths.codes[column + 1, leaf]
            at = _descend(trees, 0, at, code, column, paths.leaf_lanes[leaf])
        leaf += 1
    return leaf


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
