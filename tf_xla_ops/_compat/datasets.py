"""What feeds use of the private API of `tf.data`. Nothing here changes TensorFlow."""

from typing import Any

import tensorflow as tf
from tensorflow.python.data.experimental.ops import distribute
from tensorflow.python.distribute import input_lib
from tensorflow.python.framework import type_spec


def handle_of(dataset: tf.data.Dataset) -> tf.Tensor:
    return dataset._variant_tensor


def can_batch(spec: tf.TypeSpec) -> bool:
    return isinstance(spec, type_spec.BatchableTypeSpec)


def empty_batch(structure: Any) -> Any:
    """What `tf.distribute` gives a replica whose data has run out; None if no batch is empty."""

    def may_be_empty(spec: Any) -> bool:
        is_known = isinstance(spec, tf.TensorSpec | tf.RaggedTensorSpec | tf.SparseTensorSpec)
        has_own = hasattr(spec, "_create_empty_value")
        return (is_known or has_own) and bool(spec.shape.rank) and spec.shape[0] is None

    if not all(map(may_be_empty, tf.nest.flatten(structure))):
        return None
    return input_lib._dummy_tensor_fn(structure)


def graph_of(dataset: tf.data.Dataset) -> tf.compat.v1.GraphDef:
    ignore = tf.data.experimental.ExternalStatePolicy.IGNORE
    serialized = dataset._as_serialized_graph(external_state_policy=ignore)
    return tf.compat.v1.GraphDef.FromString(serialized.numpy())


def from_graph(graph: tf.compat.v1.GraphDef, like: tf.data.Dataset) -> tf.data.Dataset:
    device = handle_of(like).device
    return distribute._RemoteDataset(graph.SerializeToString(), device, like.element_spec)
