"""Exact subgroup discovery on tables larger than memory."""

import importlib

from oocsd import api
from oocsd.api import append, apply, build, compare, example, info, mine, verify
from oocsd.errors import DataError, OocsdError, StoreError, UsageError

# A subpackage claims its name here when it is first imported. Let it, and then give the name to the call.
importlib.import_module("oocsd.bump")
bump = api.bump

__all__ = [
    "DataError",
    "OocsdError",
    "StoreError",
    "UsageError",
    "append",
    "apply",
    "build",
    "bump",
    "compare",
    "example",
    "info",
    "mine",
    "verify",
]
