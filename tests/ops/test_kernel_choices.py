"""Which kernel a compiled op gets, and that each gives the uncompiled result."""

import numpy as np
import pytest
import tensorflow as tf
from support import (
    PORTABLE,
    assert_same,
    check_compiles,
    check_lowered,
    compiled,
    hlo,
    in_background,
    random_array,
    with_gradients,
)

import tf_xla_ops as txo

pytestmark = pytest.mark.skipif(PORTABLE, reason="only a CPU has the plugin's kernels")


def test_explain_names_each_kernel_and_why():
    def fn(x):
        return tf.sort(x), tf.math.zeta(x + 2, x), tf.sort(x[0, :4]), tf.tanh(x)

    explanation = txo.explain(fn, tf.eye(32))
    assert {(choice.op, choice.kernel) for choice in explanation.kernels} == {
        ("TopKV2", "the plugin's kernel"),
        ("Zeta", "TensorFlow's kernel"),
    }
    assert len(explanation.kernels) == 2 and not explanation.host_regions
    assert "TopKV2: the plugin's kernel, as it is faster for sorting" in repr(explanation)


@pytest.mark.parametrize("seed", range(8))
def test_windows_of_any_geometry(seed):
    rng = np.random.default_rng(seed)
    channels, stride = int(rng.choice([2, 6, 20])), int(rng.integers(1, 4))
    size, padding = rng.integers(1, 5, 2).tolist(), ["SAME", "VALID"][seed % 2]

    def fn(x, dense, depthwise):
        return [
            tf.nn.conv2d(x, dense, stride, padding),
            tf.nn.depthwise_conv2d(x, depthwise, [1, stride, stride, 1], padding),
            tf.nn.max_pool2d(x, size, stride, padding),
            tf.nn.avg_pool2d(x, size, stride, padding),
        ]

    shapes = (
        [2, *rng.integers(4, 10, 2), channels],
        [*size, channels, 5],
        [*size, channels, 1 + seed // 4],
    )
    check_lowered(
        with_gradients(fn), *(random_array(rng, shape) / 3 for shape in shapes), tolerance=5e-4
    )


@pytest.mark.parametrize(
    ("after", "calls", "fused"),
    [
        (lambda y, x, a: tf.nn.relu(tf.nn.bias_add(y, a) * a + a + x), 1, True),
        (lambda y, x, a: tf.nn.relu6(2 * y + tf.reshape(a, [1, 1, 1, -1])), 1, True),
        (lambda y, x, a: tf.nn.relu(y) * a + x, 1, False),
        (lambda y, x, a: (y + x) * a + x[:1] + a[:, None], 1, False),
        (lambda y, x, a: (tf.nn.relu(y + a), y), 1, False),
    ],
)
def test_what_follows_a_convolution_fuses_into_it(after, calls, fused):
    def fn(x, kernel, a):
        return after(tf.nn.conv2d(x, kernel, 1, "SAME"), x, a)

    rng = np.random.default_rng(0)
    args = [tf.constant(random_array(rng, shape)) for shape in ([2, 5, 4, 4], [3, 3, 4, 4], [4])]
    check_lowered(fn, *args)
    text = hlo(fn, *args)
    assert text.count('"txo_slide"') == calls
    assert ("txo_slide" in text.rpartition("ROOT")[2]) == fused


def test_parallel_kernels_of_tensorflow_in_loops_on_several_threads():
    @tf.function
    def fn(matrices):
        for _ in tf.range(5):
            # XLA goes on in its pool after the products, where a kernel must not wait for the pool.
            left, right = matrices @ matrices, tf.matmul(matrices, matrices, transpose_a=True)
            matrices = tf.math.igamma(2.0, abs(left)) + tf.linalg.inv(right + tf.eye(48)) / 2
        return matrices

    matrices = tf.constant(random_array(np.random.default_rng(0), [32, 48, 48]) / 40)
    fast = compiled(fn.python_function)
    for call in [in_background(fast, matrices) for _ in range(4)]:
        assert_same(call.result(60), fn(matrices))


def test_kernels_with_results_of_dynamic_size():
    def fn(x, parts):
        even, odd = tf.dynamic_partition(x, parts, 2)
        chosen = tf.image.non_max_suppression(tf.abs(x), x[:, 0], 5)
        return even, tf.reduce_mean(odd, 0), tf.gather(x, chosen)

    x = random_array(np.random.default_rng(0), [9, 4])
    for parts in ([0] * 8 + [1], [1] * 9):
        check_lowered(fn, x, np.int32(parts))


def test_ops_after_a_large_mask_get_a_buffer_that_fits_the_hits():
    def fn(x, mask, weights):
        return tf.reduce_sum(tf.tanh(tf.boolean_mask(x, mask) @ weights), 0)

    rng = np.random.default_rng(0)
    arrays = random_array(rng, [9000, 32]), rng.random(9000) < 0.01, random_array(rng, [32, 32])
    args = [tf.constant(array) for array in arrays]
    (region,) = txo.explain(fn, *args).host_regions
    assert "Where" in region.ops and not region.automatic
    check_compiles(fn, *args)
    check_lowered(fn, *args)
    assert not txo.explain(fn, args[0][:900], args[1][:900], args[2]).host_regions


@pytest.mark.parametrize(
    ("size", "offset", "may_grow"), [(5, 0, False), (7, 0, False), (4, 0, True), (5, 1, True)]
)
def test_a_dynamic_tensor_array_that_cannot_grow_stays_compiled(size, offset, may_grow):
    def fn(x):
        items = tf.TensorArray(x.dtype, size, dynamic_size=True, element_shape=x.shape)
        for i in tf.range(5):
            x = x / 2 + 1
            items = items.write(i + offset if offset else i, x)
        return items.stack()

    check_compiles(fn, tf.ones([3]))
    assert bool(txo.explain(fn, tf.ones([3])).host_regions) == may_grow


def test_what_only_xla_has_keeps_its_lowering():
    def grouped(x, kernel):
        return tf.nn.conv3d(x, kernel, [1] * 5, "SAME")

    def by_halves(x, kernel):
        halves = zip(tf.split(x, 2, -1), tf.split(kernel, 2, -1), strict=True)
        return tf.concat([grouped(*half) for half in halves], -1)

    rng = np.random.default_rng(0)
    args = [
        tf.constant(random_array(rng, shape) / 4) for shape in ([2, 8, 8, 8, 8], [2, 2, 2, 4, 6])
    ]
    assert_same(compiled(with_gradients(grouped))(*args), with_gradients(by_halves)(*args), 1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_arrays_get_the_cpu_kernel_where_xla_has_no_vector_code(dtype):
    def fn(x):
        return tf.sin(x), tf.math.log1p(x * x), tf.cos(x[:9]), tf.sin(x[x > 0])

    x = tf.constant(random_array(np.random.default_rng(0), [9000], dtype))
    check_lowered(fn, x)
    chosen = sorted(choice.op for choice in txo.explain(fn, x).kernels)
    assert chosen == ["Log1p", "Sin", "Sin"][dtype == "float32" :]


def test_sums_over_a_short_axis_join_the_loop_before_them():
    def fn(x, y):
        squares = tf.reduce_sum(tf.square(y[:, None] - y[None]), 2)
        in_the_middle = tf.reduce_sum(tf.reshape(x, [1, 90, 2, 50]), [0, -2])
        masked = tf.reduce_sum(x[x[:, 0] > 0], 1)
        return squares, in_the_middle, masked, tf.reduce_sum(x, -1, keepdims=True)

    rng = np.random.default_rng(0)
    args = [tf.constant(random_array(rng, shape)) for shape in ([3000, 3], [40, 9])]
    check_lowered(fn, *args)
    assert "f32[40,40]{1,0} reduce(" not in hlo(fn, *args, stage="hlo")


def test_an_approximate_top_k_is_the_exact_one():
    x = tf.constant(random_array(np.random.default_rng(0), [5, 700]))
    assert_same(compiled(lambda x: tuple(tf.nn.approx_max_k(x, 9)))(x), tuple(tf.math.top_k(x, 9)))


def test_many_truncated_normal_numbers_are_those_of_the_cpu_kernel():
    check_lowered(
        lambda seed: tf.random.stateless_truncated_normal([2_000_003], seed), np.int32([4, 2])
    )


@pytest.mark.parametrize("copies", [2, 3, 8])
def test_a_depthwise_filter_may_multiply_the_channels(copies, rng):
    def fn(image, taps):
        padded = tf.pad(image, [[0, 0], [1, 0], [0, 2], [0, 0]])
        return tf.nn.relu(tf.nn.depthwise_conv2d(padded, taps, [1, 2, 2, 1], "SAME") + 0.1)

    arrays = random_array(rng, (2, 9, 7, 5)), random_array(rng, (3, 2, 5, copies))
    check_lowered(with_gradients(fn), *arrays, tolerance=1e-3)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 1e-2), ("bfloat16", 5e-2)])
