"""Where, ArgMax, ArgMin and Unique."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from support import DTYPES, assert_same, check_lowered, compiled, random_array, replaces_stock

import tf_xla_ops as txo

pytestmark = pytest.mark.arrays

REAL_DTYPES = [dtype for dtype in DTYPES if "complex" not in dtype]


@given(
    seed=st.integers(0, 99),
    shape=st.lists(st.sampled_from([0, 1, 2, 7, 65]), min_size=1, max_size=3)
    | st.sampled_from([[300_000], [700, 400], [3] * 5]),
    density=st.sampled_from([0, 0.01, 0.5, 1]),
)
def test_where_of_any_shape(seed, shape, density):
    condition = np.random.default_rng(seed).random(shape) < density
    assert_same(check_lowered(lambda c: tf.where(c), condition), np.argwhere(condition))
    assert_same(txo.where(condition), np.argwhere(condition))


def test_where_of_numbers():
    values = np.float32([0, np.nan, -0.0, 2])
    check_lowered(lambda x: [tf.where(x), tf.where(tf.complex(0.0, x)), txo.where(x > 0)], values)


def test_where_with_a_size(mode):
    fn = mode(lambda c: txo.where(c, size=3, fill_value=9))
    assert fn(tf.constant([[0, 1], [1, 0]])).numpy().tolist() == [[0, 1], [1, 0], [9, 9]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="4 true elements, more than size=3"):
        fn(tf.constant([[1, 1], [1, 1]]))


@given(
    seed=st.integers(0, 99),
    shape=st.lists(st.sampled_from([1, 2, 3, 10, 17, 33, 70]), min_size=1, max_size=3)
    | st.sampled_from([[400_000], [3, 1100], [70_000, 5], [90, 5000], [2, 3000, 40]]),
    dtype=st.sampled_from(REAL_DTYPES),
    output_type=st.sampled_from([tf.int32, tf.int64]),
)
@replaces_stock
def test_argmax_of_any_shape(seed, shape, dtype, output_type):
    rng = np.random.default_rng(seed)
    values = random_array(rng, shape, dtype)
    if "float" in dtype:
        values[rng.random(shape) < 0.1] = np.nan
        values[rng.random(shape) < 0.1 * (seed % 2)] = -np.inf
    axes = range(-1, len(shape) - 1)
    check_lowered(
        lambda x: [f(x, axis, output_type) for f in (tf.argmax, tf.argmin) for axis in axes], values
    )


@pytest.mark.parametrize("copies", [1, 400])
@pytest.mark.parametrize(
    ("op", "values", "position"),
    [
        (tf.argmax, [4, 5.5, np.nan], 1),
        (tf.argmax, [np.nan] * 5, 0),
        (tf.argmin, [1, np.nan, 3], 0),
        (tf.argmax, [np.nan, -np.inf, -np.inf], 0),
        (tf.argmax, [1, 3, 3], 1),
        (tf.argmin, [0.0, -0.0, 1], 0),
    ],
)
@replaces_stock
def test_nans_and_ties(op, values, position, copies):
    got = check_lowered(lambda x: op(x, 1), np.tile(np.float32(values), (copies, 1)))
    assert (got.numpy() == position).all()


@replaces_stock
def test_argmax_of_nothing_raises():
    for fn in (lambda x: tf.argmax(x[:0]), lambda x: tf.argmax(tf.boolean_mask(x, x > 5))):
        with pytest.raises((tf.errors.InvalidArgumentError, ValueError), match="is empty"):
            compiled(fn)(tf.ones([4]))


@pytest.mark.parametrize("dtype", REAL_DTYPES)
@replaces_stock
def test_unique(dtype, rng):
    values = random_array(rng, 40, dtype)[rng.integers(40, size=300)]
    if "float" in dtype:
        values[:6] = [np.nan, 0.0, -0.0, np.nan, np.inf, 0.0]
    check_lowered(lambda x: (tf.unique(x), tf.unique_with_counts(x, tf.int64)), values)


@pytest.mark.parametrize(
    "values", [[], [5], [-(2**63), 2**63 - 1, 0, -(2**63)], np.arange(5000) % 777 << 33]
)
def test_unique_of_far_apart_integers(values):
    check_lowered(lambda x: tf.unique_with_counts(x), np.asarray(values, np.int64))


@pytest.mark.parametrize("kept", [1, 13, 40])
def test_operands_with_dynamic_dimensions(kept, rng):
    def fn(values, mask):
        live = tf.boolean_mask(values, mask)
        return (
            [tf.argmax(live, 0), tf.argmin(live, 1), tf.argmax(tf.transpose(live), 1)],
            [tf.where(live > -1), tf.where(tf.transpose(live) < 1), txo.where(live > 1, size=500)],
            tf.unique_with_counts(tf.cast(live[:, 0], tf.int32)),
        )

    check_lowered(fn, random_array(rng, (40, 12)) - 0.5, rng.permutation(40) < kept)
