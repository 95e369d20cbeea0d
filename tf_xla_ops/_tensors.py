"""Turning what users pass into tensors."""

from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
import tensorflow as tf

from tf_xla_ops._compat import private

TensorLike = Any
Nest = Any


def as_indices(value: TensorLike, name: str) -> tf.Tensor:
    """An int32 or int64 tensor, from integers of any type."""
    indices = tf.convert_to_tensor(value, name=name)
    if indices.dtype in (tf.int32, tf.int64):
        return indices
    # An empty list has no type of its own.
    if not indices.dtype.is_integer and indices.shape.num_elements() != 0:
        raise TypeError(f"{name} must be integers, not {indices.dtype.name}")
    return (
        tf.saturate_cast(indices, tf.int64)
        if indices.dtype == tf.uint64
        else tf.cast(indices, tf.int64)
    )


def as_tensor_like(value: TensorLike, like: tf.Tensor, name: str) -> tf.Tensor:
    """Lists and NumPy arrays take the dtype of `like`; a tensor must have it."""
    if isinstance(value, np.ndarray) and value.size == 0:
        value = value.astype(like.dtype.as_numpy_dtype)
    tensor = tf.convert_to_tensor(value, dtype_hint=like.dtype, name=name)
    if tensor.dtype != like.dtype:
        raise TypeError(f"{name} must be {like.dtype.name}, not {tensor.dtype.name}")
    return tensor


def map_arrays(function: Callable[..., Any], nest: Nest, *others: Nest) -> Nest:
    """Applies `function` to each array in `nest`, as a tensor, and to its place in `others`.

    Dicts and tuples are structure. So is a list, unless it holds nothing but plain numbers.
    """
    if isinstance(nest, tf.Tensor):
        return function(nest, *others)
    outline = private.outline(nest, is_leaf=_is_list_of_numbers)
    columns = [private.flatten_up_to(outline, n, check_types=False) for n in (nest, *others)]
    results = [function(_as_tensor(first), *rest) for first, *rest in zip(*columns, strict=True)]
    return tf.nest.pack_sequence_as(outline, results)


def _is_list_of_numbers(value: Any) -> bool:
    if not isinstance(value, list):
        return False
    return all(isinstance(item, Number | np.bool_) or _is_list_of_numbers(item) for item in value)


def _as_tensor(value: Any) -> Any:
    composite = isinstance(value, tf.RaggedTensor | tf.SparseTensor)
    return value if composite else tf.convert_to_tensor(value)


def append_axes(value: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """`value` with axes of size 1 added at the end, so that it broadcasts against `like`."""
    if value.shape.rank is not None and like.shape.rank is not None:
        return value[(..., *[None] * (like.shape.rank - value.shape.rank))]
    ones = tf.ones([tf.rank(like) - tf.rank(value)], tf.int32)
    return tf.reshape(value, tf.concat([tf.shape(value), ones], 0))
