"""Reading a saved result back. docs/reference/formats.md describes the file."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from oocsd.columns.conditions import Condition, describe
from oocsd.columns.types import ColumnType
from oocsd.errors import DataError, UsageError
from oocsd.options.groups import MAX_DIVERSE_K, SCALES, TARGET_OPTIONS, ModelOptions, Scale
from oocsd.options.query import Query
from oocsd.qualities import QUALITIES
from oocsd.results.findings import RESULT_FORMAT, ChangeKind, Figures, Level, Move, Rule
from oocsd.results.migration import upgrade_result
from oocsd.results.witnesses import Witnesses, target_fingerprint
from oocsd.text import percent, printable


@dataclass(frozen=True)
class SavedChange:
    """What a finding of `diff` claimed."""

    kind: ChangeKind
    is_down: bool
    scales: tuple[Scale, ...]
    move: Move


@dataclass(frozen=True)
class SavedRule:
    description: str
    rule: Rule
    figures: Figures
    hypotheses: int | None = None  # for a driver
    change: SavedChange | None = None
    is_plan: bool = False  # of a bump, whose boxes may overlap
    doubt: str | None = None  # the verdict on a plan that did not hold


@dataclass(frozen=True)
class Saved:
    query: Query  # without a quality that is unknown here
    as_settled: dict[str, Any]  # as it was saved
    rules: list[SavedRule]
    classes: tuple[str, ...]
    types: dict[str, ColumnType]
    source: str
    rows_are: str | None
    is_experiment: bool
    is_written: bool  # by a user, for `check`
    given: list[str]  # the columns that it held fixed
    searched: int | None  # the descriptions that the rules were chosen from, if that is known
    witnesses: Witnesses | None
    witnessed_rows: int
    witnessed_target: list[float]


def read_saved(result: Path | dict[str, Any]) -> Saved:
    try:
        document = json.loads(result.read_bytes()) if isinstance(result, Path) else result
        saved = (
            None if any(key in document for key in ("arms", "compared", "over")) else _parse(document, result)
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        name = result if isinstance(result, Path) else "this"
        raise DataError(
            f"{name} is not a result of `oocsd mine`, `check`, `diff` or `bump` saved as JSON"
        ) from error
    if "compared" in document:
        raise UsageError("a result about drift has no target to score; run diff on the other data instead")
    if "over" in document:
        raise UsageError("a result of --over has dates, and cannot be applied; give it to --known")
    if not saved:
        raise UsageError(
            "this result has several arms; save one by running diff with --where, or take it from `arms`"
        )
    if not saved.rules:
        raise UsageError("this result has no findings to apply")
    if (rules := sum(not one.rule.is_nested for one in saved.rules)) > MAX_DIVERSE_K:
        raise UsageError(f"apply takes 1 to {MAX_DIVERSE_K:,} rules, and this result has {rules:,}")
    return saved


def _parse(saved: dict[str, Any], name: object) -> Saved:
    if saved["format"] > RESULT_FORMAT:
        raise DataError(
            f"{name} has format {saved['format']}, which is newer than this oocsd's; upgrade oocsd"
        )
    saved = upgrade_result(saved)
    if "choice" in saved:
        rules = [_chosen(saved)]
    elif "curve" in saved:
        rules = [_plan(saved, point) for point in saved["curve"]]
    elif "before" in saved:
        rules = [_change(saved, one) for one in saved["subgroups"]]
    else:
        rules = [
            _subgroup(saved, one, is_nested=one is not parent)
            for parent in saved["subgroups"]
            for one in (parent, *parent.get("within", ()))
        ]
    return Saved(
        query=_query(saved),
        as_settled={
            name: saved.get(name)
            for name in ("positive", "quality", "direction", "size_exponent", "quantile", "tail")
        },
        rules=rules,
        classes=tuple(map(str, saved.get("totals", ()))),
        types={name: ColumnType.from_dict(type) for name, type in saved["columns"].items()},
        source=str(saved.get("source")),
        rows_are=str(saved["rows_are"]) if saved.get("rows_are") else None,
        is_experiment=bool(saved.get("is_experiment")),
        is_written=bool(saved.get("is_written")),
        given=list(map(str, saved.get("given", ()))),
        searched=int(saved["searched"]) if saved.get("searched") else None,
        witnesses=Witnesses.from_dict(saved.get("witnesses")),
        witnessed_target=list(map(float, saved.get("witnessed_target") or target_fingerprint(saved))),
        witnessed_rows=int(saved.get("witnessed_rows") or saved["rows"]),
    )


def _query(saved: dict[str, Any]) -> Query:
    """A result may come from anyone, so it sets no other options than these."""
    is_ordered = saved.get("keep") == "drivers"
    plain: dict[str, Any] = {
        name: saved.get(name) for name in ("where", "direction", "size_exponent", "alpha", "quantile")
    }
    if "tail" in saved:
        plain["direction"] = "low" if saved["tail"].startswith("<") else "high"
    return Query(
        target=saved["target"],
        **{name: saved.get("target_options", {}).get(name) for name in TARGET_OPTIONS},
        **plain,
        **{side: saved.get(side, {}).get("where") for side in ("before", "after")},
        **ModelOptions(**saved.get("model", {})).non_defaults(),
        quality=saved["quality"] if saved.get("quality") in QUALITIES else None,
        positive=saved.get("positive") and str(saved["positive"]),
        keep="drivers" if is_ordered else "all",
        total=bool(saved.get("is_total")),
        unit=saved.get("unit_column"),
        no_unit=saved.get("unit_column") is None,
        paired_by=tuple(map(str, saved.get("paired_by", ()))),
        time_unit=saved.get("time_column"),
        dispersion=_dispersion(**saved["dispersion"]) if "dispersion" in saved else None,
        amounts=None
        if "model" in saved
        else "mean" in saved
        or "per" in saved.get("target_options", {})
        or (saved.get("positive") is None and saved.get("direction") is not None),
        has_sides="before" in saved,
        is_tuned=is_ordered,
        is_two_sided=bool(saved.get("is_written")),
        may_be_constant=True,
    )


def _dispersion(correlation: float, freedom: float, skew: float) -> tuple[float, float, float]:
    return min(1.0, abs(correlation)), max(1.0, freedom), abs(skew)


def _conditions(saved: dict[str, Any], box: dict[str, Any]) -> tuple[Condition, ...]:
    return tuple(
        Condition.of_sql(str(one["value"]))
        if one["op"] == "sql"
        else Condition.from_dict(one, saved["columns"][one["column"]]["kind"])
        for one in box["conditions"]
    )


def _subgroup(saved: dict[str, Any], subgroup: dict[str, Any], is_nested: bool) -> SavedRule:
    # A result that was applied to data without a target still has what was claimed for each rule.
    figures = _figures(
        subgroup["earlier"] if "earlier" in subgroup and "baseline" not in subgroup else subgroup
    )
    if "boxes" in subgroup:
        boxes = tuple(_conditions(saved, box) for box in subgroup["boxes"])
        return SavedRule(subgroup["description"], Rule(boxes, figures), figures, is_plan=True)
    # A driver is tested for what it claimed against the rest, and not against the table.
    claim = replace(figures.new, baseline=figures.rest.level) if figures.new and figures.rest else figures
    conditions = _conditions(saved, subgroup)
    hypotheses = max(1, int(subgroup["hypotheses"])) if "hypotheses" in subgroup else None
    description = printable(subgroup["description"]) if saved.get("is_written") else describe(conditions)
    return SavedRule(description, Rule((conditions,), claim, is_nested=is_nested), figures, hypotheses)


def _change(saved: dict[str, Any], one: dict[str, Any]) -> SavedRule:
    """Its `figures` are those of the later side, for data that has only one."""
    one = one | one.get("matching", {})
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
        describe(conditions), Rule((conditions,), figures), figures, max(1, int(one["hypotheses"])), change
    )


def _figures(saved: dict[str, Any]) -> Figures:
    parts = {name: _figures(saved[name]) for name in ("new", "rest") if name in saved}
    return Figures(**{field.name: saved.get(field.name) for field in fields(Figures)} | parts)  # type: ignore[arg-type]


def _chosen(saved: dict[str, Any]) -> SavedRule:
    """Only what `bump` advised is applied, so that the rows marked are those to contact."""
    choice, rows, positives = saved["choice"], saved["rows"], saved["totals"][saved["positive"]]
    if choice["contact"] == "plan":
        return replace(
            _plan(saved, dict(enumerate(saved["curve"]))[choice["plan"]]),
            description="the most profitable plan",
        )
    is_all = choice["contact"] == "everyone"
    train = {
        "size": rows * is_all,
        "pureness": positives / rows if is_all else None,
        "capture": float(is_all),
    }
    point = {"boxes": [{"conditions": []}] * is_all, "train": train, "budget": rows, "usable": True}
    description = "everyone, as no plan pays more" if is_all else "no one, as no plan pays"
    return replace(_plan(saved, point), description=description)


def _plan(saved: dict[str, Any], point: dict[str, Any]) -> SavedRule:
    boxes, train = tuple(_conditions(saved, box) for box in point["boxes"]), point["train"]
    figures = Figures(
        size=train["size"],
        share=train["size"] / saved["rows"],
        label=saved["positive"],
        baseline=saved["totals"][saved["positive"]] / saved["rows"],
        rate=train["pureness"],
        capture=train["capture"],
    )
    asked = (
        f"budget of {point['budget']:,}" if "budget" in point else f"pureness of {percent(point['pureness'])}"
    )
    return SavedRule(
        f"the plan for a {asked}",
        Rule(boxes, figures),
        figures,
        is_plan=True,
        doubt=None if point["usable"] else str(point["verdict"]),
    )
