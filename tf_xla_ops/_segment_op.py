"""The segment reduction op and its transpose, on tensors."""

from collections.abc import Callable

import tensorflow as tf

from tf_xla_ops._library import ops
from tf_xla_ops._tensors import append_axes

type Reduce = Callable[[str, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


def reduce_segments(
    reduction: str,
    data: tf.Tensor,
    ids: tf.Tensor,
    count: tf.Tensor,
    indices: tf.Tensor | None = None,
    weights: tf.Tensor | None = None,
) -> tf.Tensor:
    picks, factors = [] if indices is None else [indices], [] if weights is None else [weights]
    return ops.txo_segment_reduce(data, ids, count, picks, factors, reduction=reduction)


def rows_of_segments(per_segment: tf.Tensor, ids: tf.Tensor, fill: float = 0) -> tf.Tensor:
    """`per_segment[ids]`, with `fill` where an id is negative."""
    spare = tf.fill(
        tf.concat([[1], tf.shape(per_segment)[1:]], 0), tf.constant(fill, per_segment.dtype)
    )
    rows = tf.gather(tf.concat([spare, per_segment], 0), tf.maximum(ids, -1) + 1)
    rows.set_shape(ids.shape.concatenate(per_segment.shape[1:]))
    return rows


def shifted_powers(
    values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor, reduce: Reduce = reduce_segments
) -> tuple[tf.Tensor, tf.Tensor]:
    """exp(values - shifts[ids]) with 0 for rows left out, and the shifts: the segments' maxima."""
    highest = reduce("max", tf.stop_gradient(values), ids, count)
    shifts = tf.where(tf.math.is_finite(highest), highest, tf.zeros([], values.dtype))
    exponents = values - rows_of_segments(shifts, ids)
    kept = append_axes(ids >= 0, values)
    return tf.exp(tf.where(kept, exponents, tf.constant(float("-inf"), values.dtype))), shifts


def softmax_in_steps(
    values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor, reduce: Reduce = reduce_segments
) -> tf.Tensor:
    powers, _ = shifted_powers(values, ids, count, reduce)
    return powers / rows_of_segments(reduce("sum", powers, ids, count), ids, fill=1)