def test_a_softmax_of_halves(dtype, tolerance, rng):
    logits = random_array(rng, (20, 33), dtype)
    check_lowered(lambda x: [tf.nn.softmax(x), tf.nn.log_softmax(x)], logits, tolerance=tolerance)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_buckets_at_their_boundaries(dtype):
    values = [-3, 0, 1, 2, 2**24, 2**24 + 1, 2**24 + 2, 2**24 + 3]
    if "float" in dtype:
        values += [np.nan, np.inf, -np.inf, 0.1, np.float32(0.1)]
    choices = [], [0, 0.1, 1, 1, 2.0**24 + 4], list(range(70))
    check_lowered(
        lambda x: [tf.raw_ops.Bucketize(input=x, boundaries=b) for b in choices],
        np.array(values, dtype),
    )


@pytest.mark.parametrize(("bits", "narrow", "scale"), [(8, False, 1), (2, True, 1), (16, False, 0)])
def test_fake_quantisation_by_channel_has_the_kernels_steps(bits, narrow, scale, rng):
    def fn(x, lows, highs):
        return tf.quantization.fake_quant_with_min_max_vars_per_channel(
            x, lows, highs, bits, narrow
        )

    x, lows = random_array(rng, (3, 50, 13)), random_array(rng, [13])
    highs = lows + np.float32(rng.uniform(0.5, 3, 13))
    lows[0], highs[0] = scale * lows[0], scale * highs[0]
    check_lowered(with_gradients(fn), x, lows, highs)
    x[0, :3] = [[np.nan], [np.inf], [-np.inf]]
    np.testing.assert_array_equal(check_lowered(fn, x, lows, highs), fn(x, lows, highs))
