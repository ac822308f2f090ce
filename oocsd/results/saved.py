"""Reading a saved result back. docs/store-format.md describes the file."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from oocsd.columns.conditions import Condition, describe
from oocsd.columns.types import ColumnType
from oocsd.errors import DataError, UsageError
from oocsd.options.groups import MAX_DIVERSE_K, TARGET_OPTIONS, ModelOptions, RankingOptions
from oocsd.qualities import QUALITIES
from oocsd.results.findings import RESULT_FORMAT, SCALES, ChangeKind, Figures, Level, Move, Scale
from oocsd.results.migration import upgrade_result
from oocsd.results.witnesses import Witnesses, target_fingerprint
from oocsd.text import counted, percent


@dataclass(frozen=True)
class SavedChange:
    """What a finding of `diff` claimed."""

    kind: ChangeKind
    is_down: bool
    scales: tuple[Scale, ...]
    move: Move


@dataclass(frozen=True)
class SavedSides:
    tests: tuple[str, str] | None  # None where they were two sources
    is_total: bool
    is_experiment: bool


@dataclass(frozen=True)
class SavedRule:
    description: str
    boxes: tuple[tuple[Condition, ...], ...]  # a subgroup is one box
    figures: Figures
    is_nested: bool = False  # in the last one before it that is not
    hypotheses: int | None = None  # for a driver
    change: SavedChange | None = None
    is_union: bool = False
    doubt: str | None = None  # the verdict on a plan that did not hold


@dataclass(frozen=True)
class Saved:
    target: str
    where: str | None
    target_options: dict[str, Any]
    has_amounts: bool
    classes: tuple[str, ...]
    source: str
    goal: dict[str, Any]  # as it was saved
    question: RankingOptions  # the same, but without a quality that is unknown here
    alpha: float
    types: dict[str, ColumnType]
    rules: list[SavedRule]
    is_ordered: bool  # each rule is judged among the rows that the earlier ones leave
    searched: int | None  # the descriptions that the rules were chosen from, if that is known
    witnesses: Witnesses | None
    witnessed_rows: int
    witnessed_target: list[float]
    model: ModelOptions | None
    unit: str | None
    sides: SavedSides | None

    @property
    def has_unions(self) -> bool:
        """Its rules are a bump's, whose boxes may overlap."""
        return any(rule.is_union for rule in self.rules)

    @property
    def partitions(self) -> list[str]:
        return [name for name, type in self.types.items() if type.in_path]


def read_saved(result: Path | dict[str, Any]) -> Saved:
    saved = _parse(result)
    if not saved.rules:
        raise UsageError("this result has no findings to apply")
    if (rules := sum(not rule.is_nested for rule in saved.rules)) > MAX_DIVERSE_K:
        raise UsageError(f"apply takes 1 to {MAX_DIVERSE_K:,} rules, and this result has {rules:,}")
    return saved


