"""The columns whose values must differ between old and new rows: dates, counters and keys."""

import math
import re

import numpy as np

from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS
from oocsd.counting.histograms import fine_bins
from oocsd.readers.keys import is_named_as_key
from oocsd.text import words_of
from oocsd.tree.schema import FIRST_VALUE, Column

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")  # Parquet may hold dates as text
_CALENDAR_NAMES = re.compile(r"(week ?)?day|day of (week|month|year)|week|month|quarter|year")
_STEP_NAMES = re.compile(
    r"(?!.*\bper\b)(.* )?(date|day|week|month|quarter|year|period|season|batch|run|snapshot)( (id|no|number|name))?"
)
_OVERLAP = 0.05  # of the rows. A cut seldom falls just between two files, and a few rows come late
_BEYOND_CHANCE = 10.0  # minus the log of the chance that so many of the latest rows are all new
_YEAR = 365 * 86400e6  # a date within so many microseconds of 1970 was read in the wrong unit, or is a blank
_STAMP = 1e7  # 20240131 and seconds since 1970 are larger
_MANY_VALUES = 100


def is_clock(column: Column, cells: np.ndarray) -> bool:
    """From its histogram, `[old or new, cell]`."""
    name, is_ordered = words_of(column.name), column.cuts is not None
    is_key = is_named_as_key(name, surely=True) and len(column.labels) > _MANY_VALUES
    if is_key or _CALENDAR_NAMES.fullmatch(name):
        return True
    values = fine_bins(column, cells) if is_ordered else cells[:, FIRST_VALUE + np.argsort(column.labels)]
    if not values.any(axis=1).all():
        return False
    is_apart = np.minimum(*(values / values.sum(axis=1, keepdims=True))).sum() <= _OVERLAP
    if column.kind in DATE_KINDS or (not is_ordered and all(map(_ISO_DATE.match, column.labels))):
        later = values[1, np.flatnonzero(values[0])[-1] + 1 :].sum()
        has_run_on = later * math.log(values.sum() / values[1].sum()) >= _BEYOND_CHANCE
        return bool(has_run_on or (is_apart and (not column.extent or abs(column.extent[0]) > _YEAR)))
    return bool(
        is_apart and (_STEP_NAMES.fullmatch(name) or (column.all_cuts and _counts_on(column, values)))
    )


def _counts_on(column: Column, bins: np.ndarray) -> bool:
    """Whether the new numbers go on from the old at the same pace. A change of unit would stretch them."""
    if column.kind not in NUMBER_KINDS or not column.extent:
        return False
    tops, rows = np.array([*map(float, column.all_cuts), column.extent[1]]), bins.sum(axis=1)
    (old_low, old_high), (new_low, new_high) = (
        tops[np.searchsorted(own.cumsum(), [0.1 * own.sum(), 0.9 * own.sum()])] for own in bins
    )
    if new_low <= old_high:
        return False
    if old_low >= _STAMP and new_high < 1.1 * old_low:
        return True
    if (tops % 1).any():
        return False
    if len(column.points) == len(tops):  # few steps, each with about as many rows. 0 and 1 are a flag
        is_even = all(own.max() <= 3 * own[own > 0].min() for own in bins)
        return bool(is_even and (np.diff(tops) == 1).all() and tops[-1] > 1)
    old_pace, new_pace = np.array([old_high - old_low, new_high - new_low]) / rows
    return bool(old_high - old_low >= _MANY_VALUES and old_pace / 1.5 <= new_pace <= 1.5 * old_pace)
