"""Calls `tf.numpy_function`'s callables by the plugin's own, much shorter, path."""

import traceback
from collections.abc import Callable
from typing import Any, Never

import numpy as np
import tensorflow as tf

from tf_xla_ops import _callbacks
from tf_xla_ops._compat import private
from tf_xla_ops._planner.graph import STOCK_OP_ATTR, Function, Node
from tf_xla_ops._planner.passes.rewriting import Replacement, replace_nodes
from tf_xla_ops._signature import describe

# How TensorFlow's kernel reports exceptions.
_CODES = {
    ValueError: tf.errors.INVALID_ARGUMENT,
    TypeError: tf.errors.INVALID_ARGUMENT,
    StopIteration: tf.errors.OUT_OF_RANGE,
    MemoryError: tf.errors.RESOURCE_EXHAUSTED,
    NotImplementedError: tf.errors.UNIMPLEMENTED,
}


def call_numpy_directly(entry: Function) -> bool:
    return replace_nodes(entry, _as_host_compute)


def _as_host_compute(node: Node) -> Replacement | None:
    """A key and a call in the place of a PyFunc node, unless that takes or gives strings."""
    if node.traits.python != "numpy":
        return None
    token = node.attr("token").s.decode()
    function = private.py_func_named(token)
    types = [value.dtype for value in node.inputs]
    if function is None or not _callbacks.DTYPES.issuperset(types + node.dtypes):
        return None
    if "_txo_key" not in vars(function):
        # TensorFlow's wrapper always turns AutoGraph off, which takes longer than the whole call.
        inner = private.with_autograph_off(getattr(function, "__wrapped__", function))
        callback = _stock_callback(inner, token, node.dtypes)
        vars(function).update(_txo_callback=callback, _txo_key=_callbacks.register_weakly(callback))
    key = Node.constant(f"{node.name}/key", vars(function)["_txo_key"], tf.int64)
    op = "TxoHostCompute" if node.traits.is_ordered else "TxoPureHostCompute"
    call = Node.make(
        op,
        node.name,
        [key.output, *node.inputs],
        node.shapes,
        Tin=types,
        Tout=node.dtypes,
        shapes=node.shapes,
    )
    call.set_attr(STOCK_OP_ATTR, node.op)
    return [key, call.standing_for(node)], call.outputs


def _stock_callback(
    function: Callable[..., Any], token: str, dtypes: list[tf.DType]
) -> _callbacks.Callback:
    expected = [np.dtype(dtype.as_numpy_dtype) for dtype in dtypes]

    def fail(error: Exception) -> Never:
        code = next(
            (code for kind, code in _CODES.items() if isinstance(error, kind)), tf.errors.UNKNOWN
        )
        message = f"{type(error).__name__}: {error}\n{''.join(traceback.format_exception(error))}"
        raise _callbacks.StatusError(code, message) from None

    def check(result: Any) -> list[np.ndarray]:
        parts = result if isinstance(result, list | tuple) else () if result is None else (result,)
        try:
            results = [np.asarray(part, order="C") for part in parts]
        except Exception as error:
            fail(error)
        if [array.dtype for array in results] != expected:
            raise _callbacks.StatusError(
                tf.errors.INVALID_ARGUMENT, _mismatch(token, results, expected)
            )
        return results

    specs = [tf.TensorSpec(None, dtype) for dtype in dtypes]
    return _callbacks.with_results(function, specs[0] if len(specs) == 1 else specs, check, fail)


def _mismatch(token: str, results: list[np.ndarray], expected: list[np.dtype]) -> str:
    if len(results) != len(expected):
        return f"{token} returns {len(results)} values, but expects to see {len(expected)} values."
    i = next(i for i, array in enumerate(results) if array.dtype != expected[i])
    found = describe(results[i].dtype, results[i].shape)
    return f"{i}-th value returned by {token} is {found}, but expects {expected[i]}"
