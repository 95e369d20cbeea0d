"""Gives gradients to stock ops that have none, and leaves users free to register their own."""

from collections.abc import Callable, Mapping
from typing import Any

from tensorflow.python.framework import ops, registry


def install(gradients: Mapping[str, Callable[..., Any]]) -> None:
    class RegistryWithFallbacks(registry.Registry):
        __slots__ = ()

        def lookup(self, name: str) -> Any:
            if name in gradients and name not in self.list():
                return gradients[name]
            return super().lookup(name)

    ops._gradient_registry.__class__ = RegistryWithFallbacks
