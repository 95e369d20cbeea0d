"""Segments that are given by row splits: to txo.segment_*, and by a RaggedTensor."""

import numpy as np
import pytest
import tensorflow as tf
from support import PORTABLE, assert_same, check_lowered, compiled, hlo, strict, with_gradients

import tf_xla_ops as txo

pytestmark = pytest.mark.arrays


def splits_and_ids(lengths, dtype=np.int64):
    splits = np.cumsum([0, *lengths]).astype(dtype)
    return splits, np.repeat(np.arange(len(lengths)), np.array(lengths, int))


@pytest.mark.parametrize(
    ("lengths", "dtype"), [([], np.int32), ([0, 0], np.int64), ([0, 3, 1, 0, 9000, 2, 0], np.int32)]
)
def test_splits_give_what_ids_give(lengths, dtype):
    splits, ids = splits_and_ids(lengths, dtype)
    rng = np.random.default_rng(0)
    x, weights = rng.random((len(ids), 3), np.float32), rng.random(len(ids), np.float32)
    indices = rng.permutation(len(ids))

    def everything(x, weights, *ids, **splits):
        functions = [txo.segment_mean, txo.segment_max, txo.segment_softmax, txo.segment_argmin]
        return [
            *(function(x, *ids, **splits) for function in functions),
            txo.segment_mean(tf.cast(100 * x, tf.int8), *ids, **splits),
            txo.segment_sum(x, *ids, **splits, indices=indices, weights=weights),
        ]

    got = check_lowered(lambda x, w, s: everything(x, w, row_splits=s), x, weights, splits)
    assert_same(got, everything(x, weights, ids, len(lengths)))


def test_gradients_and_no_ids():
    def bags(table, weights, indices, splits):
        return txo.segment_mean(table, row_splits=splits, indices=indices, weights=weights)

    rng = np.random.default_rng(0)
    table, weights = rng.random((5, 4), np.float32), rng.random(9, np.float32)
    args = table, weights, rng.integers(5, size=9), splits_and_ids([2, 0, 7])[0]
    check_lowered(with_gradients(bags), *args)
    assert "txo_row_ids" not in hlo(bags, *map(tf.constant, args))


@pytest.mark.parametrize("wrap", [lambda fn: fn, compiled])
def test_bad_splits_raise(wrap):
    total = wrap(lambda s, i: txo.segment_sum(tf.ones([4, 2]), row_splits=s, indices=i))
    for splits, last_index, message in [
        ([1, 2, 3], 2, "from 0 to the 3 rows, not from 1 to 3"),
        ([0, 2, 4], 2, "not from 0 to 4"),
        ([0, 2**40, 3], 2, r"must not fall: row_splits\[2\] = 3"),
        ([0, 1, 3], 4, r"indices\[2\] = 4 is out of range"),
        ([], 2, "not empty"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            total(tf.constant(splits, tf.int64), tf.constant([0, 1, last_index]))


@pytest.mark.parametrize(
    "given", [{}, {"segment_ids": [0]}, {"num_segments": 1, "row_splits": [0, 1]}]
)
def test_one_way_to_give_segments(given):
    with pytest.raises(TypeError, match="either segment_ids and num_segments, or row_splits"):
        txo.segment_sum([1.0], **given)


@pytest.mark.parametrize("reduce", [tf.reduce_sum, tf.reduce_mean, tf.reduce_max])
def test_a_ragged_reduction_is_one_program_for_any_splits(reduce):
    def pooled(values, splits):
        return reduce(tf.RaggedTensor.from_row_splits(values, splits, validate=False), 1)

    values = tf.random.stateless_normal([12, 3], [0, 1])
    step = with_gradients(pooled)
    fast = compiled(step)
    for lengths in ([3, 4, 5], [0, 12, 0], [1, 1, 10]):
        splits = tf.constant(splits_and_ids(lengths)[0])
        with strict():
            assert_same(fast(values, splits), step(values, splits))
    with pytest.raises(tf.errors.InvalidArgumentError):
        fast(values, tf.constant([0, 1, 2, 11], tf.int64))
    text = hlo(pooled, values, splits)
    assert PORTABLE or not ("txo_where" in text or "txo_row_ids" in text)


def test_repeated_ids_keep_their_meaning():
    def pooled(values, lengths):
        count = tf.size(lengths)
        ids, later = (tf.repeat(tf.range(first, first + count), lengths) for first in (0, 1))
        return [tf.math.unsorted_segment_sum(values, i, 5) for i in (ids, later)], ids

    values, lengths = tf.range(6.0), tf.constant([2, 0, 4])
    assert_same(compiled(pooled)(values, lengths), pooled(values, lengths))
