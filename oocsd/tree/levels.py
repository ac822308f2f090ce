"""The FP-tree, level by level. This is the one place where a store holds a cell.

A node is a code, and a bit that says whether it is its parent's first child. Upper levels, whose nodes are shared,
are stored so. Lower ones have a node for each leaf, so their planes are the leaves' own.

Leaves lie in slots. Each class has a run of them, which starts a new word.
"""

from collections.abc import Collection
from functools import partial
from itertools import pairwise

import numpy as np

from oocsd.tree.leaves import Leaves
from oocsd.tree.levels_arrays import SharedLevels
from oocsd.tree.planes import as_bitmap, decode_planes, encode_each, encode_planes, read_only, words_for
from oocsd_storage import Arrays

_LEAVES_PER_SHARED_NODE = 4  # with fewer, filling in a level's planes takes longer than reading them


def encode_levels(leaves: Leaves) -> tuple[dict[str, Arrays], int]:
    """The blocks for leaves in tree order, and the number of nodes."""
    classes, columns = leaves.codes[0], leaves.levels - 1
    edges = np.array([0, *(np.flatnonzero(classes[1:] != classes[:-1]) + 1), len(leaves)])
    lengths = np.diff(edges)
    first_words = np.cumsum([0, *map(words_for, lengths)])
    codes = _in_slots(leaves.codes[1:], edges, first_words)
    opens_node = np.zeros(codes.shape[1], bool)
    opens_node[64 * first_words[:-1]] = True
    shared: dict[int, np.ndarray] = {}  # the slot at which each node starts, by column
    for column in (row - 1 for row in leaves.level_order[1:].tolist()):
        if column >= columns:
            break
        opens_node[1:] |= codes[column, 1:] != codes[column, :-1]
        if _LEAVES_PER_SHARED_NODE * np.count_nonzero(opens_node) > len(leaves):
            break
        shared[column] = np.flatnonzero(opens_node)
    own_widths = leaves.widths[1 : 1 + columns].copy()
    own_widths[list(shared)] = 0
    levels = {
        "runs": np.column_stack([classes[edges[:-1]], 0 * lengths, first_words[:-1], lengths]).astype("<i8"),
        "widths": leaves.widths[1 : 1 + columns].astype("<i8"),
        "planes": encode_each(codes[:columns], own_widths),
        **(_encode_shared(shared, codes) if shared else {}),
    }
    if len(leaves.stats) == 1 and leaves.stats.max() > 1:
        levels["rows"] = encode_planes(_in_slots(leaves.stats, edges, first_words)[0])
    blocks = {"levels": levels}
    if (fine_widths := leaves.widths[1 + columns :]).any():
        widths = np.zeros(columns + 2, np.int64)
        widths[np.array(leaves.refined) + 1] = fine_widths
        blocks["fine"] = {
            "first_fine_plane": widths.cumsum(),
            "fine_planes": encode_each(codes[columns:], fine_widths),
        }
    for number, values in enumerate(
        () if leaves.values is None else _in_slots(leaves.values, edges, first_words)
    ):
        blocks[f"measure {number}"] = {"values": narrowest(values)}
    if len(leaves.stats) > 1:
        blocks["stats"] = {"stats": narrowest(leaves.stats)}
    return blocks, len(lengths) + sum(map(len, shared.values())) + (columns - len(shared)) * len(leaves)


def narrowest(numbers: np.ndarray) -> np.ndarray:
    """In the smallest type that loses nothing."""
    first = numbers[..., :64]
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in ("<i1", "<i2", "<i4", *(["<f4"] if numbers.dtype.kind == "f" else [])):
            fits = partial(np.array_equal, equal_nan=dtype == "<f4")
            if fits(first.astype(dtype), first) and fits(narrow := numbers.astype(dtype), numbers):
                return narrow
    return numbers


