"""Lets a function that takes a queue be saved, and be called with one after loading.

The argument is saved as a plain resource handle, so that the model also loads without the package.
Its name holds the specs of the queue's values.
"""

import base64
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.struct_pb2 import StructuredValue
from tensorflow.python.saved_model import function_deserialization, nested_structure_coder
from tensorflow.python.trackable.resource import RestoredResource
from tensorflow.python.util import nest

from tf_xla_ops._compat.resources import Resource, ResourceType

_PREFIX = "txo_queue_"


class _Codec:
    def can_encode(self, value: Any) -> bool:
        return (
            isinstance(value, ResourceType)
            and len(value._component_specs) == 1
            and nested_structure_coder.can_encode(value.saved_spec())
        )

    def do_encode(self, kind: ResourceType, encode: Callable[[Any], Any]) -> Any:
        spec = encode(kind.saved_spec()).SerializeToString(deterministic=True)
        return encode(tf.TensorSpec([], tf.resource, _PREFIX + base64.b16encode(spec).decode()))

    def can_decode(self, value: Any) -> bool:
        return False

    do_decode = None


def install() -> None:
    nested_structure_coder.register_codec(_Codec())
    fits = function_deserialization._concrete_function_callable_with
    call = function_deserialization._call_concrete_function
    function_deserialization._concrete_function_callable_with = lambda function, inputs, convert: (
        fits(function, _with_handles(function, inputs), convert)
    )
    function_deserialization._call_concrete_function = lambda function, inputs: call(
        function, _with_handles(function, inputs)
    )


def _with_handles(function: Any, inputs: Any) -> Any:
    expected = function.graph.structured_input_signature
    if not any(map(_is_queue, nest.flatten(expected))):
        return inputs
    try:
        return nest.map_structure_up_to(expected, _handle_for, expected, inputs)
    except TypeError, ValueError:  # The call is for another trace.
        return inputs


def _is_queue(spec: Any) -> bool:
    return isinstance(spec, tf.TensorSpec) and (spec.name or "").startswith(_PREFIX)


def _handle_for(spec: Any, value: Any) -> Any:
    if _is_queue(spec) and isinstance(value, RestoredResource):
        return value.resource_handle
    if _is_queue(spec) and isinstance(value, Resource):
        saved = StructuredValue.FromString(base64.b16decode(spec.name.removeprefix(_PREFIX)))
        return value.handle_for_saved_function(nested_structure_coder.decode_proto(saved))
    return value
