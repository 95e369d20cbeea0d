"""Each of the plugin's array ops, written with stock ops that TFLite has too.

To add one, write a function whose arguments are the op's inputs and the attributes that it needs,
by their names. An input that is a list arrives as one. Ranks may be unknown.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_xla_ops._segment_op import softmax_in_steps
from tf_xla_ops._tensors import append_axes

type Equivalent = Callable[..., Any]

EQUIVALENTS: dict[str, Equivalent] = {}

_REDUCERS = {
    "sum": tf.math.unsorted_segment_sum,
    "prod": tf.math.unsorted_segment_prod,
    "max": tf.math.unsorted_segment_max,
    "min": tf.math.unsorted_segment_min,
}


def _replaces(op: str) -> Callable[[Equivalent], Equivalent]:
    return lambda equivalent: EQUIVALENTS.setdefault(op, equivalent)


@_replaces("TxoSegmentReduce")
def _segment_reduce(
    data: tf.Tensor,
    segment_ids: tf.Tensor,
    num_segments: tf.Tensor,
    indices: list[tf.Tensor],
    weights: list[tf.Tensor],
    reduction: str,
    sorted: bool,
) -> tf.Tensor:
    ids, count = _narrow(segment_ids), _narrow(num_segments)
    rows = _widened(tf.gather(data, _if_kept(indices[0], ids)) if indices else data)
    if weights:
        rows *= append_axes(_widened(weights[0]), rows)
    result = _REDUCERS.get(reduction, _REDUCERS["sum"])(rows, ids, count)
    sizes = append_axes(tf.math.unsorted_segment_sum(tf.ones_like(ids), ids, count), result)
    if reduction == "mean" and data.dtype.is_integer:
        result = _integer_mean(rows, ids, count, tf.maximum(sizes, 1))
    elif reduction in ("mean", "sqrtn"):
        divisor = tf.cast(tf.maximum(sizes, 1), result.dtype)
        result /= divisor if reduction == "mean" else tf.sqrt(divisor)
    elif reduction in ("max", "min"):
        # The start value is that of the narrow dtype.
        start = data.dtype.min if reduction == "max" else data.dtype.max
        bound = tf.maximum if reduction == "max" else tf.minimum
        if rows.dtype != data.dtype:
            result = bound(result, float(start))
        if sorted:
            result = tf.where(sizes > 0, result, tf.zeros([], result.dtype))
    return tf.cast(result, data.dtype)


@_replaces("TxoSegmentSoftmax")
def _segment_softmax(
    logits: tf.Tensor, segment_ids: tf.Tensor, num_segments: tf.Tensor
) -> tf.Tensor:
    ids, count = _narrow(segment_ids), _narrow(num_segments)
    return softmax_in_steps(logits, ids, count, lambda name, *args: _REDUCERS[name](*args))


@_replaces("TxoRowIds")
def _row_ids(row_splits: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """A row's id is the number of segments that end at or before it."""
    ends = _narrow(row_splits[1:])
    counts = tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, rows + 1)
    return tf.cast(tf.cumsum(counts)[:-1], row_splits.dtype)


@_replaces("TxoRowDot")
def _row_dot(
    left: tf.Tensor, left_indices: tf.Tensor, right: tf.Tensor, right_indices: tf.Tensor
) -> tf.Tensor:
    a = tf.gather(left, _if_kept(left_indices, right_indices))
    b = tf.gather(right, _if_kept(right_indices, right_indices))
    dots = tf.cast(tf.reduce_sum(_widened(a) * _widened(b), 2), left.dtype)
    return tf.where(right_indices[:, None] < 0, tf.zeros([], dots.dtype), dots)


@_replaces("TxoWhere")
def _where(condition: tf.Tensor) -> tf.Tensor:
    return tf.where(condition)


@_replaces("TxoWherePadded")
def _where_padded(condition: tf.Tensor, size: tf.Tensor, fill_value: tf.Tensor) -> tf.Tensor:
    hits = tf.where(condition)
    # With too many hits this count is negative, which `fill` raises for.
    spare = _narrow(size) - tf.shape(hits)[0]
    return tf.concat([hits, tf.fill([spare, tf.shape(hits)[1]], fill_value)], 0)


@_replaces("GetItem")
def _get_item(data: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    return tf.gather(data, tf.reshape(index, []))


@_replaces("TxoInplace")
def _inplace(x: tf.Tensor, indices: tf.Tensor, values: tf.Tensor, change: str) -> tf.Tensor:
    count = tf.shape(x)[0]
    # A segment op would pass over a negative index, but raises for one past the end.
    rows = tf.where(indices < 0, count, _narrow(indices))
    if change != "update":
        total = tf.math.unsorted_segment_sum(_widened(values), rows, count)
        return tf.cast(_widened(x) + total if change == "add" else _widened(x) - total, x.dtype)
    last = tf.math.unsorted_segment_max(tf.range(tf.size(rows)), rows, count)
    return tf.gather(tf.concat([x, values], 0), tf.where(last < 0, tf.range(count), count + last))


@_replaces("TxoSendIfOpen")
def _watch() -> None:
    """Without the package no log is ever open."""


def _if_kept(indices: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """A row with a negative id may have any index."""
    return tf.where(ids < 0, tf.zeros([], indices.dtype), indices)


def _narrow(integers: tf.Tensor) -> tf.Tensor:
    """As int32, which TFLite's segment ops need. What is out of range stays so."""
    if integers.dtype == tf.int32:
        return integers
    return tf.cast(tf.maximum(tf.minimum(integers, tf.int32.max), -1), tf.int32)


def _widened(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.float32) if values.dtype in (tf.float16, tf.bfloat16) else values


def _integer_mean(rows: tf.Tensor, ids: tf.Tensor, count: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """Rounded towards zero. Quotients and remainders are summed apart, so that no total wraps."""
    wide = tf.uint64 if rows.dtype == tf.uint64 else tf.int64
    rows, sizes = tf.cast(rows, wide), tf.cast(sizes, wide)
    divisors = tf.gather(tf.concat([tf.ones_like(sizes[:1]), sizes], 0), tf.maximum(ids, -1) + 1)
    quotients, remainders = (
        tf.math.unsorted_segment_sum(part, ids, count)
        for part in (rows // divisors, rows % divisors)
    )
    floor = quotients + remainders // sizes
    return floor + tf.cast((floor < 0) & (remainders % sizes > 0), wide)
