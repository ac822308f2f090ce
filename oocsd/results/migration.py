"""Bringing the saved results of earlier formats up to date, in memory."""

from typing import Any

from oocsd.columns.types import DATE_KINDS

Document = dict[str, Any]


def upgrade_result(saved: Document) -> Document:
    if saved["format"] > 1:
        return saved
    is_whole_search = "search" in saved and "holdout_rows" not in saved
    searched = saved["hypotheses"] if is_whole_search else None
    return saved | {"columns": upgrade_types(saved["columns"]), "searched": searched}


def upgrade_types(types: dict[str, Document]) -> dict[str, Document]:
    """A decimal mark is taken to have come with its usual delimiter, and a date order to hold for any."""
    return {
        name: type
        | {"delimiter": {"point": ",", "comma": ";"}.get(type.get("style", ""))}
        | {"short_years": "near" if type["kind"] in DATE_KINDS else None}
        for name, type in types.items()
    }
