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
    """The int64 coordinates of the non-zero elements, a row each, as `tf.where(condition)`.

    With `size`, the result has that many rows, and the spare ones hold `fill_value`. More hits than
    that raise InvalidArgumentError.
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
    """`data[index]` for a scalar or [1] index. One out of range raises InvalidArgumentError."""
    position = as_indices(index, "index")
    return map_arrays(lambda array: ops.get_item(array, position), data)


def inplace_update(x: Nest, indices: TensorLike, values: Nest) -> Nest:
    """`x` with row `indices[i]` set to `values[i]`; of repeated indices, the last wins.

    `x` itself never changes. Compiled code reuses its buffer where nothing reads it later, and then
    pays only for the rows. A scalar index takes one row. One out of range raises
    InvalidArgumentError.
    """
    return _change_rows("update", x, indices, values)


def inplace_add(x: Nest, indices: TensorLike, values: Nest) -> Nest:
    """As `inplace_update`, adding each of `values` to its row."""
    return _change_rows("add", x, indices, values)


def inplace_sub(x: Nest, indices: TensorLike, values: Nest) -> Nest:
    """As `inplace_update`, subtracting each of `values` from its row."""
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
