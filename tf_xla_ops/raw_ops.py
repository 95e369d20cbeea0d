"""Every op by name: the plugin's, those in `tf.raw_ops`, and those that it hides.

txo.raw_ops.XlaSendToHost(input=x, key="loss")
"""

import typing  # Any is the name of an op.
from collections.abc import Callable

import tensorflow as tf

from tf_xla_ops import _library
from tf_xla_ops._compat import private


def __getattr__(name: str) -> Callable[..., typing.Any]:
    definition = private.find_op(name)
    if definition is None:
        raise AttributeError(f"TensorFlow has no op named {name!r}")
    wrapper = getattr(tf.raw_ops, name, None) or getattr(_library.ops, name, None)
    # Generated wrappers have no source for AutoGraph to read.
    found = tf.autograph.experimental.do_not_convert(
        wrapper or private.generate_wrapper(definition)
    )
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    names = [
        *dir(_library.ops),
        *dir(tf.raw_ops),
        "XlaHostCompute",
        "XlaRecvFromHost",
        "XlaSendToHost",
    ]
    return sorted({name for name in names if private.find_op(name)})
