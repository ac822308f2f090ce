"""How the level moves with a factor, in a few words. Every figure is an actual level, which a reader can check."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

from oocsd.report.stretches import Stretch, along, apart, least_rows
from oocsd.results.findings import Factor

Amount = Callable[[float], str]

_FINE, _COARSE = 6, 4  # stretches. Where the wiggles of the former hide a trend, the latter may show it
_LEAST_SHARE = 0.05  # a thinner end says little about the column
_SLACK = 0.25  # a move of less than this share of the whole range is no part of the shape
_OF_A_STEP = 0.9  # the variance that one cut must explain. That of a straight line's middle explains 0.75
_ALIKE = 0.5  # the least correlation at which actual and adjusted levels tell the same story
_MOST_APART = 2  # a line has room for no more
_UNEVEN = "goes up and down"
_DIFFERS = "the pattern differs with the other factors held equal"


def shape(factor: Factor, amount: Amount, name: str = "") -> list[str]:
    """Its clauses. `name` goes before each stretch of a scale."""
    scale, others = along(factor, _FINE, _LEAST_SHARE), apart(factor)
    sizeable = [one for one in others if one.size >= least_rows(factor)]
    if len(scale) < 2 or _range(scale) <= _SLACK * _range([*scale, *sizeable]):
        values = [*along(factor, 1), *others]
        named = [one for one in values if one.size >= least_rows(factor)]
        named = named if named and _range(named) else values
        return [_extremes(named, amount), *[_DIFFERS] * (_likeness(named) < _ALIKE)]
    halves = along(factor, 2, _LEAST_SHARE)
    is_step = len(scale) > 2 and _spread(halves) >= _OF_A_STEP * _spread(scale)
    if is_step:
        scale = halves
    elif _course([one.level for one in scale]) == _UNEVEN:
        scale = along(factor, _COARSE, _LEAST_SHARE)
    course = _course([one.level for one in scale])
    clauses = [_of_scale(course, scale, is_step, amount, name)]
    smooth = along(factor, _COARSE, _LEAST_SHARE, lambda one: one.adjusted)
    if _likeness(smooth) < _ALIKE and (adjusted := _course([one.adjusted for one in smooth])) != course:
        is_trend = adjusted in ("rises", "falls")
        clauses.append(f"but {adjusted} with the other factors held equal" if is_trend else _DIFFERS)
    usual = Stretch.of("", scale).level
    far = [one for one in sizeable if abs(one.level - usual) > _SLACK * _range(scale)]
    far = sorted(far, key=lambda one: -one.weight * (one.level - usual) ** 2)[:_MOST_APART]
    return clauses + [f"{amount(one.level)} where it is {one.text}" for one in far]


def _of_scale(course: str, scale: Sequence[Stretch], is_step: bool, amount: Amount, name: str) -> str:
    def at(one: Stretch) -> str:
        return f"{amount(one.level)} ({name}{one.text})"

    levels = [one.level for one in scale]
    top, bottom = scale[levels.index(max(levels))], scale[levels.index(min(levels))]
    if course in ("rises", "falls"):
        if is_step:
            return f"steps {'up' if course == 'rises' else 'down'} from {at(scale[0])} to {at(scale[1])}"
        moves = [(after - before) / ((levels[-1] - levels[0]) or 1) for before, after in pairwise(levels)]
        is_steady = len(scale) == _FINE and all(0 < move < 0.5 for move in moves)
        return f"{course}{' steadily,' * is_steady} from {at(scale[0])} to {at(scale[-1])}"
    if course == "peaks":
        return f"peaks at {at(top)}, and is lowest at {at(bottom)}"
    if course == "dips":
        return f"dips to {at(bottom)}, and is highest at {at(top)}"
    return f"{course}, between {at(bottom)} and {at(top)}"


def _course(levels: Sequence[float]) -> str:
    slack, negated = _SLACK * (max(levels) - min(levels)), [-level for level in levels]

    def rises(part: Sequence[float]) -> bool:
        return all(highest - level <= slack for highest, level in zip(accumulate(part, max), part))

    def peaks(part: Sequence[float]) -> bool:
        top = part.index(max(part))
        return rises(part[: top + 1]) and rises(part[top:][::-1])

    fits = {"rises": rises(levels), "falls": rises(negated), "peaks": peaks(levels), "dips": peaks(negated)}
    return next((course for course in fits if fits[course]), _UNEVEN)


def _extremes(values: Sequence[Stretch], amount: Amount) -> str:
    def named(level: float) -> str:
        tied = [one for one in values if one.level == level]
        more = f" and {len(tied) - 1} more" * (len(tied) > 1)
        return f"{max(tied, key=lambda one: one.size).text}{more} ({amount(level)})"

    levels = [one.level for one in values]
    if min(levels) == max(levels):
        return f"{amount(levels[0])} for every value"
    if len(values) == 2:
        return f"higher for {named(max(levels))} than for {named(min(levels))}"
    return f"highest for {named(max(levels))}, lowest for {named(min(levels))}"


def _range(stretches: Sequence[Stretch]) -> float:
    return max(one.level for one in stretches) - min(one.level for one in stretches)


def _spread(stretches: Sequence[Stretch]) -> float:
    usual = Stretch.of("", stretches).level
    return sum(one.weight * (one.level - usual) ** 2 for one in stretches)


def _likeness(stretches: Sequence[Stretch]) -> float:
    """The correlation of their actual and adjusted levels."""
    usual = Stretch.of("", stretches)
    moves = [(one.weight, one.level - usual.level, one.adjusted - usual.adjusted) for one in stretches]
    both = sum(weight * actual * adjusted for weight, actual, adjusted in moves)
    scale = (_spread(stretches) * sum(weight * adjusted**2 for weight, _, adjusted in moves)) ** 0.5
    return both / scale if scale else 0.0
