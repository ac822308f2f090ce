"""A factor's many bands, pooled into the few stretches that a sentence or a chart can tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from oocsd.columns.conditions import Condition, in_full
from oocsd.results.findings import Factor, FactorBand

_LEAST_ROWS = 30  # the level of fewer is mostly noise
_MOST_OF_ALL = 0.1  # a short table must do with fewer, or it would have one stretch


@dataclass(frozen=True)
class Stretch:
    text: str
    size: int
    weight: float
    level: float
    adjusted: float
    _boxes: Sequence[tuple[Condition, ...]]

    @classmethod
    def of(cls, text: str, bands: "Sequence[FactorBand | Stretch]") -> Self:
        weight = sum(one.weight for one in bands)
        level = sum(one.weight * (one.level or 0) for one in bands) / weight
        adjusted = sum(one.weight * one.adjusted for one in bands) / weight
        boxes = [box for one in bands for box in one._boxes]
        return cls(text, sum(one.size for one in bands), weight, level, adjusted, boxes)

    @property
    def rule(self) -> str:
        """Neighbouring ranges become one, and so do labels."""
        boxes = list(self._boxes[:1])
        for box in self._boxes[1:]:
            last, first = boxes[-1][-1], box[0]
            if last.op == "<=" and first == replace(last, op=">"):
                boxes[-1] = (*boxes[-1][:-1], *box[1:]) or (replace(last, op="is not missing", value=None),)
            elif {last.op, first.op} <= {"=", "in"} and last.kind == first.kind:
                boxes[-1] = (replace(last, op="in", value=(*last.values, *first.values)),)
            else:
                boxes.append(box)
        return in_full(boxes)


def least_rows(factor: Factor) -> float:
    """Of a level that is worth quoting."""
    return min(_LEAST_ROWS, _MOST_OF_ALL * sum(one.size for one in factor.bands))


def apart(factor: Factor) -> list[Stretch]:
    """Its labels, or the codes and missing cells beside its scale."""
    return [Stretch.of(one.text, [one]) for one in factor.bands[factor.on_scale :] if one.weight]


def along(
    factor: Factor, most: int, least_share: float = 0, by: Callable[[Stretch], float] = lambda one: one.level
) -> list[Stretch]:
    """Its scale in `most` stretches or fewer. The neighbours that differ least go together (Ward), so a step stays.

    `least_share` is of the rows outside the largest band, which may be a 0 that nearly all have.
    """
    bands = [one for one in factor.bands[: factor.on_scale] if one.weight]
    least = max(least_rows(factor), least_share * sum(sorted(one.size for one in bands)[:-1]))
    stretches, edges = [Stretch.of("", [one]) for one in bands], list(range(len(bands) + 1))

    def cost(place: int) -> float:
        one, other = stretches[place : place + 2]
        return (by(one) - by(other)) ** 2 / (1 / one.weight + 1 / other.weight)

    while len(stretches) > min(2, most):
        joints = range(len(stretches) - 1)
        thinnest = min(range(len(stretches)), key=lambda place: stretches[place].size)
        if stretches[thinnest].size < least:
            joints = joints[max(0, thinnest - 1) : thinnest + 1]
        elif len(stretches) <= most:
            break
        place = min(joints, key=cost)
        stretches[place : place + 2] = [Stretch.of("", stretches[place : place + 2])]
        del edges[place + 1]
    return [Stretch.of(_text(bands, start, end), bands[start:end]) for start, end in pairwise(edges)]


def _text(bands: Sequence[FactorBand], start: int, end: int) -> str:
    """Bands read "up to 2", "3", "4 to 9" and "over 9"."""
    first, last = bands[start].text, bands[end - 1].text
    if end - start == 1:
        return first
    if end - start == len(bands):
        return "any other value"
    if last.startswith("over "):
        return f"over {bands[start - 1].text.rpartition(' to ')[2]}"
    return f"{first.partition(' to ')[0]} to {last.rpartition(' to ')[2]}"