def leaf_planes(levels: Arrays, columns: Collection[int] | None = None) -> Arrays:
    """Planes over the slots, with the `runs`. A shared node fills its range. Other `columns` may be left without."""
    widths, planes = levels["widths"], levels["planes"]
    if "shared" in levels:
        from oocsd.tree.levels_kernel import fill_planes

        is_wanted, is_own = np.full(len(widths), columns is None), np.ones(len(widths), bool)
        is_wanted[list(columns or ())], is_own[levels["shared"]] = True, False
        own = planes if is_wanted[is_own].all() else planes[is_wanted.repeat(widths * is_own)]
        widths = widths * is_wanted
        planes = np.empty((widths.sum(), planes.shape[1]), "<u8")
        planes[is_own.repeat(widths)] = own
        if (filled := widths[levels["shared"]]).any():
            shared = _shared_levels(levels)._replace(widths=filled)
            fill_planes(shared, _starts(shared), (widths.cumsum() - widths)[levels["shared"]], planes)
    first_plane = np.zeros(len(widths) + 1, np.int64)
    widths.cumsum(out=first_plane[1:])
    return {"runs": levels["runs"], "first_plane": read_only(first_plane), "planes": read_only(planes)}


def nodes_by_column(levels: Arrays) -> dict[int, tuple[np.ndarray, np.ndarray | None]]:
    """Each level's codes and, if they are shared, the slots at which its nodes start. From the root down."""
    widths, found = levels["widths"], dict[int, tuple[np.ndarray, np.ndarray | None]]()
    if "shared" in levels:
        shared = _shared_levels(levels)
        starts = np.split(_starts(shared), shared.first_node[1:-1])
        for column, own, (first, end) in zip(
            levels["shared"].tolist(), starts, pairwise(shared.first_plane_word)
        ):
            planes = shared.planes[first:end].reshape(-1, words_for(len(own)))
            found[column] = decode_planes(planes)[: len(own)], own
    others = [column for column in range(len(widths)) if column not in found]
    planes_by_column = dict(zip(others, np.split(levels["planes"], np.cumsum(widths[others]))))
    return found | {
        one: (decode_planes(planes_by_column[one]), None) for one in sorted(others, key=widths.__getitem__)
    }


def _in_slots(rows: np.ndarray, edges: np.ndarray, first_words: np.ndarray) -> np.ndarray:
    """A run's last leaf is repeated to the end of its word, which adds no node."""
    slots = np.empty((len(rows), 64 * first_words[-1]), rows.dtype)
    for (start, end), (first, last) in zip(pairwise(edges), pairwise(64 * first_words)):
        slots[:, first : first + end - start] = rows[:, start:end]
        slots[:, first + end - start : last] = rows[:, end - 1 : end]
    return slots


def _encode_shared(shared: dict[int, np.ndarray], codes: np.ndarray) -> Arrays:
    first_child = []
    for starts, children in zip(shared.values(), [*list(shared.values())[1:], None]):
        opens_parent = np.zeros(codes.shape[1], bool)
        opens_parent[starts] = True
        first_child.append(as_bitmap(opens_parent if children is None else opens_parent[children]))
    return {
        "shared": np.array(list(shared), "<i8"),
        "sizes": np.array(list(map(len, shared.values())), "<i8"),
        "node_planes": np.concatenate(
            [encode_planes(codes[one, starts]).ravel() for one, starts in shared.items()]
        ),
        "first_child": np.concatenate(first_child),
    }


def _shared_levels(levels: Arrays) -> SharedLevels:
    sizes, widths = levels["sizes"], levels["widths"][levels["shared"]]
    words = (sizes + 63) // 64
    ends = np.zeros((3, len(sizes) + 1), np.int64)
    np.cumsum(
        [sizes, widths * words, np.append(words[1:], levels["planes"].shape[1])], axis=1, out=ends[:, 1:]
    )
    return SharedLevels(widths, ends[0], ends[1], ends[2], levels["node_planes"], levels["first_child"])


def _starts(shared: SharedLevels) -> np.ndarray:
    from oocsd.tree.levels_kernel import list_starts

    starts = np.empty(shared.first_node[-1], np.int32)
    list_starts(shared, starts)
    return starts
