"""Exact subgroup discovery on tables larger than memory."""

from oocsd.api import (
    append,
    apply,
    build,
    bump,
    check,
    compare,
    custom_quality,
    diff,
    example,
    info,
    mine,
    remove,
    verify,
)
from oocsd.errors import DataError, OocsdError, StoreError, UsageError
from oocsd.explorer import explore

__all__ = [
    "DataError",
    "OocsdError",
    "StoreError",
    "UsageError",
    "append",
    "apply",
    "build",
    "bump",
    "check",
    "compare",
    "custom_quality",
    "diff",
    "example",
    "explore",
    "info",
    "mine",
    "remove",
    "verify",
]
