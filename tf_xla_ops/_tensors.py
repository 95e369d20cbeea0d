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
    """An int32 or int64 tensor, from integers of any type.

    A uint64 past int64 becomes the highest int64, which is out of range for whatever it indexes.
    """
    if _holds_tensors(value):
        return tf.stack([tf.cast(as_indices(item, name), tf.int64) for item in value])
    indices = tf.convert_to_tensor(value, name=name)
    if indices.dtype in (tf.int32, tf.int64):
        return indices
    # An empty list has no type of its own.
    if not indices.dtype.is_integer and indices.shape.num_elements() != 0:
        raise TypeError(f"{name} must be integers, not {indices.dtype.name}")
    wide = tf.cast(indices, tf.int64)
    # tf.saturate_cast has no CPU kernel for uint64.
    return tf.where(wide < 0, np.int64(tf.int64.max), wide) if indices.dtype == tf.uint64 else wide


def as_tensor_like(value: TensorLike, like: tf.Tensor, name: str) -> tf.Tensor:
    """Lists and NumPy arrays take the dtype of `like` if they fit it; a tensor must have it."""
    if _holds_tensors(value):
        return tf.stack([as_tensor_like(item, like, name) for item in value])
    if not tf.is_tensor(value) and like.dtype != tf.string:
        array = np.asarray(value)
        if like.dtype.is_integer and array.dtype.kind == "f" and isinstance(value, list | tuple):
            # Beside a float, or past int64, NumPy has rounded the list's integers.
            array = np.asarray(value, object)
        # NumPy would parse a string, and take None for NaN.
        if array.dtype.kind not in "SUO" or all(isinstance(item, Number) for item in array.flat):
            value = converted(array, like.dtype, f"{name} must be {like.dtype.name}, but has")
    tensor = tf.convert_to_tensor(value, dtype_hint=like.dtype, name=name)
    if tensor.dtype != like.dtype:
        raise TypeError(f"{name} must be {like.dtype.name}, not {tensor.dtype.name}")
    return tensor


def converted(array: np.ndarray, dtype: tf.DType, complaint: str) -> np.ndarray:
    """`array` as `dtype`. Floats may be rounded; any other loss raises ValueError.

    The message is `complaint`, followed by the first value that does not fit.
    """
    if array.dtype == dtype.as_numpy_dtype:
        return array
    source = array.real if np.iscomplexobj(array) and not dtype.is_complex else array
    try:
        with np.errstate(all="ignore"):
            result = source.astype(dtype.as_numpy_dtype)
    except (OverflowError, TypeError) as error:
        raise ValueError(f"{complaint} values outside its range") from error
    if dtype.is_integer or dtype.is_bool:
        lost = result != array
    else:
        lost = array.imag != 0 if np.iscomplexobj(array) and not dtype.is_complex else False
        if not np.isfinite(result).all():
            lost = lost | (np.isfinite(array.astype(complex)) & ~np.isfinite(result))
    if np.any(lost):
        raise ValueError(f"{complaint} values outside its range, such as {array[lost].flat[0]}")
    return result


def _holds_tensors(value: Any) -> bool:
    """Whether this is a list with tensors. TensorFlow would wrap its numbers into their dtype."""
    if not isinstance(value, list | tuple):
        return False
    one_of_each_type = {type(item): item for item in tf.nest.flatten(value)}
    return any(map(tf.is_tensor, one_of_each_type.values()))


def map_arrays(function: Callable[..., Any], nest: Nest, *others: Nest) -> Nest:
    """Applies `function` to each array in `nest`, as a tensor, and to its place in `others`.

    Dicts and tuples are structure. So is a list, unless it holds nothing but plain values.
    """
    if isinstance(nest, tf.Tensor):
        return function(nest, *others)
    outline = private.outline(nest, is_leaf=_is_list_of_plain_values)
    columns = [private.flatten_up_to(outline, n, check_types=False) for n in (nest, *others)]
    results = [function(_as_tensor(first), *rest) for first, *rest in zip(*columns, strict=True)]
    return tf.nest.pack_sequence_as(outline, results)


def as_elements(nest: Nest) -> Nest:
    """`nest` with its arrays as tensors. What else a dataset may yield stays as it is."""
    if isinstance(nest, tf.Tensor):
        return nest
    outline = private.outline(nest, is_leaf=_is_list_of_plain_values)
    leaves = private.flatten_up_to(outline, nest, check_types=False)
    tensors = [
        leaf if leaf is None or private.has_components(leaf) else tf.convert_to_tensor(leaf)
        for leaf in leaves
    ]
    return tf.nest.pack_sequence_as(outline, tensors)


def _is_list_of_plain_values(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, Number | np.bool_ | str | bytes) or _is_list_of_plain_values(item)
        for item in value
    )


def _as_tensor(value: Any) -> Any:
    composite = isinstance(value, tf.RaggedTensor | tf.SparseTensor)
    return value if composite else tf.convert_to_tensor(value)


def append_axes(value: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """`value` with axes of size 1 added at the end, so that it broadcasts against `like`."""
    if value.shape.rank is not None and like.shape.rank is not None:
        return value[(..., *[None] * (like.shape.rank - value.shape.rank))]
    ones = tf.ones([tf.rank(like) - tf.rank(value)], tf.int32)
    return tf.reshape(value, tf.concat([tf.shape(value), ones], 0))
