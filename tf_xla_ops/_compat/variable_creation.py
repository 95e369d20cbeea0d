"""Lets a compiled function make a variable from its arguments on its first call."""

from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function

_REFUSAL = "We failed to lift variable creations"


def install() -> None:
    call = Function._call

    def _call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return call(self, *args, **kwargs)
        except tf.errors.UnimplementedError as error:
            if not error.message.startswith(_REFUSAL):
                raise
        # Nothing has run yet. This trace gives each variable that has no value its first one, which
        # the planner has the host do.
        return self._concrete_variable_creation_fn(*args, **kwargs)

    Function._call = _call
