"""What is at stake: the sum of `--value` over each finding's rows, and over the positives among them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oocsd.counting.codebook import Codebooks
from oocsd.errors import find_name
from oocsd.options.query import Query
from oocsd.results.findings import Stake, Subgroup
from oocsd.text import counted
from oocsd.tree.forest import Forest
from oocsd.tree.planes import as_booleans
from oocsd.tree.schema import Schema
from oocsd.tree.selection import All, mask_of


def value_column(schema: Schema, query: Query) -> str | None:
    """As the forest spells it."""
    return query.value and find_name(
        query.value, schema.measures, "measure", " (for --value, rebuild the store with --measure)"
    )


def with_stakes(
    subgroups: Sequence[Subgroup], forest: Forest, query: Query
) -> tuple[list[Subgroup], Stake, list[str]]:
    """With the stake of all rows, and notes. A row counts as often as its count, trials or weight say."""
    name, objective = value_column(forest.schema, query), forest.objective(query)
    listed = [one for parent in subgroups for one in (parent, *(parent.within or ()))]
    books, measure = Codebooks(forest.schema.columns), list(forest.schema.measures).index(str(name))
    boxes = [All(()), *(All(books.box(one.conditions)) for one in listed)]
    has_positives = objective.is_rate and objective.has_row_terms
    sums, missing = np.zeros((len(boxes), 2)), 0
    for segment in forest.segments:
        loaded = segment.load()
        header, values = loaded.planes | loaded.fine, loaded.values(measure).astype(float)
        amounts = np.zeros((2, len(values)))
        for slots, classes, stats in loaded.entries():
            own = values.take(slots)
            missing += int(stats[0][~np.isfinite(own)].sum())
            y, d = (
                objective.row_terms(classes, stats)
                if has_positives or forest.schema.target.option == "weight"
                else (0, 1)
            )
            amounts[:, slots] += (
                stats[0]
                * np.nan_to_num(own, posinf=0, neginf=0)
                * np.array(np.broadcast_arrays(d, y, own)[:2])
            )
        sums += [amounts @ as_booleans(mask_of(box, header)) for box in boxes]
    stakes = iter(Stake(total, positives if has_positives else None) for total, positives in sums.tolist())

    def staked(one: Subgroup) -> Subgroup:
        return replace(one, stake=next(stakes), within=one.within and list(map(staked, one.within)))

    whole = next(stakes)
    notes = [f"{name!r} is missing in {counted(missing, 'row')}, which add nothing to the sums."]
    return list(map(staked, subgroups)), whole, notes if missing else []
