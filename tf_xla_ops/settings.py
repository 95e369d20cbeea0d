"""Settings for the whole process."""

import os
import re
from pathlib import Path

_strict = os.environ.get("TF_XLA_OPS_STRICT") == "1"
_kept_stock = frozenset(re.split(r"[, ]+", os.environ.get("TF_XLA_OPS_KEEP_STOCK", "")))
_dump_folder = os.environ.get("TF_XLA_OPS_DUMP")


class HostRegionError(RuntimeError):
    """In strict mode, a function has ops that XLA cannot compile."""


def set_strict(enabled: bool) -> None:
    """Makes automatic host regions raise `HostRegionError`, in functions that have not run yet.

    Prints, checks, callbacks and `outside_compilation` ask for the host, and stay allowed.
    """
    global _strict
    _strict = enabled


def is_strict() -> bool:
    return _strict


def keeps_all_stock() -> bool:
    return "all" in _kept_stock


def dump_folder() -> Path | None:
    """Where the planner writes a function's graph after each pass."""
    return Path(_dump_folder) if _dump_folder else None
