"""What the bitmap counter's kernel is given."""

from typing import NamedTuple

import numpy as np


class Planes(NamedTuple):
    first: np.ndarray  # by column, the first of its planes
    coarse: np.ndarray
    first_fine: np.ndarray
    fine: np.ndarray


class Lanes(NamedTuple):
    """`[lane, leaf]` in one of two types, so that stored statistics need no copy. Classes have neither."""

    narrow: np.ndarray
    wide: np.ndarray


class Header(NamedTuple):
    runs: np.ndarray  # each row: class, power of two, first word, leaves
    planes: Planes
    lane_of_class: np.ndarray
    has_sums: bool
    lanes: Lanes
    members: np.ndarray  # for each power of two, the leaves that count under it; empty if all do


class Tile(NamedTuple):
    """The items' bitmaps and the columns' codes for the leaves at hand. Each is made when it is first needed."""

    bitmaps: np.ndarray
    has_bitmap: np.ndarray
    at_least: np.ndarray  # room for making a bitmap
    codes: np.ndarray
    has_codes: np.ndarray
    word_codes: np.ndarray  # room for decoding 64 leaves
    slots: np.ndarray  # room for listing a node's leaves
    lanes: np.ndarray  # and for their lanes, side by side


class Queue(NamedTuple):
    """Nodes that wait for their turn to be counted by popcounts."""

    parent: np.ndarray  # the leaves of the latest path but for its last item, padded with zeros
    nodes: np.ndarray
    masks: np.ndarray  # each node's leaves
    vectors: np.ndarray  # where each mask is not empty, in units of 8 words
    vector_counts: np.ndarray


class Histogram(NamedTuple):
    """The lanes for each code of some columns, over some leaves."""

    cells: np.ndarray
    running: np.ndarray  # sums of the cells
    has_running: np.ndarray  # by column
    leaves: np.ndarray
    has_column: np.ndarray
    width: np.ndarray  # how many columns it holds; the next two list them and their first cells
    columns: np.ndarray
    bases: np.ndarray


class Scratch(NamedTuple):
    stop: np.ndarray
    order: np.ndarray  # in which the nodes are counted
    node_columns: np.ndarray  # how many columns each node's candidates have
    tile: Tile
    queue: Queue
    histogram: Histogram


class Sweeps(NamedTuple):
    """Nodes, each with the columns whose histograms are wanted."""

    paths: np.ndarray
    offsets: np.ndarray  # node i has the sweeps from offsets[i] up to offsets[i + 1]
    columns: np.ndarray
    first_cell: np.ndarray  # of each sweep's histogram
    cell_of_code: np.ndarray  # laid out by `ItemTable.first_code`


class SweepScratch(NamedTuple):
    stop: np.ndarray
    bitmaps: np.ndarray  # a node's leaves in the tile at hand, and room for making them
    slots: np.ndarray
    lanes: np.ndarray
    codes: np.ndarray
    sums: np.ndarray  # of those leaves, and two more rows for parts of them
