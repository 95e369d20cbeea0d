"""Calls from compiled code to the host."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_xla_ops import _callbacks
from tf_xla_ops._compat import private
from tf_xla_ops._library import ops
from tf_xla_ops._planner.graph import OUTSIDE_ATTR
from tf_xla_ops._signature import Signature, packer
from tf_xla_ops._tensors import Nest, as_elements

tf.no_gradient("TxoHostCompute")
tf.no_gradient("TxoPureHostCompute")


def host_compute(
    fn: Callable[..., Any],
    *args: Nest,
    output_signature: Nest | Callable[..., Nest] = None,
    gradient: Callable[..., Any] | None = None,
    pure: bool = False,
) -> Nest:
    """Calls a Python function on NumPy arrays, from compiled code or anywhere else.

    The call happens once and in program order. `fn` owns its arguments, and may keep or change
    them.

    Args:
      fn: Gets `args` with an array for each tensor. Strings come as object arrays of `bytes`.
        Ragged, sparse and other composite tensors come as themselves, and are eager.
      *args: Tensors, or nests of them.
      output_signature: A nest of `tf.TensorSpec` or other type specs for what `fn` returns, or a
        function from the arguments' specs to such a nest. None means that `fn` returns nothing.
      gradient: `gradient(*args, upstream)`, also on arrays, returns a gradient per argument, or
        None for one that has none. `upstream` is structured like the result. Without it no gradient
        flows.
      pure: The call has no effects, so it may be dropped or merged with an equal one.

    Returns:
      Tensors in the structure of `output_signature`, or None.

    Raises:
      TypeError: `fn` returns another structure or dtype than `output_signature` says.
      ValueError: `fn` returns another shape, or a Python number that the dtype cannot hold.
      Exception: Whatever `fn` raises reaches the caller, with its type and traceback.
    """
    if not callable(fn):
        raise TypeError(f"fn must be callable, but it is {fn!r}")
    name = f"The callback {getattr(fn, '__name__', type(fn).__name__)}"
    if gradient is None and tf.executing_eagerly():
        return _call_eagerly(fn, args, output_signature, name)
    arguments = tuple(map(as_elements, args))
    given = Signature.of(arguments, name)
    given.require_numpy()
    specs = given.structure
    structure = (
        _result_specs(output_signature, specs) if callable(output_signature) else output_signature
    )
    results = Signature(() if structure is None else structure, name)
    results.require_numpy()

    def call(*tensors: tf.Tensor) -> list[tf.Tensor]:
        return _call(_flat_callback(fn, specs, results), tensors, results, pure)

    if gradient is not None and results.specs:
        call = _with_gradient(call, gradient, specs, results, pure)
    outputs = call(*given.tensors_of(arguments))
    return None if structure is None else results.pack(outputs)


def _call_eagerly(
    fn: Callable[..., Any], args: tuple[Nest, ...], output_signature: Any, name: str
) -> Nest:
    """Needs no op, and seldom a `Signature`. Each would take longer than a small callback."""
    arguments = [as_elements(arg) for arg in args]
    if callable(output_signature):
        output_signature = output_signature(*[_map_leaves(_spec_of, arg) for arg in arguments])
    fn = private.with_autograph_off(fn)
    arrays = [_map_leaves(_as_array, arg) for arg in arguments]
    if output_signature is None:
        fn(*arrays)
        return None

    def check(returned: Any) -> list[np.ndarray]:
        results = Signature(output_signature, name)
        results.require_numpy()
        return results.arrays_of(returned, narrow=False) if results.specs else []

    results = _callbacks.with_results(fn, output_signature, check)(*arrays)
    return packer(output_signature)(map(private.eager_copy, results))


def _map_leaves(function: Callable[[Any], Any], nest: Nest) -> Nest:
    return function(nest) if isinstance(nest, tf.Tensor) else tf.nest.map_structure(function, nest)


def _spec_of(value: Any) -> tf.TypeSpec:
    is_dense = isinstance(value, tf.Tensor)
    return tf.TensorSpec(value.shape, value.dtype) if is_dense else tf.type_spec_from_value(value)


def _as_array(value: Any) -> Any:
    return private.array_copy(value) if isinstance(value, tf.Tensor) else value


def outside_compilation(fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Runs the TensorFlow code in `fn` on the host with TensorFlow's own kernels, and no Python.

    It may use strings, tables and variables, has gradients, and can be saved.

    Args:
      fn: A function of TensorFlow ops. It is traced as part of its caller.
      *args: Passed to `fn`.
      **kwargs: Passed to `fn`.

    Returns:
      What `fn` returns.
    """
    if tf.executing_eagerly():
        return fn(*args, **kwargs)
    ops.prepare()
    with private.flagging_new_ops(OUTSIDE_ATTR):
        return private.with_autograph_if_on(fn)(*args, **kwargs)


