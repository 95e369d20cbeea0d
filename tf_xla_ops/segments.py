"""Segment reductions over rows that need never be materialised."""

from collections.abc import Callable

import tensorflow as tf

from tf_xla_ops import _segment_gradients  # noqa: F401
from tf_xla_ops._library import ops
from tf_xla_ops._segment_op import (
    reduce_segments,
    rows_of_segments,
    shifted_powers,
    softmax_in_steps,
)
from tf_xla_ops._tensors import (
    Nest,
    TensorLike,
    append_axes,
    as_indices,
    as_tensor_like,
    map_arrays,
)

# The ids and the number of segments, for an array that has a row for each id.
type Segments = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def segment_sum(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """Sums the rows of each segment. Row i is `data[indices[i]] * weights[i]`.

    Args:
      data: An array, or a dict or tuple of arrays that are each reduced.
      segment_ids: Each row's segment, in any order. Rows with a negative id are left out, and an id
        of `num_segments` or more raises InvalidArgumentError.
      num_segments: The number of rows of the result.
      row_splits: In place of those two: segment s has the rows from `row_splits[s]` up to
        `row_splits[s + 1]`, as in a RaggedTensor.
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
    return _reduce("sum", data, _segments(segment_ids, num_segments, row_splits), indices, weights)


def segment_mean(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """As `segment_sum`, divided by the number of rows. An empty segment gives 0."""
    return _reduce("mean", data, _segments(segment_ids, num_segments, row_splits), indices, weights)


def segment_prod(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """As `segment_sum`, for the product. An empty segment gives 1."""
    return _reduce("prod", data, _segments(segment_ids, num_segments, row_splits), indices, weights)


def segment_max(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """As `segment_sum`, for the maximum. A NaN wins; an empty segment gives the lowest value."""
    return _reduce("max", data, _segments(segment_ids, num_segments, row_splits), indices, weights)


def segment_min(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
    indices: TensorLike | None = None,
    weights: TensorLike | None = None,
) -> Nest:
    """As `segment_sum`, for the minimum. A NaN wins; an empty segment gives the highest value."""
    return _reduce("min", data, _segments(segment_ids, num_segments, row_splits), indices, weights)


def segment_softmax(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
) -> Nest:
    """The softmax over each segment's rows, shaped like `data`. Rows with a negative id give 0."""

    def softmax(values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        compute = ops.txo_segment_softmax if values.dtype == tf.float32 else softmax_in_steps
        return compute(values, ids, count)

    return _in_float32(softmax, data, _segments(segment_ids, num_segments, row_splits))


def segment_logsumexp(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
) -> Nest:
    """`log(segment_sum(exp(data)))` without overflow. An empty segment gives -inf."""

    def logsumexp(values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        powers, shifts = shifted_powers(values, ids, count)
        return tf.math.log(reduce_segments("sum", powers, ids, count)) + shifts

    return _in_float32(logsumexp, data, _segments(segment_ids, num_segments, row_splits))


def segment_argmax(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
) -> Nest:
    """The first row of `data` that holds each segment's `segment_max`, or -1 if it is empty."""
    return _arg_extreme("max", data, _segments(segment_ids, num_segments, row_splits))


def segment_argmin(
    data: Nest,
    segment_ids: TensorLike | None = None,
    num_segments: TensorLike | None = None,
    *,
    row_splits: TensorLike | None = None,
) -> Nest:
    """The first row of `data` that holds each segment's `segment_min`, or -1 if it is empty."""
    return _arg_extreme("min", data, _segments(segment_ids, num_segments, row_splits))


def _segments(
    segment_ids: TensorLike | None, num_segments: TensorLike | None, row_splits: TensorLike | None
) -> Segments:
    if not (segment_ids is None) == (num_segments is None) == (row_splits is not None):
        raise TypeError("Give either segment_ids and num_segments, or row_splits")
    if row_splits is None:
        given = as_indices(segment_ids, "segment_ids"), as_indices(num_segments, "num_segments")
        return lambda _: given
    splits = as_indices(row_splits, "row_splits")
    return lambda rows: (
        ops.txo_row_ids(splits, tf.shape(rows)[0]),
        tf.maximum(tf.size(splits), 1) - 1,
    )


def _reduce(
    reduction: str,
    data: Nest,
    segments: Segments,
    indices: TensorLike | None,
    weights: TensorLike | None,
) -> Nest:
    picks = None if indices is None else as_indices(indices, "indices")

    def reduce(values: tf.Tensor) -> tf.Tensor:
        factors = None if weights is None else as_tensor_like(weights, values, "weights")
        ids, count = segments(values if picks is None else picks)
        return reduce_segments(reduction, values, ids, count, picks, factors)

    return map_arrays(reduce, data)


def _in_float32(
    compute: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor], data: Nest, segments: Segments
) -> Nest:
    def widened(values: tf.Tensor) -> tf.Tensor:
        if not values.dtype.is_floating:
            raise TypeError(f"data must be floating-point, not {values.dtype.name}")
        wide = tf.cast(values, tf.float32) if values.dtype.size < 4 else values
        return tf.cast(compute(wide, *segments(values)), values.dtype)

    return map_arrays(widened, data)


def _arg_extreme(reduction: str, data: Nest, segments: Segments) -> Nest:
    def find(values: tf.Tensor) -> tf.Tensor:
        ids, count = segments(values)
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

    return map_arrays(find, data)
