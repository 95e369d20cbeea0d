"""Segment reductions over rows that need never be materialised."""

from collections.abc import Callable

import tensorflow as tf

from tf_xla_ops import _segment_gradients  # noqa: F401
from tf_xla_ops._segment_op import reduce_segments, rows_of_segments
from tf_xla_ops._tensors import (
    Nest,
    TensorLike,
    append_axes,
    as_indices,
    as_tensor_like,
    map_arrays,
)


def segment_sum(
    data: Nest,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    *,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """Sums the rows of each segment. Row i is `data[indices[i]] * weights[i]`.

    Args:
      data: An array, or a dict or tuple of arrays that are each reduced.
      segment_ids: Each row's segment, in any order. Rows with a negative id are left out, and an id
        of `num_segments` or more raises InvalidArgumentError.
      num_segments: The number of rows of the result.
      indices: Rows of `data` to use, shaped like `segment_ids`. By default, all in order.
      weights: A factor per row. With more axes, as [edges, heads] for data of [nodes, heads,
        width], a factor per part of a row.

    Returns:
      A row for each segment, in the structure and dtypes of `data`. An empty segment gives 0.

    Raises:
      tf.errors.InvalidArgumentError: If an id or an index is out of range, or shapes do not fit.
      TypeError: If the ids or the indices are not integers.
      ValueError: If `weights` has numbers that the dtype of `data` cannot hold.
    """
    return _reduce("sum", data, segment_ids, num_segments, indices, weights)


def segment_mean(
    data: Nest,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    *,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """As `segment_sum`, divided by the number of rows. An empty segment gives 0."""
    return _reduce("mean", data, segment_ids, num_segments, indices, weights)


def segment_prod(
    data: Nest,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    *,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """As `segment_sum`, for the product. An empty segment gives 1."""
    return _reduce("prod", data, segment_ids, num_segments, indices, weights)


def segment_max(
    data: Nest,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    *,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """As `segment_sum`, for the maximum. A NaN wins; an empty segment gives the lowest value."""
    return _reduce("max", data, segment_ids, num_segments, indices, weights)


def segment_min(
    data: Nest,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    *,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """As `segment_sum`, for the minimum. A NaN wins; an empty segment gives the highest value."""
    return _reduce("min", data, segment_ids, num_segments, indices, weights)


def segment_softmax(data: Nest, segment_ids: TensorLike, num_segments: TensorLike) -> Nest:
    """The softmax over each segment's rows, shaped like `data`. Rows with a negative id give 0."""

    def softmax(values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        powers, _ = _shifted_powers(values, ids, count)
        return powers / rows_of_segments(reduce_segments("sum", powers, ids, count), ids, fill=1)

    return _in_float32(softmax, data, segment_ids, num_segments)


def segment_logsumexp(data: Nest, segment_ids: TensorLike, num_segments: TensorLike) -> Nest:
    """`log(segment_sum(exp(data)))` without overflow. An empty segment gives -inf."""

    def logsumexp(values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        powers, shifts = _shifted_powers(values, ids, count)
        return tf.math.log(reduce_segments("sum", powers, ids, count)) + shifts

    return _in_float32(logsumexp, data, segment_ids, num_segments)


def segment_argmax(data: Nest, segment_ids: TensorLike, num_segments: TensorLike) -> Nest:
    """The first row of `data` that holds each segment's `segment_max`, or -1 if it is empty."""
    return _arg_extreme("max", data, segment_ids, num_segments)


def segment_argmin(data: Nest, segment_ids: TensorLike, num_segments: TensorLike) -> Nest:
    """The first row of `data` that holds each segment's `segment_min`, or -1 if it is empty."""
    return _arg_extreme("min", data, segment_ids, num_segments)


def _for_each_array(
    compute: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor],
    data: Nest,
    segment_ids: TensorLike,
    num_segments: TensorLike,
) -> Nest:
    ids, count = as_indices(segment_ids, "segment_ids"), as_indices(num_segments, "num_segments")
    return map_arrays(lambda values: compute(values, ids, count), data)


def _reduce(
    reduction: str,
    data: Nest,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    indices: TensorLike | None,
    weights: TensorLike | None,
) -> Nest:
    picks = None if indices is None else as_indices(indices, "indices")

    def reduce(values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        factors = None if weights is None else as_tensor_like(weights, values, "weights")
        return reduce_segments(reduction, values, ids, count, picks, factors)

    return _for_each_array(reduce, data, segment_ids, num_segments)


def _in_float32(
    compute: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor],
    data: Nest,
    segment_ids: TensorLike,
    num_segments: TensorLike,
) -> Nest:
    def widened(values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        if not values.dtype.is_floating:
            raise TypeError(f"data must be floating-point, not {values.dtype.name}")
        wide = tf.cast(values, tf.float32) if values.dtype.size < 4 else values
        return tf.cast(compute(wide, ids, count), values.dtype)

    return _for_each_array(widened, data, segment_ids, num_segments)


def _shifted_powers(
    values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """exp(values - shifts[ids]) with 0 for rows left out, and the shifts: the segments' maxima."""
    highest = reduce_segments("max", tf.stop_gradient(values), ids, count)
    shifts = tf.where(tf.math.is_finite(highest), highest, tf.zeros([], values.dtype))
    exponents = values - rows_of_segments(shifts, ids)
    kept = append_axes(ids >= 0, values)
    return tf.exp(tf.where(kept, exponents, tf.constant(float("-inf"), values.dtype))), shifts


def _arg_extreme(
    reduction: str, data: Nest, segment_ids: TensorLike, num_segments: TensorLike
) -> Nest:
    def find(values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        values = tf.stop_gradient(values)
        best = rows_of_segments(reduce_segments(reduction, values, ids, count), ids)
        # An infinity loses to the start value, so clip to that; a NaN wins, and equals nothing.
        if values.dtype.is_floating:
            values = (
                tf.maximum(values, values.dtype.min)
                if reduction == "max"
                else tf.minimum(values, values.dtype.max)
            )
        wins = tf.equal(values, best) | tf.not_equal(values, values)
        rows = append_axes(tf.reshape(tf.range(tf.size(ids)), tf.shape(ids)), values)
        first = reduce_segments("min", tf.where(wins, rows, tf.int32.max), ids, count)
        return tf.cast(tf.where(first == tf.int32.max, -1, first), tf.int64)

    return _for_each_array(find, data, segment_ids, num_segments)
