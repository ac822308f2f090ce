"""The columns that only tell the two sides apart."""

from oocsd.counting.histograms import histograms
from oocsd.query.sides import is_period
from oocsd.tree.schema import OTHER
from oocsd.verification.moves import Comparison

_MIRROR = 0.95  # the share of the sides' variance that such a column explains
_STRADDLING = 0.02  # or else the share of the rows whose value leaves their side open
_CALENDAR = 0.25  # suffices for a period: `month = 4` would compare other spans of time than the sides do
_FEW_LABELS = 12  # so few, such as releases, tell more than the side


def find_mirrors(comparison: Comparison) -> list[str]:
    """The columns whose values all but give away a row's side."""
    counter, lanes, places, found = comparison.counter, comparison.metric.lanes, comparison.data.columns, []
    for place, cells in zip(places, histograms(counter, lanes.measure, (((), one) for one in places))):
        column, rows = counter.forest.schema.columns[place], lanes.rows(cells).astype(float)
        if column.largest_other:  # the rarer values are all in one cell, and say nothing
            rows[:, OTHER] = 0
        before, after = rows[:, rows.any(axis=0)]
        sizes, by_chance = before + after, (len(before) - 1) / max(1, rows.sum() - 1)
        is_time = is_period(column.name, column.kind)
        is_telling = column.cuts is None and 2 < len(sizes) <= _FEW_LABELS and not is_time
        if not before.any() or not after.any() or by_chance > 0.5 or is_telling:
            continue
        unexplained = (
            (before * after / sizes).sum() * sizes.sum() / (before.sum() * after.sum()) / (1 - by_chance)
        )
        straddling = sizes[(before > 0) & (after > 0)].sum() / sizes.sum()
        if 1 - unexplained >= (_CALENDAR if is_time else 0.5 if straddling <= _STRADDLING else _MIRROR):
            found.append(column.name)
    return found