def _parse(result: Path | dict[str, Any]) -> Saved:
    try:
        saved = json.loads(result.read_bytes()) if isinstance(result, Path) else result
        if saved["format"] > RESULT_FORMAT:
            raise DataError(
                f"{result} has format {saved['format']}, which is newer than this oocsd's; upgrade oocsd"
            )
        saved = upgrade_result(saved)
        is_bump = "curve" in saved
        asked: dict[str, Any] = {
            name: saved.get(name) for name in ("positive", "quality", "direction", "size_exponent")
        }
        known: dict[str, Any] = asked if asked["quality"] in QUALITIES else asked | {"quality": None}
        rules = (
            [_union(saved, point) for point in saved["curve"]]
            if is_bump
            else [
                _subgroup(saved, one, is_nested=one is not parent)
                for parent in saved["subgroups"]
                for one in (parent, *parent.get("within", ()))
            ]
        )
        return Saved(
            target=str(saved["target"]),
            source=str(saved.get("source")),
            where=saved.get("where") and str(saved["where"]),
            target_options={
                name: str(text)
                for name, text in saved.get("target_options", {}).items()
                if name in TARGET_OPTIONS
            },
            has_amounts="mean" in saved or saved.get("direction") is not None,
            classes=tuple(map(str, saved.get("totals", ()))),
            goal=asked,
            question=RankingOptions(**known),
            alpha=float(saved.get("alpha", 0.05)),
            types={name: ColumnType.from_dict(type) for name, type in saved["columns"].items()},
            rules=rules,
            is_ordered=saved.get("keep") == "drivers",
            searched=int(saved["searched"]) if saved.get("searched") else None,
            witnesses=Witnesses.from_dict(saved.get("witnesses")),
            witnessed_target=list(map(float, saved.get("witnessed_target") or target_fingerprint(saved))),
            witnessed_rows=int(saved.get("witnessed_rows") or saved["rows"]),
            model=ModelOptions(**saved["model"]) if "model" in saved else None,
            unit=saved.get("unit_column") and str(saved["unit_column"]),
            sides=_sides(saved) if "before" in saved else None,
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        name = result if isinstance(result, Path) else "this"
        raise DataError(f"{name} is not a result of `oocsd mine`, `diff` or `bump` saved as JSON") from error


def _conditions(saved: dict[str, Any], box: dict[str, Any]) -> tuple[Condition, ...]:
    return tuple(
        Condition.from_dict(one, saved["columns"][one["column"]]["kind"]) for one in box["conditions"]
    )


def _subgroup(saved: dict[str, Any], subgroup: dict[str, Any], is_nested: bool) -> SavedRule:
    if "before" in saved:
        return _change(saved, subgroup)
    # A result that was applied to data without a target still has what was claimed for each rule.
    claimed = subgroup["earlier"] if "earlier" in subgroup and "baseline" not in subgroup else subgroup
    figures = _figures(claimed)
    if "boxes" in subgroup:
        return SavedRule(
            subgroup["description"],
            tuple(_conditions(saved, box) for box in subgroup["boxes"]),
            figures,
            is_union=True,
        )
    conditions = _conditions(saved, subgroup)
    return SavedRule(
        describe(conditions),
        (conditions,),
        figures,
        is_nested,
        max(1, int(subgroup["hypotheses"])) if "hypotheses" in subgroup else None,
    )


def _sides(saved: dict[str, Any]) -> SavedSides:
    before, after = (saved[side].get("where") for side in ("before", "after"))
    return SavedSides(
        before and (str(before), str(after)), bool(saved["is_total"]), bool(saved["is_experiment"])
    )


def _change(saved: dict[str, Any], one: dict[str, Any]) -> SavedRule:
    """Its `figures` are those of the later side, for data that has only one."""
    before, after = (
        Level(rows=int(one[side]["rows"]), value=one[side]["value"]) for side in ("before", "after")
    )
    parts: dict[str, Any] = {field.name: one.get(field.name) for field in fields(Move)} | {
        "before": before,
        "after": after,
    }
    scales = tuple(scale for scale in SCALES if scale in one.get("scales", ()))
    change = SavedChange(
        "mix" if one["kind"] == "mix" else "rate", bool(one["is_down"]), scales, Move(**parts)
    )
    level: dict[str, Any] = {} if saved["is_total"] else {"mean" if "mean" in saved else "rate": after.value}
    figures = Figures(size=after.rows, share=after.rows / saved["after"]["rows"], **level)
    conditions = _conditions(saved, one)
    return SavedRule(
        describe(conditions), (conditions,), figures, False, max(1, int(one["hypotheses"])), change
    )


def _figures(saved: dict[str, Any]) -> Figures:
    parts = {name: _figures(saved[name]) for name in ("new", "rest") if name in saved}
    return Figures(**{field.name: saved.get(field.name) for field in fields(Figures)} | parts)  # type: ignore[arg-type]


def _union(saved: dict[str, Any], point: dict[str, Any]) -> SavedRule:
    boxes, train = tuple(_conditions(saved, box) for box in point["boxes"]), point["train"]
    figures = Figures(
        size=train["size"],
        share=train["size"] / saved["rows"],
        label=saved["positive"],
        baseline=saved["totals"][saved["positive"]] / saved["rows"],
        rate=train["pureness"],
        capture=train["capture"],
    )
    asked = counted(point["budget"], "row") if "budget" in point else f"pureness {percent(point['pureness'])}"
    return SavedRule(
        f"the {counted(len(boxes), 'box', 'boxes')} for {asked}",
        boxes,
        figures,
        is_union=True,
        doubt=None if point["usable"] else str(point["verdict"]),
    )
