"""Tells AutoGraph about the package's own code and types."""

from collections.abc import Callable
from typing import Any

from tensorflow.python.autograph.core import config
from tensorflow.python.autograph.operators import control_flow, py_builtins


def exempt(package: str) -> None:
    """Converting our own source would only slow down every trace."""
    config.CONVERSION_RULES = (config.DoNotConvert(package), *config.CONVERSION_RULES)


def overload_for_loop(
    kind: type, loop: Callable[..., None], enumerate_: Callable[..., Any]
) -> None:
    control_flow.for_loop_registry.register(kind, loop)
    py_builtins.enumerate_registry.register(kind, enumerate_)
