"""TensorFlow's segment ops, compiled, against their CPU kernels."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from support import (
    DTYPES,
    PORTABLE,
    assert_same,
    check_lowered,
    compiled,
    hlo,
    random_array,
    replaces_stock,
    with_gradients,
)

import tf_xla_ops as txo

pytestmark = pytest.mark.arrays

REDUCTIONS = ["sum", "prod", "max", "min"]
# The CPU kernels sum in half precision, so those types have tests of their own.
WIDE_DTYPES = [dtype for dtype in DTYPES if dtype != "bool" and "float16" not in dtype]


def unsorted(reduction):
    return getattr(tf.math, f"unsorted_segment_{reduction}")


def sorted_(reduction):
    return getattr(tf.math, f"segment_{reduction}")


@pytest.mark.parametrize("dtype", WIDE_DTYPES)
def test_every_dtype(dtype, rng):
    reductions = REDUCTIONS[: 2 if "complex" in dtype else 4]

    def fn(data, ids, sorted_ids):
        results = [unsorted(r)(data, ids, 12) for r in reductions]
        return results + [sorted_(r)(data, sorted_ids) for r in [*reductions, "mean"]]

    ids = rng.integers(-1, 10, 40)
    check_lowered(fn, random_array(rng, (40, 19), dtype), ids, np.sort(ids + 2).astype(np.int32))


@given(
    seed=st.integers(0, 99),
    reduction=st.sampled_from(REDUCTIONS),
    id_shape=st.lists(st.integers(0, 6), max_size=3),
    row_shape=st.lists(st.sampled_from([0, 1, 2, 5, 17]), max_size=2),
    segments=st.integers(1, 9),
)
def test_any_rank_and_empty(seed, reduction, id_shape, row_shape, segments):
    rng = np.random.default_rng(seed)
    ids = np.asarray(rng.integers(-2, segments, id_shape))
    check_lowered(
        lambda x, i: unsorted(reduction)(x, i, segments),
        random_array(rng, id_shape + row_shape),
        ids,
    )


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16])
@replaces_stock
def test_half_precision_sums_in_float32(dtype):
    ones, ids = tf.ones([3000, 3], dtype), tf.repeat([0, 1], [1000, 2000])
    fn = compiled(
        lambda x, i: (unsorted("sum")(x, i, 2), sorted_("sum")(x, i), sorted_("mean")(x, i))
    )
    unsorted_sum, sorted_sum, mean = fn(ones, ids)
    assert unsorted_sum.numpy().tolist() == sorted_sum.numpy().tolist() == [[1000] * 3, [2000] * 3]
    assert mean.numpy().tolist() == [[1] * 3] * 2


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("width", [1, 35])
@replaces_stock
def test_nans_infinities_and_empty_segments(dtype, width):
    column = np.array([7, np.nan, 2, -np.inf, np.nan, 1, np.inf, 3])
    data = tf.cast(np.tile(column[:, None], width), dtype)

    def fn(x, ids):
        return [f(r)(x, ids, *n) for r in REDUCTIONS for f, n in ((unsorted, [8]), (sorted_, []))]

    ids = tf.constant([0, 0, 0, 2, 3, 3, 4, 6])
    got, want = compiled(fn)(data, ids), tf.function(fn)(data, ids)
    # A NaN wins every reduction, but TensorFlow's older unsorted max and min pass over it.
    for result, reference in zip(got, want, strict=True):
        assert tf.reduce_all(tf.math.is_nan(tf.gather(result, [0, 3])))
        assert_same(tf.gather(result, [1, 2, 4, 5, 6]), tf.gather(reference, [1, 2, 4, 5, 6]))


@pytest.mark.parametrize(
    ("fn", "ids", "message"),
    [
        (
            lambda x, i: unsorted("sum")(x, i, 3),
            [0, 3, 1],
            r"segment_ids\[1\] = 3 is out of range \[0, 3\)",
        ),
        (lambda x, i: unsorted("max")(x, i, 3), [0, 1, 2**40], r"segment_ids\[2\] = 1099511627776"),
        (
            lambda x, i: unsorted("sum")(x, i, 2),
            [0, 3, 1],
            "TF_XLA_OPS_KEEP_STOCK=UnsortedSegmentSum",
        ),
        (sorted_("sum"), [0, 2, 1], "not increasing"),
        (sorted_("max"), [1, 0, 1], "not increasing"),
        (sorted_("mean"), [-1, 0, 1], "out of range"),
        (sorted_("sum"), [-3, -2, -1], "out of range|must be >= 0"),
        (lambda x, i: tf.sparse.segment_sum(x, i, [0, 0, 1]), [0, 3, 1], r"indices\[1\] = 3"),
        (
            lambda x, i: tf.sparse.segment_mean(x, [0, 1, 2], i, num_segments=2),
            [0, 1, 2],
            "out of range",
        ),
    ],
)
@replaces_stock
def test_bad_ids_raise(fn, ids, message):
    args = tf.ones([3, 2]), tf.constant(ids, tf.int64)
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.function(fn)(*args)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        compiled(fn)(*args)


def test_very_negative_ids_are_dropped():
    ids = np.array([0, -(2**32), 1, -(2**63)])
    assert check_lowered(
        lambda x, i: unsorted("sum")(x, i, 2), tf.ones([4]), ids
    ).numpy().tolist() == [1, 1]


@pytest.mark.parametrize("reduction", [*REDUCTIONS, "mean"])
def test_gradients(reduction, rng):
    def fn(data, ids):
        return sorted_(reduction)(data, ids), unsorted(reduction)(data, ids[::-1], 5)

    order = 1 if reduction == "prod" else 2
    check_lowered(with_gradients(fn, order), random_array(rng, (12, 3)), np.sort(np.arange(12) % 5))


@pytest.mark.parametrize("reduction", ["sum", "mean", "sqrt_n"])
@pytest.mark.parametrize("sparse_gradient", [False, True])
def test_sparse_segments(reduction, sparse_gradient, rng):
    op = getattr(tf.sparse, f"segment_{reduction}")

    def fn(data, indices, ids):
        return [
            op(data, indices, ids, num_segments=n, sparse_gradient=sparse_gradient)
            for n in (None, 11)
        ]

    indices, ids = rng.integers(20, size=30), np.sort(rng.integers(9, size=30, dtype=np.int32))
    check_lowered(with_gradients(fn), random_array(rng, (20, 2, 3)), indices, ids)


@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
@pytest.mark.parametrize("weighted", [False, True])
def test_embedding_lookup_sparse(combiner, weighted, rng):
    def fn(table, weights, rows, ids):
        bags = tf.SparseTensor(tf.stack([rows, tf.range(30, dtype=tf.int64)], 1), ids, [6, 30])
        return tf.nn.embedding_lookup_sparse(
            table, bags, bags.with_values(weights) if weighted else None, combiner
        )

    args = (
        random_array(rng, (40, 5)),
        rng.random(30, np.float32),
        np.sort(np.arange(30) % 6),
        rng.integers(40, size=30),
    )
    check_lowered(with_gradients(fn), *args)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(("adjoint_a", "adjoint_b"), [(False, False), (True, True)])
def test_sparse_dense_matmul(dtype, adjoint_a, adjoint_b, rng):
    def fn(values, dense, coordinates):
        sparse = tf.SparseTensor(coordinates, values, [7, 7])
        return tf.sparse.sparse_dense_matmul(sparse, dense, adjoint_a, adjoint_b)

    dense = random_array(rng, (4, 7) if adjoint_b else (7, 4), dtype)
    check_lowered(
        with_gradients(fn), random_array(rng, 15, dtype), dense, rng.integers(7, size=(15, 2))
    )


@pytest.mark.parametrize("kept", [0, 1, 9, 20])
def test_operands_with_dynamic_dimensions(kept, rng):
    def fn(data, ids, mask):
        data, ids = tf.boolean_mask(data, mask), tf.boolean_mask(ids, mask)
        by_columns = tf.transpose(data)
        return (
            [unsorted(r)(data, ids, 7) for r in REDUCTIONS],
            sorted_("max")(data, ids),
            unsorted("sum")(by_columns, [1, 0, 1], 2),
            unsorted("sum")(data, tf.range(tf.shape(ids)[0])[::1], tf.shape(ids)[0]),
        )

    check_lowered(
        fn,
        random_array(rng, (20, 3)),
        np.sort(rng.integers(7, size=20)),
        rng.permutation(20) < kept,
    )


def test_sorted_ids_may_skip_and_vary(rng):
    weights = tf.constant(random_array(rng, (4, 3)))
    fn = lambda x, ids: tf.tanh(sorted_("mean")(x, ids) @ weights)  # noqa: E731
    fast, data = compiled(fn), tf.constant(random_array(rng, (6, 4)))
    for last in [*range(2000, 2040), 100_000, 2]:
        ids = tf.constant([0, 0, 1, 1, 2, last])
        got = fast(data, ids)
        assert_same(got, fn(data, ids))


def test_loop_with_fixed_ids_stays_one_program(rng):
    def fn(x, ids):
        for _ in tf.range(3):
            x = x - tf.gather(sorted_("mean")(x, ids), ids)
            x.set_shape([8, 2])
        return x

    args = tf.constant(random_array(rng, (8, 2))), tf.constant([0, 0, 3, 3, 3, 50, 50, 51])
    check_lowered(fn, *args)
    explanation = txo.explain(fn, *args)
    assert explanation.parts == 1 and "StatelessWhile" in explanation.compiled_ops


def test_loop_with_changing_ids(rng):
    def fn(x, ids):
        total = 0.0
        for step in tf.range(1, 6):
            total += tf.reduce_mean(tf.exp(sorted_("max")(x, ids * step)))
        return total

    check_lowered(fn, random_array(rng, (5, 2)), np.int32([0, 0, 1, 4, 700]))


@replaces_stock
def test_constant_results_can_set_shapes():
    def fn(x):
        sizes = unsorted("sum")(tf.shape(x), [0, 0, 1], 2)
        return tf.reshape(x, tf.gather(sizes + tf.constant([1, 0]), tf.where([True, True])[:, 0]))

    assert check_lowered(fn, tf.ones([2, 3, 4])).shape == (6, 4)


@pytest.mark.skipif(PORTABLE, reason="plain HLO leaves fusion to XLA")
@pytest.mark.parametrize("heads", [(), (4,)])
@pytest.mark.parametrize("reduce", [lambda x, i: unsorted("sum")(x, i, 50), sorted_("sum")])
def test_gather_and_scale_fuse_forward_and_backward(heads, reduce, rng):
    def fn(nodes, weights, senders, receivers):
        return reduce(tf.gather(nodes, senders) * weights[..., None], receivers)

    arrays = (
        random_array(rng, (50, *heads, 24)),
        random_array(rng, (999, *heads)),
        rng.integers(50, size=999),
        np.sort(np.arange(999) % 50),
    )
    args = [tf.constant(array) for array in arrays]
    check_lowered(with_gradients(fn), *args)
    text = hlo(with_gradients(fn), *args)
    assert "txo_row_dot" in text
    assert f"f32[{','.join(map(str, (999, *heads, 24)))}]" not in text


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_fused_table_update(dtype, rng):
    start, gradient = random_array(rng, (3000, 40), dtype), random_array(rng, (50, 40), dtype)
    ids, bags = rng.zipf(1.3, 9000) % 3000, rng.integers(50, size=9000)

    def run(wrap):
        table = tf.Variable(start)

        def step(gradient, ids, bags):
            table.scatter_sub(
                tf.IndexedSlices(
                    0.1 * tf.gather(txo.segment_sum(gradient, tf.range(50), 50), bags), ids
                )
            )
            table.scatter_add(tf.IndexedSlices(tf.gather(table, ids[::-1]) / 9000, ids))

        wrap(step)(gradient, ids, bags)
        return table

    assert_same(run(compiled), run(tf.function))


def test_int16_ids():
    total = check_lowered(
        lambda x, ids: tf.math.unsorted_segment_sum(x, ids, 3),
        np.float32([1, 2, 3, 4]),
        np.int16([1, 0, 1, 2]),
    )
    assert total.numpy().tolist() == [2, 4, 4]
