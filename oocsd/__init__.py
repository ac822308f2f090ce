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
    "info",
    "mine",
    "remove",
    "verify",
]
