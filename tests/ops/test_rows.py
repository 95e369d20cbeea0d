"""get_item and the in-place ops."""

import numpy as np
import pytest
import tensorflow as tf
from support import (
    PORTABLE,
    assert_same,
    check_lowered,
    compiled,
    hlo,
    random_array,
    with_gradients,
)

import tf_xla_ops as txo

pytestmark = pytest.mark.arrays

RAW_OPS = [tf.raw_ops.InplaceUpdate, tf.raw_ops.InplaceAdd, tf.raw_ops.InplaceSub]


@pytest.mark.parametrize("index", [2, [2], np.int64(2), np.uint8([2])])
def test_get_item(mode, index):
    data = {"x": tf.reshape(tf.range(12), [4, 3]), "y": tf.constant([True, False, True, False])}
    item = mode(lambda nest: txo.get_item(nest, index))(data)
    assert (item["x"].numpy().tolist(), item["y"].numpy()) == ([6, 7, 8], True)


@pytest.mark.parametrize("index", [-1, 4, [0, 1]])
def test_get_item_out_of_range(mode, index):
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"out of range \[0, 4\)|must be a scalar"
    ):
        mode(txo.get_item)(tf.ones([4, 3]), tf.constant(index))


def test_get_item_of_strings(mode):
    assert mode(txo.get_item)(tf.constant(["a", "b"]), tf.constant(1)).numpy() == b"b"


@pytest.mark.parametrize("op", RAW_OPS)
@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "uint8", "complex64"])
def test_raw_ops_wrap_and_keep_their_input(op, dtype, rng):
    x, values = random_array(rng, (5, 2, 3), dtype), random_array(rng, (6, 2, 3), dtype)
    indices, tensor = tf.constant([0, -1, 7, 2, 2, -6]), tf.constant(x)
    got = compiled(lambda x, v: op(x=x, i=indices, v=v))(tensor, values)
    assert_same(tensor, x)
    assert_same(got, op(x=tf.constant(x.copy()), i=indices, v=values))


@pytest.mark.parametrize("count", [0, 1, 9])
def test_wrappers(mode, count, rng):
    x, values, indices = (
        random_array(rng, (4, 3)),
        random_array(rng, (count, 3)),
        rng.integers(4, size=count),
    )
    tensor = tf.constant(x.copy())
    fn = mode(
        lambda *args: [f(*args) for f in (txo.inplace_update, txo.inplace_add, txo.inplace_sub)]
    )
    updated, added, subtracted = x.copy(), x.copy(), x.copy()
    updated[indices] = values
    np.add.at(added, indices, values)
    np.subtract.at(subtracted, indices, values)
    assert_same(fn(tensor, indices, values), [updated, added, subtracted])
    assert_same(tensor, x)


def test_ordinary_inputs():
    x = np.zeros((2, 2))
    assert txo.inplace_update(x, 1, [3, 4]).numpy().tolist() == [[0, 0], [3, 4]]
    assert txo.inplace_add(x, [], []).numpy().tolist() == x.tolist() == [[0, 0], [0, 0]]
    assert txo.inplace_add({"a": [1, 2]}, [0], {"a": [5]})["a"].numpy().tolist() == [6, 2]


@pytest.mark.parametrize(
    ("indices", "message"), [([0, 3], r"indices\[1\] = 3"), ([-1, 0], "= -1"), ([0], "values must")]
)
def test_wrappers_raise(mode, indices, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        mode(txo.inplace_update)(tf.ones([3, 2]), tf.constant(indices), tf.ones([2, 2]))


def test_gradients(rng):
    indices = tf.constant([1, 3, 1])

    def fn(x, v):
        changed = [f(x, indices, v) for f in (txo.inplace_update, txo.inplace_add, txo.inplace_sub)]
        return [*changed, txo.get_item(x, 2)]

    def stock(x, v):
        rows = indices[:, None]
        changed = [tf.tensor_scatter_nd_add(x, rows, v), tf.tensor_scatter_nd_sub(x, rows, v)]
        return [tf.tensor_scatter_nd_update(x, rows[1:], v[1:]), *changed, x[2]]

    args = [tf.constant(random_array(rng, shape)) for shape in ((4, 2), (3, 2))]
    assert_same(check_lowered(with_gradients(fn, 2), *args), with_gradients(stock, 2)(*args))


@pytest.mark.parametrize("kept", [2, 7])
def test_operands_with_dynamic_dimensions(kept, rng):
    def fn(x, mask):
        live, rows = tf.boolean_mask(x, mask), tf.cast(tf.where(mask)[:, 0], tf.int32)
        wrapped = tf.raw_ops.InplaceAdd(x=live * 1.5, i=[-1], v=x[:1])
        return (
            txo.get_item(live, 1),
            txo.inplace_sub(x, rows, live),
            txo.inplace_update(live, [1], x[:1]),
            wrapped,
        )

    check_lowered(fn, random_array(rng, (10, 3)), rng.permutation(10) < kept)


def test_live_size_sets_the_range():
    fn = compiled(lambda x: txo.get_item(tf.boolean_mask(x, x > 1), 2))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"out of range \[0, 2\)"):
        fn(tf.constant([0.0, 1, 2, 3]))


@pytest.mark.skipif(PORTABLE, reason="XLA widens a bfloat16 scatter on CPU")
def test_a_loop_copies_its_tensor_once():
    def fn(x):
        for i in tf.range(100):
            x = txo.inplace_add(x, [i], txo.get_item(x, i + 1)[None])
        return x

    text = hlo(fn, tf.ones([12345, 8], tf.bfloat16))
    assert sum("bf16[12345,8]" in line and " copy(" in line for line in text.splitlines()) == 1
