"""How the target varies along single columns: in the whole table, and within a finding's other conditions."""

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from oocsd.columns.conditions import shown
from oocsd.counting.codebook import Codebook, Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import fine_bins, histograms
from oocsd.factors.bands import LEAST_ROWS_TO_NAME
from oocsd.factors.naming import label_text, others_text, span_text
from oocsd.results.findings import Band, Profile, Subgroup
from oocsd.search.problem import Problem
from oocsd.stats.critical import critical_value
from oocsd.targets.target import Objective
from oocsd.tree.schema import FIRST_VALUE, MISSING, OTHER

_MOST_COLUMNS = 6  # the report's room for charts, as are the next two
_MOST_BINS = 10
_MOST_LABELS = 8
_MOST_LANES_HELD = 400  # of all columns' histograms, which is a few MB
_ROWS_PER_FINE_BIN = 20  # with fewer, fine bins would explain the noise
_TAIL_BINS = 8  # so many at an end may be empty by chance


def column_histograms(problem: Problem) -> dict[int, np.ndarray]:
    """Of all rows, by the place of each column. Of very many columns, only the most telling are kept."""
    objective, sweeps = problem.objective, (((), place) for place in problem.places)
    found = zip(problem.places, histograms(problem.counter, objective.measure, sweeps))
    if len(problem.places) <= (most := max(2 * _MOST_COLUMNS, _MOST_LANES_HELD // objective.measure.lanes)):
        return dict(found)

    def beyond_chance(pair: tuple[int, np.ndarray]) -> float:
        filled = int(np.count_nonzero(objective.sizes(pair[1])))
        return (objective.evidence.explained(pair[1]) * objective.all_rows - filled) / max(1, filled) ** 0.5

    return dict(heapq.nlargest(most, found, key=beyond_chance))


def strongest_columns(problem: Problem, counts: Mapping[int, np.ndarray]) -> list[Profile]:
    """Those that explain most of the target on their own, as far as that is more than chance would."""
    objective, columns = problem.objective, problem.counter.forest.schema.columns
    rows, ranked = objective.all_rows, []
    for place, cells in counts.items():
        book = Codebook(place, columns[place])
        is_sparse = book.column.cuts is not None and rows < _ROWS_PER_FINE_BIN * cells.shape[1]
        groups = _band_counts(book, _band_edges(book), cells) if is_sparse else cells
        freedom = np.count_nonzero(objective.sizes(groups)) - 1
        explained, by_chance = objective.evidence.explained(groups), freedom / max(1, rows - 1)
        needed = (freedom**0.5 + critical_value(problem.query.alpha, len(problem.places)) ** 0.5) ** 2
        if freedom and by_chance < 0.5 and explained * rows > needed:
            ranked.append(((explained - by_chance) / (1 - by_chance), book, cells))
            ranked = sorted(ranked, key=lambda entry: (-entry[0], entry[1].column.name))[:_MOST_COLUMNS]
    return [
        replace(profile_of(objective, book, cells), explained=float(share)) for share, book, cells in ranked
    ]


def with_profiles(driver: Subgroup, counter: Counter, objective: Objective) -> Subgroup:
    """With the level along each of its ordered columns, where its other conditions are met."""
    columns, conditions = counter.forest.schema.columns, driver.conditions
    books, used = Codebooks(columns), {one.column for one in conditions}
    ordered = [
        Codebook(*one)
        for one in enumerate(columns)
        if one[1].name in used and (one[1].cuts is not None or one[1].sequence)
    ]
    ordered.sort(key=lambda book: book.column.name)
    sweeps = [
        (books.box(one for one in conditions if one.column != book.column.name), book.place)
        for book in ordered
    ]
    profiles = tuple(
        profile_of(objective, book, cells, driver)
        for book, cells in zip(ordered, histograms(counter, objective.measure, sweeps))
    )
    return replace(driver, profiles=profiles)


def profile_of(
    objective: Objective, book: Codebook, cells: np.ndarray, driver: Subgroup | None = None
) -> Profile:
    inside: Collection[int] = ()
    own = [one for one in (driver.conditions if driver else ()) if one.column == book.column.name]
    if book.column.sequence:
        values = [value for value in book.column.sequence if value in book.codes]
        texts, counts = list(map(str, values)), cells.take([book.codes[value] for value in values], axis=1)
        inside = [place for place, value in enumerate(values) if own and value in own[-1].values]
    elif book.column.cuts is None:
        texts, counts = _label_bands(objective, book, cells)
    else:
        span = book.span(own) if driver else None
        texts, counts, starts = _ordered_bands(book, cells, span or ())
        if span:
            inside = [place for place, start in enumerate(starts) if span[0] <= start < span[1]]
        else:
            singles = [*book.words.values(), book.missing]
            inside = [len(starts) + place for place, one in enumerate(singles) if one in own]
    label = driver.label if driver else _most_marked_class(objective, counts)
    levels, sizes = objective.plain_levels(counts, label).tolist(), objective.sizes(counts).tolist()
    bands = (
        Band(text=text, size=size, level=None if np.isnan(level) else level, is_inside=place in inside)
        for place, (text, size, level) in enumerate(zip(texts, sizes, levels))
    )
    return Profile(column=book.column.name, bands=tuple(band for band in bands if band.size), label=label)


def _most_marked_class(objective: Objective, counts: np.ndarray) -> str | None:
    claims = objective.claims(counts)
    return claims[int(objective.evidence.score(counts).argmax())].label if claims else None


def _ordered_bands(
    book: Codebook, cells: np.ndarray, more_edges: Sequence[int] = ()
) -> tuple[list[str], np.ndarray, list[int]]:
    """Their texts, counts and first fine bins. Words and missing cells come last, and have no bins."""
    edges, end = _band_edges(book, more_edges), len(book.column.all_cuts) + 1
    spans = list(pairwise(edges))
    # The other conditions may leave no rows at either end.
    filled = np.flatnonzero(fine_bins(book.column, cells).any(axis=0))
    first, last = (filled[0], filled[-1] + 1) if len(filled) else (0, end)
    is_cut_off = [first > _TAIL_BINS, last < end - _TAIL_BINS]
    told = [
        (max(low, first) if is_cut_off[0] else low, min(high, last) if is_cut_off[1] else high)
        for low, high in spans
    ]
    words = ("other text" if code == OTHER else shown(one.value, "text") for code, one in book.words.items())
    return (
        [*(span_text(book, *span) if span[0] < span[1] else "" for span in told), *words, "missing"],
        _band_counts(book, edges, cells),
        edges[:-1],
    )


def _band_edges(book: Codebook, more: Sequence[int] = ()) -> list[int]:
    column = book.column
    edges = {book.cut_numbers[(column.cuts or ())[cut]] + 1 for cut in column.kept_cuts(_MOST_BINS + 2)}
    edges |= {number + side for number, value in column.points if value in column.specials for side in (0, 1)}
    return sorted({0, *edges, *more, len(column.all_cuts) + 1})


def _band_counts(book: Codebook, edges: list[int], cells: np.ndarray) -> np.ndarray:
    bins = np.add.reduceat(fine_bins(book.column, cells), edges[:-1], axis=1)
    return np.ascontiguousarray(np.hstack([bins, cells[:, [*book.words, MISSING]]]))


def _label_bands(objective: Objective, book: Codebook, cells: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The values that the target differs most in, the highest first, and then all others together."""
    column, sizes = book.column, objective.sizes(cells)
    texts = {code: label_text(column, column.value(code)) for code in range(FIRST_VALUE, column.codes)}
    codes = sorted((code for code in texts if sizes[code] >= LEAST_ROWS_TO_NAME), key=texts.__getitem__)
    others = np.ascontiguousarray(objective.whole - cells[:, codes])
    marked = np.maximum(objective.evidence.score(cells.take(codes, axis=1)), objective.evidence.score(others))
    named = [codes[place] for place in np.argsort(-marked, kind="stable")[:_MOST_LABELS]]
    levels = objective.levels(cells)
    named.sort(key=lambda code: (-levels[code], texts[code]))
    rest = cells[:, sorted({OTHER, *texts} - set(named))].sum(axis=1)
    counts = np.column_stack([cells[:, named], rest, cells[:, MISSING]])
    return [*(texts[code] for code in named), others_text(column), "missing"], np.ascontiguousarray(counts)
