"""One reading of a segment through a lens, in the form that each of its readers needs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oocsd.runtime.caching import cached_property
from oocsd.targets.target import Input
from oocsd.tree.header import Group, filled_slots, groups_by_run, packed
from oocsd.tree.leaves import Leaves, concatenate
from oocsd.tree.lens import Lens
from oocsd.tree.levels import leaf_planes
from oocsd.tree.measure_tests import fine_with, levels_with
from oocsd.tree.planes import as_bitmap, as_booleans, decode_planes, encode_planes, fine_planes_of, planes_of
from oocsd.tree.selection import Selection, items_in, mask_of
from oocsd_storage import Arrays, DataBlock

Read = Callable[[DataBlock], Arrays]

# Under these shares of the leaves, packing repays itself in the passes that follow. Sums skip masked leaves.
_LEAST_UNMASKED, _LEAST_UNMASKED_SUMS = 0.7, 0.3


class Entries(NamedTuple):
    """Some slots, as `Target.encode` gives their rows. A slot may be in several, as with successes and failures."""

    slots: np.ndarray
    classes: np.ndarray
    stats: np.ndarray


class Loaded:
    """Each block is read when it is first needed, and only once."""

    def __init__(
        self, blocks: Mapping[str, DataBlock], lens: Lens, read: Read, columns: Collection[int] | None
    ) -> None:
        """Given `columns`, no others need have planes."""
        self._blocks, self._lens, self._read, self._columns = blocks, lens, read, columns
        self.key = id(blocks)  # the same for each reading of one segment

    @cached_property
    def levels(self) -> Arrays:
        levels = self._read(self._blocks["levels"])
        codes = [one.codes_of(self.values(one.measure)) for one in self._lens.measure_tests]
        return levels_with(levels, codes) if codes else levels

    @cached_property
    def fine(self) -> Arrays:
        fine, tests = (
            self._read(self._blocks["fine"]) if "fine" in self._blocks else {},
            self._lens.measure_tests,
        )
        return fine_with(fine, len(tests)) if fine and tests else fine

    @cached_property
    def planes(self) -> Arrays:
        return leaf_planes(self.levels, self._columns)

    def header(self, with_fine: bool, with_stats: bool, may_mask: bool = False) -> Arrays:
        """It has `stats` only if its leaves have sums.

        If few leaves go, it may be the stored header with a `mask` of those that stay, which needs no packing.
        """
        arrays = self._planes_with(with_fine)
        if self.is_as_stored or (may_mask and self.dense_mask is not None):
            arrays |= {"runs": self.class_runs} | (self._stats if with_stats else {})
            return arrays if self.is_as_stored else arrays | {"mask": self._mask}
        groups, stats = self.by_target()
        return packed(arrays, groups) | stats

    def by_target(self) -> tuple[list[Group], Arrays]:
        """The slots of each run of its header, and their `stats` if they have sums."""
        if not self._lens.needs_cells and "stats" not in self._blocks:
            return self._regrouped(self._by_power(self._classes(), self.levels.get("rows"))), {}
        entries = list(self.entries())
        if len(entries[0].stats) == 1:
            return self._regrouped([run for one in entries for run in self._groups_of(one)]), {}
        [(slots, _, stats)] = entries
        return [Group(0, 0, 0, as_bitmap(self._spread(slots, True)))], {"stats": stats}

    def by_stored_run(self) -> tuple[list[Group], Arrays]:
        """The selected slots of each, and their `stats` if the segment has sums."""
        stats = self._stats and {
            "stats": self._stats["stats"].take(np.flatnonzero(as_booleans(self._mask)), axis=1)
        }
        return groups_by_run(self.levels["runs"], self._mask), stats

    def header_of(self, entries: Entries, with_fine: bool) -> Arrays:
        """For some of its slots, by other classes."""
        return packed(self._planes_with(with_fine), self._groups_of(entries))

    def summed_entries(self) -> Entries:
        """Its `entries`, if its leaves have sums. The statistics may be in a narrower type."""
        if not self._has_stored_runs:
            return next(self.entries())
        stats, slots = self._stats["stats"], np.flatnonzero(as_booleans(self._mask))
        stats = stats if len(slots) == stats.shape[1] else stats.take(slots, axis=1, mode="wrap")
        return Entries(slots, np.zeros(len(slots), np.uint8), stats)

    def entries(self) -> Iterator[Entries]:
        (slots, cells), target = self.cells(), self._lens.target
        has_target = np.isfinite(cells["amount"]) if "amount" in cells else cells["class"] >= 0
        if not has_target.all():
            slots, cells = slots[has_target], {name: one[has_target] for name, one in cells.items()}
        if target and self._lens.needs_cells and len(slots):
            encoded = target.encode(*(cells[name] for name in target.inputs))
        else:
            stats = self._stats["stats"].take(slots, axis=1) if self._stats else self.rows(slots)[None]
            encoded = iter([(cells["class"], stats.astype(np.int64, copy=False))])
        for classes, stats in encoded:
            is_kept = np.all(
                [stats[0] > 0, *(test(stats) for test in self._lens.tests if len(slots))], axis=0
            )
            if self._lens.groups and len(stats) > 1:
                stats = np.vstack([stats, self._places(self._lens.groups).take(slots)])
            entries = Entries(slots, np.broadcast_to(classes, len(slots)), stats)
            yield entries if is_kept.all() else Entries(*(one.compress(is_kept, axis=-1) for one in entries))

    def cells(self) -> tuple[np.ndarray, dict[Input, np.ndarray]]:
        """The selected slots, and the cells that make their target. The class is -1 where there is none."""
        slots = np.flatnonzero(as_booleans(self._mask))
        classes = np.full(64 * len(self._mask), -1, np.int16)
        for group in self._classes():
            np.copyto(
                classes[64 * group.start :][: 64 * len(group.mask)],
                group.label,
                where=as_booleans(group.mask),
            )
        cells: dict[Input, np.ndarray] = {"class": classes.take(slots)}
        for name, number in self._lens.measures.items():
            cells[name] = self.values(number).take(slots).astype(float, copy=False)
        for name, labels in self._lens.labelled.items():
            cells[name] = self._places(labels).take(slots)
        return slots, cells

    def values(self, measure: int) -> np.ndarray:
        return self._read(self._blocks[f"measure {measure}"])["values"]

    def rows(self, slots: np.ndarray) -> np.ndarray:
        """How many rows of the source each slot stands for."""
        _, powers, first_words, _ = self.levels["runs"].T
        rows = (
            decode_planes(self.levels["rows"]).take(slots).astype(np.int64)
            if "rows" in self.levels
            else np.ones(len(slots), np.int64)
        )
        return (
            rows << powers[np.searchsorted(64 * first_words, slots, side="right") - 1]
            if powers.any()
            else rows
        )

    def count_rows(self) -> int:
        """All that are stored. This needs no kernel."""
        if self._stats:
            return int(self._stats["stats"][0].sum())
        return int(self.rows(np.flatnonzero(as_booleans(filled_slots(self.levels)))).sum())

    def leaves(self, with_fine: bool = False, as_stored: bool = False, with_values: bool = False) -> Leaves:
        """In no particular order. `as_stored`, they also have their origins and values."""
        header, columns = self._planes_with(with_fine), len(self.levels["widths"])
        refined = tuple(one for one in range(columns + as_stored) if len(fine_planes_of(header, one)))
        planes = [
            *(planes_of(header, one) for one in range(columns)),
            *(fine_planes_of(header, one) for one in refined),
        ]
        measures = sum(name.startswith("measure") for name in self._blocks) if as_stored or with_values else 0
        parts = []
        for slots, classes, stats in self.entries():
            is_small = max(map(len, planes)) <= 8 and classes.max(initial=0) < 256
            codes = np.empty((1 + len(planes), len(slots)), np.uint8 if is_small else np.uint16)
            codes[0] = classes
            for row, own in zip(codes[1:], planes):
                row[:] = decode_planes(own).take(slots)
            values = (
                np.array([self.values(one).take(slots) for one in range(measures)], float)
                if measures
                else None
            )
            parts.append(Leaves(codes, stats, refined, values))
        return concatenate(parts)

    @cached_property
    def _stats(self) -> Arrays:
        return self._read(self._blocks["stats"]) if "stats" in self._blocks else {}

    @cached_property
    def _mask(self) -> np.ndarray:
        mask = (
            self._read(self._blocks["mask"])["mask"] if "mask" in self._blocks else filled_slots(self.levels)
        )
        return mask & self._mask_of(self._lens.selection) if self._lens.selection else mask

    @property
    def is_as_stored(self) -> bool:
        return self._has_stored_runs and not self._lens.selection and "mask" not in self._blocks

    @property
    def _has_stored_runs(self) -> bool:
        """Whether the lens at most takes leaves out of them."""
        return "rows" not in self.levels and not self._lens.reweighs

    @property
    def dense_mask(self) -> np.ndarray | None:
        """The slots that stay of the stored runs, unless those are all, or so few that packing pays."""
        if not self._has_stored_runs or not (self._lens.selection or "mask" in self._blocks):
            return None
        least = _LEAST_UNMASKED_SUMS if "stats" in self._blocks else _LEAST_UNMASKED
        if (
            self._lens.selection
            and np.bitwise_count(self._mask).sum() < least * self.levels["runs"][:, 3].sum()
        ):
            return None
        return self._mask

    def _mask_of(self, selection: Selection) -> np.ndarray:
        is_fine = any(item.fine_bits for item in items_in(selection))
        return mask_of(selection, self._selecting_planes | (self.fine if is_fine else {}))

    @cached_property
    def _selecting_planes(self) -> Arrays:
        return leaf_planes(self.levels, self._lens.columns)

    def _planes_with(self, fine: bool) -> Arrays:
        return self.planes | (self.fine if fine else {})

    def _places(self, selections: Sequence[Selection]) -> np.ndarray:
        """For each slot, which of them takes it, or -1."""
        places = np.full(64 * len(self._mask), -1, np.int16)
        for place, selection in enumerate(selections):
            np.copyto(places, place, where=as_booleans(self._mask_of(selection)))
        return places

    def _regrouped(self, runs: list[Group]) -> list[Group]:
        """Each is parted among the lens's groups."""
        if not (masks := list(map(self._mask_of, self._lens.groups))):
            return runs
        return [
            run._replace(
                label=run.label * len(masks) + group, mask=run.mask & mask[run.start :][: len(run.mask)]
            )
            for run in runs
            for group, mask in enumerate(masks)
        ]

    @property
    def class_runs(self) -> np.ndarray:
        """A store counts its classes from 1, and has the rows without one under 0."""
        runs = self.levels["runs"]
        return runs if self._lens.target is None else (runs - [1, 0, 0, 0])[runs[:, 0] > 0]

    def _classes(self) -> list[Group]:
        if (classes := self._lens.classes) is None:
            return groups_by_run(self.class_runs, self._mask)
        return [Group(label, 0, 0, self._mask & self._mask_of(one)) for label, one in enumerate(classes)]

    def _groups_of(self, entries: Entries) -> list[Group]:
        classes = self._spread(entries.slots, entries.classes.astype(np.int16))
        labels = np.flatnonzero(np.bincount(entries.classes)).tolist()
        groups = [Group(label, 0, 0, as_bitmap(classes == label)) for label in labels]
        return self._by_power(groups, encode_planes(self._spread(entries.slots, entries.stats[0])))

    @staticmethod
    def _by_power(groups: list[Group], rows: np.ndarray | None) -> list[Group]:
        """`rows` are the planes of each slot's rows, unless all have one."""
        if rows is None:
            return groups
        return [
            group._replace(
                power=group.power + power, mask=group.mask & plane[group.start :][: len(group.mask)]
            )
            for group in groups
            for power, plane in enumerate(rows)
        ]

    def _spread(self, slots: np.ndarray, cells: np.ndarray | bool) -> np.ndarray:
        """Over all slots, with zeros in the others."""
        spread = np.zeros(64 * len(self._mask), np.result_type(cells))
        spread[slots] = cells
        return spread
