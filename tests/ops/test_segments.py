"""The txo.segment_* functions, against NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from support import assert_same, check_lowered, compiled, random_array, run_python, with_gradients

import tf_xla_ops as txo
from tf_xla_ops._segment_op import reduce_segments

pytestmark = pytest.mark.arrays

UFUNCS = {"sum": np.add, "mean": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def reference(reduction, data, ids, segments, indices=None, weights=None):
    rows = data.astype(np.float64)[slice(None) if indices is None else indices]
    if weights is not None:
        rows = rows * weights.astype(np.float64).reshape(
            weights.shape + (1,) * (rows.ndim - weights.ndim)
        )
    limits = tf.as_dtype(data.dtype)
    start = {"prod": 1, "max": limits.min, "min": limits.max}.get(reduction, 0)
    out = np.full((segments, *rows.shape[1:]), float(start))
    UFUNCS[reduction].at(out, ids[ids >= 0], rows[ids >= 0])
    if reduction == "mean":
        out = (out.T / np.maximum(np.bincount(ids[ids >= 0], minlength=segments), 1)).T
    return out.astype(data.dtype)


@settings(max_examples=300)
@given(
    seed=st.integers(0, 999),
    reduction=st.sampled_from(["sum", "mean", "max", "min"]),
    dtype=st.sampled_from(["float32", "float64", "float16", "bfloat16"]),
    rows=st.sampled_from([0, 1, 7, 300, 5000, 70_000]),
    width=st.integers(1, 40) | st.sampled_from([63, 64, 65, 128, 129, 300]),
    segments=st.sampled_from([1, 3, 100, 30_000]),
    order=st.sampled_from(["random", "sorted", "skewed", "nearly sorted"]),
    gather=st.booleans(),
    scale=st.booleans(),
    index_type=st.sampled_from([np.int32, np.int64]),
)
def test_every_strategy(
    seed, reduction, dtype, rows, width, segments, order, gather, scale, index_type
):
    rng = np.random.default_rng(seed)
    rows = min(rows, 600_000 // width)
    ids = (
        (rng.zipf(1.5, rows) - 1) % segments
        if order == "skewed"
        else rng.integers(-1, segments, rows)
    )
    if order != "random" and (order != "skewed" or seed % 2):
        ids.sort()
    if order == "nearly sorted" and rows > 2:
        ids[rows // 3] = ids[-1]
    data = random_array(rng, (50 if gather else rows, width), dtype)
    options = {
        "indices": rng.integers(50, size=rows).astype(index_type) if gather else None,
        "weights": random_array(rng, rows, dtype) if scale else None,
    }
    got = getattr(txo, f"segment_{reduction}")(data, ids.astype(index_type), segments, **options)
    tolerance = 2e-3 if dtype == "float32" else None
    assert_same(got, reference(reduction, data, ids, segments, **options), tolerance)


@pytest.mark.parametrize("reduction", UFUNCS)
@pytest.mark.parametrize("weight_shape", [(30,), (30, 2), (30, 2, 5)])
def test_indices_and_weights(mode, reduction, weight_shape, rng):
    data, weights = random_array(rng, (9, 2, 5)), random_array(rng, weight_shape)
    ids, indices = rng.integers(-1, 6, 30), rng.integers(9, size=30)
    fn = mode(
        lambda x, i, j, w: getattr(txo, f"segment_{reduction}")(x, i, 7, indices=j, weights=w)
    )
    assert_same(
        fn(data, ids, indices, weights), reference(reduction, data, ids, 7, indices, weights)
    )


@pytest.mark.parametrize("reduction", UFUNCS)
@pytest.mark.parametrize(
    ("gather", "scale"), [(False, False), (True, False), (False, True), (True, True)]
)
def test_gradients_to_second_order(reduction, gather, scale, rng):
    ids, indices = tf.constant(rng.integers(-1, 5, 14)), tf.constant(rng.permutation(20)[:14])

    def fused(data, weights):
        options = {"indices": indices if gather else None, "weights": weights if scale else None}
        return getattr(txo, f"segment_{reduction}")(data, ids, 5, **options)

    def stock(data, weights):
        rows = (tf.gather(data, indices) if gather else data) * (weights[..., None] if scale else 1)
        return getattr(tf.math, f"unsorted_segment_{reduction}")(rows, ids, 5)

    args = [
        tf.constant(random_array(rng, s, "float64"))
        for s in ((20 if gather else 14, 2, 3), (14, 2))
    ]
    want = with_gradients(stock, order=2)(*args)
    assert_same(with_gradients(fused, order=2)(*args), want, 1e-8)
    assert_same(check_lowered(with_gradients(fused, order=2), *args, tolerance=1e-8), want, 1e-8)


def test_complex_gradients(rng):
    ids, indices = tf.constant([0, 1, 1, -1, 0]), tf.constant([2, 0, 2, 1, 1])
    args = [tf.constant(random_array(rng, shape, "complex128")) for shape in ((3, 4), 5)]
    got = check_lowered(
        with_gradients(lambda x, w: txo.segment_sum(x, ids, 2, indices=indices, weights=w)), *args
    )
    stock = with_gradients(
        lambda x, w: tf.math.unsorted_segment_sum(tf.gather(x, indices) * w[:, None], ids, 2)
    )
    assert_same(got, stock(*args))


def test_product_gradient_with_zeros(mode):
    fn = mode(with_gradients(lambda x: txo.segment_prod(x, [0, 0, 1, 1, 1], 2)))
    assert fn(tf.constant([0.0, 3, 0, 0, 2]))[1].numpy().tolist() == [3, 0, 0, 0, 0]


def test_higher_derivatives_of_a_product_with_zeros(mode):
    def derivatives(product, x, order):
        with tf.GradientTape() as tape:
            tape.watch(x)
            lower = derivatives(product, x, order - 1) if order > 1 else []
            y = lower[-1] * tf.range(1.0, 11) if lower else product(x)
        return [*lower, tape.gradient(y, x)]

    def plain(x):
        return x[0] * x[1] + x[2] * x[3] * x[4] + x[5] * x[6] * x[7] * x[8] + x[9]

    x, ids = tf.constant([3.0, 0, 0, 0, 2, 0, 0, 0, 5, 0]), [0, 0, 1, 1, 1, 2, 2, 2, 2, 3]
    # Tracing and compiling the third takes seconds.
    order = 2 if mode in (tf.function, compiled) else 3
    got = mode(lambda x: derivatives(lambda x: txo.segment_prod(x, ids, 4), x, order))(x)
    assert got[1][:2].numpy().tolist() == [2, 1]
    assert_same(got, derivatives(plain, x, order))


def test_softmax_and_logsumexp(mode, rng):
    data, ids = 100 * random_array(rng, (20, 3)), np.arange(20) % 5 - 1
    data[1, 0] = -np.inf
    softmax, total = mode(
        lambda x, i: (txo.segment_softmax(x, i, 5), txo.segment_logsumexp(x, i, 5))
    )(data, ids)
    for segment in range(4):
        assert_same(softmax[ids == segment], special.softmax(data[ids == segment], 0))
        assert_same(total[segment], special.logsumexp(data[ids == segment], 0))
    assert not softmax.numpy()[ids < 0].any()
    assert (total[4].numpy() == -np.inf).all()


def test_softmax_gradients(rng):
    ids = tf.repeat(tf.range(4), 3)
    fn = with_gradients(
        lambda x: (txo.segment_softmax(x, ids, 4), txo.segment_logsumexp(x, ids, 4)), order=2
    )

    def stock(x):
        groups = tf.reshape(x, [4, 3, 2])
        return tf.reshape(tf.nn.softmax(groups, 1), [12, 2]), tf.reduce_logsumexp(groups, 1)

    data = tf.constant(random_array(rng, (12, 2)))
    assert_same(check_lowered(fn, data), with_gradients(stock, order=2)(data))


def test_argmax_and_argmin(mode):
    data = tf.constant([1, 5, 5, np.nan, 2, 9, -np.inf, np.inf], tf.float32)
    ids = tf.constant([0, 0, 0, 1, 1, -1, 3, 4])
    highest, lowest = mode(lambda x, i: (txo.segment_argmax(x, i, 5), txo.segment_argmin(x, i, 5)))(
        data, ids
    )
    assert highest.numpy().tolist() == [1, 3, -1, 6, 7]
    assert lowest.numpy().tolist() == [0, 3, -1, 6, 7]


def test_ordinary_inputs():
    assert txo.segment_sum([[1, 2], [3, 4]], [1, 1], 2).numpy().tolist() == [[0, 0], [4, 6]]
    assert txo.segment_sum([1.0, 2.0], np.uint8([0, 0]), np.int16(1), weights=[2, 3]).numpy() == [8]
    assert txo.segment_sum(np.zeros((0, 2)), [], 1, weights=[]).numpy().tolist() == [[0, 0]]
    nested = txo.segment_max({"a": [1, 2], "b": (np.float32([3, 1]),)}, [0, 0], 1)
    assert (nested["a"].numpy(), nested["b"][0].numpy()) == ([2], [3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"indices": [0, 5]}, r"indices\[1\] = 5 is out of range \[0, 2\)"),
        ({"indices": [-1, 0]}, r"indices\[0\] = -1"),
        ({"indices": [0]}, "indices.shape"),
        ({"weights": [1.0, 2, 3]}, "weights.shape"),
    ],
)
def test_bad_input(mode, options, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        mode(lambda x: txo.segment_sum(x, [0, 1], 2, **options))(tf.ones([2, 3]))


@pytest.mark.parametrize("indices", [None, [0]])
def test_too_many_segments_are_refused_before_allocating(mode, indices):
    def fn(x):
        result = txo.segment_sum(x, [0], 2**31, indices=indices)
        assert result.shape == [None]
        return result

    with pytest.raises(tf.errors.InvalidArgumentError, match="the limit is 2147483647"):
        mode(fn)(tf.ones([1]))


def test_integer_means_do_not_wrap(mode):
    ids = np.repeat([0, 1, -1, 3], [256, 3, 1, 2])
    data, want = {}, {}
    for name in ("int8", "uint8", "int16", "int32", "int64", "uint64"):
        low, high = np.iinfo(name).min, np.iinfo(name).max
        rows = [[1, high]] * 256 + [[low, high], [low, high], [low + 1, high - 1], [9, 9]]
        data[name] = np.array([*rows, [low, low], [low, high]], name)
        means = [[1, high], [low + (low < 0), high - 1], [0, 0], [low, high // 2 * (low == 0)]]
        want[name] = np.array(means, name)
    assert_same(mode(lambda x, i: txo.segment_mean(x, i, 4))(data, ids), want)


def test_integer_means_with_indices_and_weights(mode):
    def fn(x, ids, indices):
        weights = np.int8([[1, 2]] * 400)
        sqrtn = reduce_segments("sqrtn", x, ids, 1, indices, weights)
        return txo.segment_mean(x, ids, 1, indices=indices, weights=weights), sqrtn

    fn, data, zeros = mode(fn), np.int8([[1, -3], [9, 9]]), np.zeros(400, np.int32)
    assert_same(fn(data, zeros, zeros), (np.int8([[1, -6]]), np.int8([[20, -120]])))
    for bad in ((zeros + 1, zeros), (zeros, zeros + 2)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
            fn(data, *bad)


def test_stock_integer_means_wrap_as_their_kernel_does():
    ids = np.repeat([0, 1, 2], [2, 200, 300])
    data = np.repeat([100, 3, 3], [2, 200, 300])
    means = check_lowered(tf.math.segment_mean, data.astype(np.int8), ids)
    assert means.numpy().tolist() == [-28, -1, -2]
    check_lowered(tf.math.segment_mean, data.astype(np.uint8), ids)


def test_the_gradient_of_a_long_half_precision_mean():
    data = tf.ones([2**16], tf.float16)
    for reduce in (txo.segment_mean, txo.segment_max):
        with tf.GradientTape() as tape:
            tape.watch(data)
            result = 1024 * reduce(data, tf.zeros([2**16], tf.int32), 1)
        assert tape.gradient(result, data)[0] == 2**-6


def test_same_bits_every_time(rng):
    data, ids = (
        tf.constant(random_array(rng, (60_000, 16))),
        tf.constant(rng.zipf(1.3, 60_000) % 500),
    )
    fn = compiled(lambda x, i: txo.segment_sum(x, i, 500))
    assert len({fn(data, ids).numpy().tobytes() for _ in range(20)}) == 1


def test_every_half_precision_value_survives():
    for dtype in (tf.float16, tf.bfloat16):
        values = tf.bitcast(tf.cast(tf.range(2**16), tf.uint16), dtype)
        got = txo.segment_prod(tf.reshape(values, [-1, 32]), tf.range(2**11), 2**11).numpy().ravel()
        # TensorFlow flushes subnormal float32s, and so subnormal bfloat16s, to zero.
        normal = ~(np.abs(values.numpy().astype(np.float64)) < 2.0**-126)
        np.testing.assert_array_equal(
            got[normal].astype(np.float32), values.numpy()[normal].astype(np.float32)
        )


@pytest.mark.parametrize("instruction_set", ["baseline", "avx2"])
@pytest.mark.slow
def test_other_instruction_sets(instruction_set):
    folder = __file__.rpartition("/")[0]
    tests = [
        f"{__file__}::test_every_strategy",
        f"{folder}/test_search.py::test_argmax_of_any_shape",
        f"{folder}/test_search.py::test_where_of_any_shape",
    ]
    run_python(
        "import sys, pytest; sys.exit(pytest.main(sys.argv[1:]))",
        "-q",
        *tests,
        TF_XLA_OPS_ISA=instruction_set,
    )
