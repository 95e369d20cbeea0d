"""Finding, reading and changing rows."""

import tensorflow as tf

from tf_xla_ops._library import ops
from tf_xla_ops._segment_op import reduce_segments
from tf_xla_ops._tensors import (
    Nest,
    TensorLike,
    append_axes,
    as_indices,
    as_tensor_like,
    map_arrays,
)


def where(
    condition: TensorLike, *, size: TensorLike | None = None, fill_value: TensorLike = -1
) -> tf.Tensor:
    """Finds the elements that are not zero, as `tf.where(condition)` does.

    Args:
      condition: An array of bools or numbers.
      size: The number of rows of the result, which then has a fixed shape. By default, the number
        of elements found.
      fill_value: What the rows hold that `size` leaves over.

    Returns:
      An int64 matrix with a row of coordinates for each element, in row-major order.

    Raises:
      tf.errors.InvalidArgumentError: If more than `size` elements are found.
      TypeError: If `size` or `fill_value` is not an integer.
    """
    flags = tf.convert_to_tensor(condition, name="condition")
    if flags.dtype != tf.bool:
        flags = tf.not_equal(flags, tf.zeros([], flags.dtype))
    if size is None:
        return ops.txo_where(flags)
    rows = tf.cast(as_indices(size, "size"), tf.int64)
    given = tf.convert_to_tensor(fill_value, name="fill_value")
    fill = tf.cast(as_indices(given, "fill_value"), tf.int64)
    if given.dtype == tf.uint64:
        fits = tf.equal(fill, tf.cast(given, tf.int64))
        with tf.control_dependencies([tf.Assert(fits, ["fill_value does not fit int64:", given])]):
            fill = tf.identity(fill)
    return ops.txo_where_padded(flags, rows, fill)


def get_item(data: Nest, index: TensorLike) -> Nest:
    """Takes one row, as `data[index]` does.

    Args:
      data: An array, or a dict or tuple of arrays that are each indexed.
      index: An integer, as a scalar or of shape [1].

    Returns:
      The row of each array, in the structure of `data`.

    Raises:
      tf.errors.InvalidArgumentError: If `index` is negative or past the last row.
    """
    position = as_indices(index, "index")
    return map_arrays(lambda array: ops.get_item(array, position), data)


def inplace_update(x: Nest, indices: TensorLike, values: Nest) -> Nest:
    """Replaces some rows of `x`, which itself never changes.

    Compiled code reuses the buffer of `x` if nothing reads it later, and then pays only for the
    rows.

    Args:
      x: An array, or a dict or tuple of arrays.
      indices: A vector of row numbers, or a scalar for one row. Of repeated ones, the last wins.
      values: A row for each index, in the structure of `x`.

    Returns:
      `x` with row `indices[i]` set to `values[i]`.

    Raises:
      tf.errors.InvalidArgumentError: If an index is negative or past the last row, or if the
        shapes do not fit.
      ValueError: If `values` has numbers that the dtype of `x` cannot hold.
    """
    return _change_rows("update", x, indices, values)


def inplace_add(x: Nest, indices: TensorLike, values: Nest) -> Nest:
    """Adds `values[i]` to row `indices[i]` of `x`, once for each time that an index appears.

    The arguments, the result and the errors are as for `inplace_update`.
    """
    return _change_rows("add", x, indices, values)


def inplace_sub(x: Nest, indices: TensorLike, values: Nest) -> Nest:
    """Subtracts `values[i]` from row `indices[i]` of `x`, once for each time that an index appears.

    The arguments, the result and the errors are as for `inplace_update`.
    """
    return _change_rows("sub", x, indices, values)


def _change_rows(change: str, x: Nest, indices: TensorLike, values: Nest) -> Nest:
    rows = as_indices(indices, "indices")

    def change_one(target: tf.Tensor, new: TensorLike) -> tf.Tensor:
        new = as_tensor_like(new, target, "values")
        if rows.shape.rank == 0:
            return ops.txo_inplace(target, rows[None], new[None], change=change)
        if new.shape == [0] and target.shape[1:].is_fully_defined():
            new = tf.reshape(new, [0, *target.shape[1:]])
        return ops.txo_inplace(target, rows, new, change=change)

    return map_arrays(change_one, x, values)


@tf.RegisterGradient("GetItem")
def _get_item_gradient(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    data, index = op.inputs
    row = tf.convert_to_tensor(upstream)[None]
    return [reduce_segments("sum", row, tf.reshape(index, [1]), tf.shape(data)[0]), None]


def _row_change_gradients(
    change: str, indices: tf.Tensor, upstream: tf.Tensor
) -> list[tf.Tensor | None]:
    upstream = tf.convert_to_tensor(upstream)
    rows = tf.shape(upstream, indices.dtype)[0]
    indices = tf.math.floormod(indices, tf.maximum(rows, 1))
    for_values = tf.gather(upstream, indices)
    if change != "update":
        return [upstream, None, for_values if change == "add" else -for_values]
    order = tf.range(tf.size(indices))
    is_last = tf.equal(order, tf.gather(reduce_segments("max", order, indices, rows), indices))
    zeros = tf.zeros_like(for_values)
    for_x = ops.txo_inplace(upstream, indices, zeros, change="update")
    return [for_x, None, tf.where(append_axes(is_last, for_values), for_values, zeros)]


tf.RegisterGradient("TxoInplace")(
    lambda op, upstream: _row_change_gradients(
        op.get_attr("change").decode(), op.inputs[1], upstream
    )
)
# TensorFlow has no gradients for its own in-place ops.
STOCK_GRADIENTS = {
    f"Inplace{change.title()}": (
        lambda op, upstream, change=change: _row_change_gradients(change, op.inputs[1], upstream)
    )
    for change in ("update", "add", "sub")
}
tf.no_gradient("TxoWhere")
tf.no_gradient("TxoWherePadded")