def _result_specs(infer: Callable[..., Nest], specs: tuple[Nest, ...]) -> Nest:
    """`infer` may do arithmetic on sizes, so it gets a small and then a large number for each that
    is unknown. A size of a result is unknown if it differs between the two."""

    def with_size(size: int) -> Nest:
        def fill(spec: tf.TensorSpec) -> tf.TensorSpec:
            if not isinstance(spec, tf.TensorSpec) or spec.shape.rank is None:
                return spec
            return tf.TensorSpec(
                [size if known is None else known for known in spec.shape], spec.dtype
            )

        return tf.nest.map_structure(fill, specs)

    if with_size(0) == specs:
        return infer(*specs)
    small, large = infer(*with_size(2)), infer(*with_size(720720))
    return tf.nest.map_structure(
        lambda a, b: a and a.most_specific_common_supertype([b]), small, large
    )


def _flat_callback(
    fn: Callable[..., Any], specs: tuple[Nest, ...], results: Signature
) -> _callbacks.Callback:
    fn = private.with_autograph_off(fn)
    if all(isinstance(spec, tf.TensorSpec) for spec in specs):
        call = fn
    else:
        pack = packer(specs)

        def call(*arrays: np.ndarray) -> Any:
            return fn(*pack(iter(arrays)))

    if not results.specs:

        def without_results(*arrays: np.ndarray) -> list[np.ndarray]:
            call(*arrays)
            return []

        return without_results

    full_check = functools.partial(results.arrays_of, narrow=False)
    return _callbacks.with_results(call, results.structure, full_check)


def _call(
    callback: _callbacks.Callback, tensors: Sequence[tf.Tensor], results: Signature, pure: bool
) -> list[tf.Tensor]:
    if not tf.executing_eagerly():
        # The function that is being traced owns the callback.
        private.notes_on(private.outermost_function()).setdefault("callbacks", []).append(callback)
        private.forbid_saving(
            "txo.host_compute calls Python, which a SavedModel cannot hold. "
            "txo.outside_compilation runs TensorFlow code on the host, and can be saved."
        )
    op = ops.txo_pure_host_compute if pure else ops.txo_host_compute
    key = tf.constant(_callbacks.register_weakly(callback), tf.int64)
    outputs = op(key, list(tensors), Tout=results.dtypes, shapes=results.shapes)
    return list(outputs) if results.specs else []


def _with_gradient(
    call: Callable[..., list[tf.Tensor]],
    gradient: Callable[..., Any],
    specs: tuple[Nest, ...],
    results: Signature,
    pure: bool,
) -> Callable[..., list[tf.Tensor]]:
    flat_specs = tf.nest.flatten(specs, expand_composites=True)
    real = [
        i for i, spec in enumerate(flat_specs) if spec.dtype.is_floating or spec.dtype.is_complex
    ]
    expected = Signature([flat_specs[i] for i in real], f"The gradient of t{results.owner[1:]}")

    def on_host(args: Sequence[Any], upstream: Nest) -> list[Any]:
        returned = private.with_autograph_off(gradient)(*args, upstream)
        per_argument = (
            (returned,) if len(args) == 1 and not _is_one_tuple(returned, args[0]) else returned
        )
        if not isinstance(per_argument, list | tuple) or len(per_argument) != len(args):
            raise TypeError(f"{expected.owner} must return {len(args)} values, one per argument")
        parts: list[Any] = []
        for arg, part in zip(args, per_argument, strict=True):
            size = len(tf.nest.flatten(arg))
            parts += (
                [None] * size
                if part is None
                else private.flatten_up_to(arg, part, check_types=False)
            )
        arrays = tf.nest.flatten(args)
        return [np.zeros_like(arrays[i]) if parts[i] is None else parts[i] for i in real]

    both = (specs, results.structure)
    backward = _flat_callback(on_host, both, expected)

    @tf.custom_gradient
    def differentiable(*tensors: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., Any]]:
        outputs = call(*tensors)

        def gradients(*upstream: tf.Tensor | None) -> list[tf.Tensor | None]:
            dense = [
                tf.zeros_like(output) if part is None else tf.convert_to_tensor(part)
                for output, part in zip(outputs, upstream, strict=True)
            ]
            found = dict(
                zip(real, _call(backward, [*tensors, *dense], expected, pure), strict=True)
            )
            return [found.get(i) for i in range(len(tensors))]

        return outputs, gradients

    return lambda *tensors: list(differentiable(*tensors))


def _is_one_tuple(returned: Any, argument: Nest) -> bool:
    """Whether the gradient of a lone argument came wrapped in a tuple."""
    return (
        isinstance(returned, list | tuple)
        and len(returned) == 1
        and not isinstance(argument, list | tuple)
    )
