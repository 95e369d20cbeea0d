"""Keeps XLA on for Keras models."""

from typing import Any

from tf_xla_ops._compat import keras_jit
from tf_xla_ops._library import ops


def allow_jit[Model: Any](model: Model) -> Model:
    """Lets a Keras model keep `jit_compile=True`. Call it before `model.compile`.

    Keras turns `jit_compile=True` off if any layer declares no XLA support, as its lookup, hashing
    and text layers do. With the plugin, those layers' ops run on the host. A `.keras` file keeps
    the setting, for programs that import this package before they load it.

    Args:
      model: A Keras model or layer. It is changed in place, with all the layers in it.

    Returns:
      `model`.
    """
    ops.prepare()
    keras_jit.mark(model)
    return model
