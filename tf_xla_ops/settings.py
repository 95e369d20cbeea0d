"""Settings for the whole process."""

import difflib
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import tensorflow as tf

from tf_xla_ops._compat import private

_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def _op_names(setting: str) -> list[str]:
    """Split as in cc/ops/op_traits.cc."""
    return re.findall(r"[^, \n]+", setting)


_strict = os.environ.get("TF_XLA_OPS_STRICT", "").strip().lower() in _ON
_kept_stock = frozenset(_op_names(os.environ.get("TF_XLA_OPS_KEEP_STOCK", "")))
_dump_folder = os.environ.get("TF_XLA_OPS_DUMP")


class HostRegionError(RuntimeError):
    """In strict mode, a function has ops that XLA cannot compile."""


def set_strict(enabled: bool) -> None:
    """Makes a function raise `HostRegionError` instead of moving an op to the host.

    Prints, checks, callbacks and `outside_compilation` ask for the host, and stay allowed. A new
    shape is compiled at once, and never runs uncompiled.

    Args:
      enabled: Whether this holds, in all threads, for the functions that have not run yet.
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


def problems(environment: Mapping[str, str]) -> Iterator[str]:
    """A message for each value that is ignored, whether Python or the op library reads it."""
    rules: dict[str, tuple[Callable[[str], bool], str]] = {
        "STRICT": (
            lambda value: value.strip().lower() in _ON + _OFF,
            f"one of {', '.join(_ON + _OFF)}",
        ),
        "ISA": (
            lambda value: value.lower() in ("avx512", "avx2", "baseline"),
            "avx512, avx2 or baseline",
        ),
        "PATIENCE": (lambda value: _number(value) >= 0, "0, a number above 0, or inf"),
        "WAIT_WARNING_SECONDS": (
            lambda value: _number(value) > 0,
            "a number above 0, or inf for never",
        ),
        "CACHE_MB": (lambda value: _number(value) >= 0, "a number of megabytes, or 0 for no cache"),
    }
    for name, (is_valid, wanted) in rules.items():
        value = environment.get(f"TF_XLA_OPS_{name}")
        if value and not is_valid(value):
            yield f"TF_XLA_OPS_{name}={value!r} is ignored. It must be {wanted}."
    for op in _op_names(environment.get("TF_XLA_OPS_KEEP_STOCK", "")):
        if op != "all" and private.find_op(op) is None:
            yield f"TF_XLA_OPS_KEEP_STOCK names {op!r}, which is no known op.{_suggestion(op)}"


def _number(value: str) -> float:
    """NaN if the op library would not read it as one."""
    try:
        return math.nan if "_" in value else float(value)
    except ValueError:
        return math.nan


def _suggestion(op: str) -> str:
    names = {name.lower(): name for name in (*dir(tf.raw_ops), "all") if name[0] != "_"}
    nearest = difflib.get_close_matches(op.lower(), names, 1)
    return f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
