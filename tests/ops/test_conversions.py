"""No public function loses a value when it converts what it is given."""

import numpy as np
import pytest
import tensorflow as tf
from support import assert_same

import tf_xla_ops as txo

INTS, FLOATS = np.int32([10, 10]), np.float32([10, 10])
HALF = tf.TensorSpec([], tf.float16)
LOSSES = {
    "fractional weights": lambda: txo.segment_sum(INTS, [0, 0], 1, weights=np.array([0.5, 0.5])),
    "complex weights": lambda: txo.segment_sum(FLOATS, [0, 0], 1, weights=np.array([1, 1j])),
    "wide number": lambda: txo.inplace_update(INTS, [0], [2**32 + 5]),
    "wide array": lambda: txo.inplace_add(INTS, [0], np.array([2**32 + 5])),
    "wide scalar": lambda: txo.inplace_sub(INTS, 0, np.int64(2**32 + 5)),
    "huge number": lambda: txo.inplace_update(INTS, 0, 2**70),
    "beside a tensor": lambda: txo.inplace_update(INTS, [0, 1], [tf.constant(1), 2**32 + 5]),
    "negative": lambda: txo.inplace_update(np.uint8([1]), 0, -1),
    "NaN": lambda: txo.inplace_update(INTS, 0, np.float32("nan")),
    "bool": lambda: txo.inplace_update([True], 0, np.int32(2)),
    "overflow": lambda: txo.inplace_update(FLOATS, 0, np.float64(1e300)),
    "send": lambda: txo.Channel(HALF).send(1e6),
    "send an array": lambda: txo.Channel(HALF).send(np.float32(1e6)),
    "infeed": lambda: txo.Infeed([1e6], spec=HALF).dequeue(),
    "result": lambda: txo.host_compute(lambda: 70000, output_signature=HALF),
}


@pytest.mark.parametrize("case", LOSSES)
def test_a_loss_raises(case):
    with pytest.raises(ValueError, match="outside its range"):
        LOSSES[case]()


def test_a_loss_raises_in_every_mode(mode):
    for case in ("fractional weights", "beside a tensor", "result"):
        with pytest.raises(ValueError, match="outside its range"):
            mode(LOSSES[case])()


@pytest.mark.parametrize("value", [None, "1"])
def test_what_is_no_number_is_not_converted(value):
    with pytest.raises((TypeError, ValueError)):
        txo.inplace_update(FLOATS, [0], [value])


def test_what_fits_is_converted():
    assert txo.segment_sum(INTS, [0, 0], 1, weights=np.array([2.0, 1.0])) == [30]
    got = txo.inplace_update(FLOATS, [0, 1], np.array([0.1, -np.inf]))
    assert_same(got, np.float32([0.1, -np.inf]))
    got = txo.inplace_update(np.uint64([0, 0]), [0, 1], [2**63 + 1, 1])
    assert got.numpy().tolist() == [2**63 + 1, 1]
    got = txo.inplace_update(tf.zeros([2], tf.bfloat16), [0, 1], [tf.ones([], tf.bfloat16), 2])
    assert got.numpy().tolist() == [1, 2]


def test_uint64_indices(mode):
    @mode
    def fn(ids, fill):
        return txo.segment_sum(FLOATS, ids, 2), txo.where([False], size=1, fill_value=fill)

    ids, fill = tf.constant([1, 1], tf.uint64), tf.constant(2**63 - 1, tf.uint64)
    assert_same(fn(ids, fill), (np.float32([0, 20]), np.int64([[2**63 - 1]])))
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
        fn(tf.constant(np.uint64([1, 2**64 - 1])), fill)
    with pytest.raises(tf.errors.InvalidArgumentError, match="fill_value does not fit"):
        fn(ids, tf.constant(2**63, tf.uint64))


def test_an_index_beside_a_tensor_does_not_wrap():
    with pytest.raises(tf.errors.InvalidArgumentError, match="4294967296 is out of range"):
        txo.segment_sum(FLOATS, [tf.constant(0), 2**32], 1)
