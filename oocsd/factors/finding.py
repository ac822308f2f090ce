"""From a forest to its factors."""

import math
from collections.abc import Mapping

import numpy as np

from oocsd.columns.conditions import union_sql
from oocsd.counting.codebook import Codebook
from oocsd.counting.counter import Counter
from oocsd.factors.bands import Bands, bands_of
from oocsd.factors.design import Design
from oocsd.factors.fit import fit_effects
from oocsd.factors.leaves import MOST_LEAVES, read_leaves
from oocsd.factors.naming import name_band
from oocsd.factors.selection import Selection
from oocsd.options.query import Query
from oocsd.results.findings import Factor, FactorBand, Factors
from oocsd.stats.normal import log_chi_squared_tail
from oocsd.targets.target import Objective

_CHOOSING_BANDS = 16  # they show all but a few percent of a smooth effect, at a sixteenth of the work of 64
_FITTING_BANDS = 64
_MOST_BANDS = 640  # of all candidates. The work grows with their square
_SPARE_CELLS = 200_000  # a table this small has all its columns tried, as one may matter only beside others
_WORTH_TRYING = math.log(0.01)  # otherwise, a column must be this far from chance on its own


def find_factors(
    counter: Counter, query: Query, objective: Objective, counts: Mapping[int, np.ndarray]
) -> Factors | None:
    """`counts` has each column's histogram, by its place. None for a metric such as AUC, which is no mean of rows."""
    forest, columns = counter.forest, counter.forest.schema.columns
    if forest.has_mixed_leaves or not objective.has_row_terms:
        return None
    root = objective.all_rows ** (1 / 3)
    sizes = {place: objective.sizes(cells) for place, cells in counts.items()}
    coarse = {
        place: bands_of(columns[place], sizes[place], min(_CHOOSING_BANDS, round(root))) for place in counts
    }
    [level] = objective.plain_levels(objective.whole, query.positive).tolist()
    is_logit = objective.is_rate and 0 < level < 1
    nothing = Factors(
        explained=0.0,
        scale="logit" if is_logit else "plain",
        base=math.log(level / (1 - level)) if is_logit else level,
        columns=[],
    )
    if not (places := _candidates(coarse, counts, objective, [column.name for column in columns])):
        return nothing
    outcomes, cells = read_leaves(counter, query, objective, places)
    if not outcomes.weights.any() or not outcomes.total:
        return nothing
    log_alpha = math.log(
        query.alpha / 2 / len(counts)
    )  # half, since the findings have their own chance to be wrong
    design = Design([coarse[place] for place in places], cells)
    if not (chosen := Selection(design, outcomes, log_alpha).run()):
        return nothing
    most = min(_FITTING_BANDS, round(2.5 * root))
    fine = [bands_of(columns[places[one]], sizes[places[one]], most) for one in chosen]
    fit = fit_effects(Design(fine, [cells[one] for one in chosen]), outcomes, is_logit)
    factors = []
    for (one, stand_ins), bands, effects, adjusted, share in zip(
        chosen.items(), fine, fit.effects, fit.adjusted, fit.shares.tolist()
    ):
        book, own = Codebook(places[one], columns[places[one]]), counts[places[one]]
        pooled = bands.pooled(own)
        levels, listed = objective.plain_levels(pooled, query.positive).tolist(), []
        for band, size in enumerate(objective.sizes(pooled).tolist()):
            text, boxes = name_band(book, bands.of_cell == band, sizes[places[one]] > 0)
            listed.append(
                FactorBand(
                    text=text,
                    sql=union_sql(boxes, forest.schema.scope, forest.schema.types),
                    size=size,
                    level=None if math.isnan(levels[band]) else levels[band],
                    adjusted=float(adjusted[band]),
                    effect=float(effects[band]),
                )
            )
        others = [columns[places[other]].name for other in stand_ins]
        factors.append(
            Factor(
                column=book.column.name, share=share, stand_ins=others, on_scale=bands.on_scale, bands=listed
            )
        )
    rows = round(outcomes.rows.sum())
    return Factors(
        explained=float(fit.shares.sum()),
        scale=nothing.scale,
        base=fit.base,
        columns=sorted(factors, key=lambda one: -one.share),
        sample_rows=rows if rows < forest.totals.rows else None,
    )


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
