"""Bringing the saved results of earlier formats up to date, in memory."""

from typing import Any

from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS

Document = dict[str, Any]


def upgrade_result(saved: Document) -> Document:
    saved = saved | {"columns": upgrade_types(saved["columns"], saved["format"])}
    if saved["format"] > 1:
        return saved
    is_whole_search = "search" in saved and "holdout_rows" not in saved
    return saved | {"searched": saved["hypotheses"] if is_whole_search else None}


def upgrade_types(types: dict[str, Document], format: int) -> dict[str, Document]:
    """Of results and stores. Format 1 recorded no unit or delimiter, and format 2 passed those on as "unknown"."""

    def upgraded(type: Document) -> Document:
        if format == 1:
            type = type | {"unit": "unknown", "delimiter": "unknown"}
            type |= {"short_years": "near" if type["kind"] in DATE_KINDS else None}
        if type.get("unit") == "unknown":
            type = type | {"unit": None, "is_unit_known": type["kind"] not in NUMBER_KINDS}
        if (
            type.get("delimiter") == "unknown"
        ):  # a decimal mark came with its usual one, and a date order holds for any
            type = type | {"delimiter": {"point": ",", "comma": ";"}.get(type.get("style", ""))}
        return type

    return {name: upgraded(type) for name, type in types.items()} if format < 3 else types
