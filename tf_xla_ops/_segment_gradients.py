"""Gradients of the segment ops. They are made of the same ops, so they have gradients too."""

import tensorflow as tf

from tf_xla_ops._library import ops
from tf_xla_ops._segment_op import reduce_segments, rows_of_segments
from tf_xla_ops._tensors import append_axes

Gradients = list[tf.Tensor | None]


@tf.RegisterGradient("TxoSegmentReduce")
def _segment_reduce_gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    data, ids, count, *optional = op.inputs
    indices = optional[0] if op.get_attr("has_indices") else None
    weights = optional[-1] if op.get_attr("has_weights") else None
    reduction = op.get_attr("reduction").decode()
    upstream = tf.convert_to_tensor(upstream)

    if reduction in ("mean", "sqrtn"):
        sizes = tf.maximum(reduce_segments("sum", tf.ones_like(ids, tf.int32), ids, count), 1)
        divisor = sizes if reduction == "mean" else tf.sqrt(tf.cast(sizes, tf.float64))
        upstream = _divided(upstream, append_axes(divisor, upstream))

    if reduction in ("sum", "mean", "sqrtn") and indices is not None:
        for_data, for_weights = _fused_sum_gradients(upstream, data, ids, indices, weights)
    else:
        picked = data if indices is None else rows_of_segments(data, _unless_dropped(indices, ids))
        scale = None if weights is None else append_axes(weights, picked)
        rows = picked if scale is None else picked * scale
        for_rows = _gradient_of_rows(reduction, upstream, rows, ids, count, op.outputs[0])
        for_data = for_rows if scale is None else for_rows * tf.math.conj(scale)
        if indices is not None:
            for_data = reduce_segments(
                "sum", for_data, _unless_dropped(indices, ids), tf.shape(data)[0]
            )
        for_weights = None
        if weights is not None:
            axes = tf.range(tf.rank(weights), tf.rank(rows))
            for_weights = tf.reduce_sum(for_rows * tf.math.conj(picked), axes)
    return [
        for_data,
        None,
        None,
        *[None] * (indices is not None),
        *[for_weights] * (weights is not None),
    ]


tf.no_gradient("TxoRowIds")


@tf.RegisterGradient("TxoSegmentSoftmax")
def _segment_softmax_gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    (_, ids, count), shares = op.inputs, op.outputs[0]
    upstream = tf.convert_to_tensor(upstream)
    means = rows_of_segments(reduce_segments("sum", upstream * shares, ids, count), ids)
    # A row that is left out may get anything from upstream, a NaN too.
    return [tf.where(append_axes(ids >= 0, shares), shares * (upstream - means), 0.0), None, None]


@tf.RegisterGradient("TxoRowDot")
def _row_dot_gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    left, left_indices, right, right_indices = op.inputs
    kept_left = _unless_dropped(left_indices, right_indices)
    for_left = reduce_segments(
        "sum", tf.math.conj(right), kept_left, tf.shape(left)[0], right_indices, upstream
    )
    for_right = reduce_segments(
        "sum", tf.math.conj(left), right_indices, tf.shape(right)[0], left_indices, upstream
    )
    return [for_left, None, for_right, None]


def _divided(values: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """In at least float32, because a count past 65504 is infinite in float16."""
    wide = tf.float32 if values.dtype.size < 4 else values.dtype
    return tf.cast(tf.cast(values, wide) / tf.cast(counts, wide), values.dtype)


def _unless_dropped(indices: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    return tf.where(ids < 0, tf.constant(-1, indices.dtype), indices)


def _fused_sum_gradients(
    upstream: tf.Tensor,
    data: tf.Tensor,
    ids: tf.Tensor,
    indices: tf.Tensor,
    weights: tf.Tensor | None,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """The same sum with ids and indices swapped, and a dot product per row."""
    factors = None if weights is None else tf.math.conj(weights)
    for_data = reduce_segments(
        "sum", upstream, _unless_dropped(indices, ids), tf.shape(data)[0], ids, factors
    )
    if weights is None:
        return for_data, None
    weighted_axes = 1 + tf.rank(weights) - tf.rank(ids)
    row = [
        tf.reduce_prod(tf.shape(data)[1:weighted_axes]),
        tf.reduce_prod(tf.shape(data)[weighted_axes:]),
    ]
    left, right = (tf.reshape(x, [tf.shape(x)[0], *row]) for x in (tf.math.conj(data), upstream))
    dots = ops.txo_row_dot(left, tf.reshape(indices, [-1]), right, tf.reshape(ids, [-1]))
    return for_data, tf.reshape(dots, tf.shape(weights))


def _gradient_of_rows(
    reduction: str,
    upstream: tf.Tensor,
    rows: tf.Tensor,
    ids: tf.Tensor,
    count: tf.Tensor,
    result: tf.Tensor,
) -> tf.Tensor:
    if reduction in ("max", "min"):
        # Rows that tie share the gradient.
        wins = tf.equal(rows, rows_of_segments(result, ids))
        # Compiled, float32 rows are counted without being stored.
        ones = tf.cast(wins, tf.float32 if rows.dtype == tf.float32 else tf.int32)
        winners = reduce_segments("sum", ones, ids, count)
        shares = rows_of_segments(_divided(upstream, tf.maximum(winners, 1)), ids)
        return tf.where(wins, shares, tf.zeros([], rows.dtype))
    if reduction == "prod":
        return rows_of_segments(upstream, ids) * tf.math.conj(_product_of_others(rows, ids, count))
    return rows_of_segments(upstream, ids)


def _product_of_others(rows: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """For each row, the product of the other rows of its segment, without dividing by a zero."""
    zero, one = tf.zeros([], rows.dtype), tf.ones([], rows.dtype)

    def sum_of_others(values: tf.Tensor) -> tf.Tensor:
        return rows_of_segments(reduce_segments("sum", values, ids, count), ids) - values

    is_zero = tf.equal(rows, zero)
    nonzero, zeros = tf.where(is_zero, one, rows), tf.where(is_zero, rows, zero)
    of_nonzero = rows_of_segments(reduce_segments("prod", nonzero, ids, count), ids) / nonzero
    # The product of the other zeros is 0, but a constant would lose its derivatives. So write one
    # zero as their sum, and two as ((a + b)² - a² - b²) / 2. With more, the first two derivatives
    # are 0 too.
    other_zeros, total = sum_of_others(tf.cast(is_zero, tf.int32)), sum_of_others(zeros)
    pair = (total * total - sum_of_others(zeros * zeros)) / (one + one)
    of_zeros = tf.where(tf.equal(other_zeros, 2), pair, zero)
    of_zeros = tf.where(tf.equal(other_zeros, 1), total, of_zeros)
    # A zero also wins over a product that has overflowed.
    finite = tf.where(tf.math.is_finite(tf.abs(of_nonzero)), of_nonzero, zero)
    return tf.where(other_zeros > 0, finite * of_zeros, of_nonzero)
