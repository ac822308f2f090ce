"""From a forest to its factors."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from oocsd.columns.conditions import union_sql
from oocsd.counting.codebook import Codebook
from oocsd.counting.counter import Counter
from oocsd.factors.bands import Bands, bands_of
from oocsd.factors.design import Design
from oocsd.factors.fit import fit_effects
from oocsd.factors.leaves import MOST_LEAVES, read_leaves
from oocsd.factors.naming import name_band
from oocsd.factors.selection import StepwiseChoice
from oocsd.options.query import Query
from oocsd.results.findings import Factor, FactorBand, Factors
from oocsd.runtime.memory import release_freed_memory
from oocsd.stats.normal import log_chi_squared_tail
from oocsd.targets.target import Objective
from oocsd.tree.schema import Schema

_CHOOSING_BANDS = 16  # they show all but a few percent of a smooth effect, at a sixteenth of the work of 64
_FITTING_BANDS = 64  # a chart can still show so many
_BANDS_PER_ROOT = 2.5  # of the rows' cube root, which suits a histogram. Smoothing can bear more
_MOST_BANDS = 640  # of all candidates. The work grows with their square
_SPARE_CELLS = 200_000  # a table this small has all its columns tried, as one may matter only beside others
_WORTH_TRYING = math.log(0.01)  # otherwise, a column must be this far from chance on its own


def find_factors(
    counter: Counter, query: Query, objective: Objective, counts: Mapping[int, np.ndarray], hypotheses: int
) -> Factors | None:
    """`counts` has histograms by the place of their column, and `hypotheses` is the number of all columns.

    None for a metric such as AUC, which is no mean of rows.
    """
    forest, columns, root = counter.forest, counter.forest.schema.columns, objective.all_rows ** (1 / 3)
    if forest.has_mixed_leaves or not objective.has_row_terms:
        return None

    def bands(place: int, most: float) -> Bands:
        return bands_of(columns[place], objective.sizes(counts[place]), round(most))

    [level] = objective.plain_levels(objective.whole, query.positive).tolist()
    is_logit = objective.is_rate and 0 < level < 1
    base = math.log(level / (1 - level)) if is_logit else level
    nothing = Factors(explained=0.0, scale="logit" if is_logit else "plain", base=base, columns=[])
    coarse = {place: bands(place, min(_CHOOSING_BANDS, root)) for place in counts}
    if not (places := _candidates(coarse, counts, objective, [column.name for column in columns])):
        return nothing
    release_freed_memory()  # what the search has freed is of no use to other threads
    outcomes, cells = read_leaves(counter, query, objective, places)
    if not outcomes.weights.any() or not outcomes.total:
        return nothing
    # Half of alpha, since the findings have their own chance to be wrong.
    log_alpha = math.log(query.alpha / 2 / hypotheses)
    if not (
        chosen := StepwiseChoice(Design([coarse[one] for one in places], cells), outcomes, log_alpha).run()
    ):
        return nothing
    fine = [bands(places[one], min(_FITTING_BANDS, _BANDS_PER_ROOT * root)) for one in chosen]
    fit = fit_effects(Design(fine, [cells[one] for one in chosen]), outcomes, is_logit)
    factors = [
        Factor(
            column=columns[places[one]].name,
            share=fit.shares[rank],
            stand_ins=[columns[places[other]].name for other in chosen[one]],
            on_scale=fine[rank].on_scale,
            bands=[
                FactorBand(**figures, effect=effect, adjusted=adjusted)
                for figures, effect, adjusted in zip(
                    _figures(forest.schema, objective, places[one], fine[rank], counts[places[one]]),
                    fit.effects[rank],
                    fit.adjusted[rank],
                )
            ],
        )
        for rank, one in enumerate(chosen)
    ]
    rows = round(outcomes.rows.sum())
    return replace(
        nothing,
        explained=math.fsum(fit.shares),
        base=fit.base,
        columns=sorted(factors, key=lambda one: (-one.share, one.column)),
        sample_rows=rows if rows < forest.totals.rows else None,
    )


def _figures(
    schema: Schema, objective: Objective, place: int, bands: Bands, counts: np.ndarray
) -> Iterator[dict[str, Any]]:
    """For each band, the fields of `FactorBand` that are counted on all rows."""
    book = Codebook(place, schema.columns[place])
    has_rows = objective.sizes(counts) > 0
    pooled = bands.pooled(counts)
    weights = (objective.weights(pooled) / objective.weights(pooled).sum()).tolist()
    for band, (size, level) in enumerate(
        zip(objective.sizes(pooled).tolist(), objective.plain_levels(pooled, None).tolist())
    ):
        text, boxes = name_band(book, bands.of_cell == band, has_rows)
        sql = union_sql(boxes, schema.scope, schema.types)
        yield {
            "text": text,
            "sql": sql,
            "_boxes": boxes,
            "size": size,
            "weight": weights[band],
            "level": None if math.isnan(level) else level,
        }


def _candidates(
    bands: Mapping[int, Bands], counts: Mapping[int, np.ndarray], objective: Objective, names: list[str]
) -> list[int]:
    """The columns that stand out most on their own. Ties go by name, so that the order of columns cannot matter."""
    rows, log_p = objective.all_rows, {}
    for place, own in bands.items():
        if len(own) > 1:
            log_p[place] = log_chi_squared_tail(
                rows * objective.evidence.explained(own.pooled(counts[place])), len(own) - 1
            )
    ranked = sorted(log_p, key=lambda place: (round(log_p[place], 6), names[place]))
    spare = _SPARE_CELLS // min(rows, MOST_LEAVES)
    wanted = [place for rank, place in enumerate(ranked) if rank < spare or log_p[place] <= _WORTH_TRYING]
    return wanted[: np.searchsorted(np.cumsum([len(bands[place]) for place in wanted]), _MOST_BANDS, "right")]
