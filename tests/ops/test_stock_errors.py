"""Stock ops raise compiled what they raise uncompiled, and keep NaNs as they do there."""

import numpy as np
import pytest
import tensorflow as tf
from support import (
    assert_same,
    check_compiles,
    check_lowered,
    compiled,
    hlo,
    replaces_stock,
    run_python,
)

import tf_xla_ops as txo

pytestmark = replaces_stock
NAN = np.nan
TABLE = np.float32([[4, 1], [5, 2], [6, 3]])
WIDE = np.ones([3, 512], np.float32)


def read_from_list(i):
    return tf.TensorArray(tf.float32, 3).unstack(TABLE).read(i[1])


# A function, an argument that it takes, and one for which it raises.
FAILURES = {
    "gather": (lambda i: tf.gather([4, 5, 6], i), [1, 2], [1, 9]),
    "negative gather": (lambda i: tf.gather(TABLE, i, axis=1), [1, 0], [1, -1]),
    "wide gather": (lambda i: tf.gather(WIDE, tf.tile(i, [64])), [1, 2], [1, 3]),
    "fused gather": (lambda i: tf.math.unsorted_segment_sum(tf.gather(TABLE, i), [0, 0], 1), [1, 2], [1, 9]),
    "masked gather": (lambda i: tf.gather(TABLE, i[i > 0]), [-7, 2], [-7, 3]),
    "gather_nd": (lambda i: tf.gather_nd(TABLE, [i]), [2, 1], [1, 2]),
    "scatter_nd": (lambda i: tf.scatter_nd(i[:, None], [1.0, 2], [3]), [1, 2], [1, 3]),
    "tensor_scatter": (lambda i: tf.tensor_scatter_nd_add(TABLE, [i], [1.0]), [2, 1], [3, 1]),
    "partition": (lambda i: tf.dynamic_partition([1.0, 2], i, 2)[0], [0, 1], [0, 2]),
    "label": (lambda i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, TABLE[:2]), [0, 1], [0, 3]),
    "division": (lambda i: [7, 8] // i, [2, 1], [2, 0]),
    "remainder": (lambda i: [7, 8] % i, [2, 1], [2, 0]),
    "power": (lambda i: 2**i, [1, 2], [1, -1]),
    "solve": (lambda i: tf.linalg.solve(tf.linalg.diag(tf.cast(i, tf.float32)), TABLE[:2]), [1, 2], [1, 0]),
    "inverse": (lambda i: tf.linalg.inv(tf.linalg.diag(tf.cast(i, tf.float32))), [1, 2], [1, 0]),
    "bincount": (lambda i: tf.math.bincount(i, minlength=3, maxlength=3), [1, 2], [1, -1]),
    "index": (lambda i: tf.constant(TABLE)[i[1]], [1, -3], [1, 3]),
    "list": (read_from_list, [1, 2], [1, 3]),
}  # fmt: skip


@pytest.mark.parametrize("name", FAILURES)
@pytest.mark.parametrize("in_loop", [False, True])
def test_the_error_of_the_cpu_kernel_stops_later_writes(name, in_loop):
    fn, good, bad = FAILURES[name]
    before, after = tf.Variable(0), tf.Variable(0.0)

    def step(i):
        before.assign_add(1)
        after.assign_add(tf.reduce_sum(tf.cast(fn(i), tf.float32)))

    def steps(first, second):
        for turn in tf.range(3):
            step(tf.where(turn == 0, first, second))

    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.function(fn)(tf.constant(bad))
    one_step = np.sum(fn(tf.constant(good)))
    # Stock XLA raises for a constant index too, and the host has a bincount of open size.
    hint = None if name in ("index", "bincount") else "TF_XLA_OPS_KEEP_STOCK="
    with pytest.raises(tf.errors.InvalidArgumentError, match=hint):
        if in_loop:
            compiled(steps)(tf.constant(good), tf.constant(bad))
        for argument in (good, bad):
            compiled(step)(tf.constant(argument))
    # Between the parts of a split function, a pure op may run before an earlier write.
    assert before.numpy() in ((1, 2) if name == "bincount" else (2,))
    np.testing.assert_allclose(after.numpy(), one_step, rtol=1e-5)


def test_a_failure_stops_just_the_writes_after_it_whatever_they_depend_on():
    before, after = tf.Variable(0), tf.Variable(0)

    @compiled
    def fn(i):
        tf.gather(TABLE, i + 9)  # Uncompiled, an op that nothing needs does not run either.
        before.assign_add(1)
        rows = tf.gather(TABLE, i)
        after.assign_add(1)
        return rows

    fn(tf.constant([2]))
    with pytest.raises(tf.errors.InvalidArgumentError):
        fn(tf.constant([3]))
    assert (before.numpy(), after.numpy()) == (2, 1)


def test_an_embedding_id_out_of_range_trains_no_row():
    table = tf.Variable(tf.ones([10, 2]))

    @compiled
    def train(ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.gather(table, ids) ** 2)
        table.scatter_sub(tape.gradient(loss, table))

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)= 99 .*\[0, 10\).*fill_value=0"):
        train(tf.constant([1, 99]))
    assert_same(table.read_value(), tf.ones([10, 2]))


def test_a_small_loop_with_checks_has_no_custom_call():
    def fn(x, ids):
        for i in tf.range(100):
            tf.debugging.assert_non_negative(x[0])
            x = tf.math.unsorted_segment_sum(tf.gather(x, ids), ids, 4) / 4 + x[i % 4]
        return x

    args = tf.ones([4]), tf.constant([0, 1, 1, 3])
    check_lowered(fn, *args)
    assert hlo(fn, *args, stage="hlo").count("custom-call(") == 1  # The last look at the token.


@pytest.mark.parametrize(
    ("fn", "args", "want"),
    [
        (tf.reduce_max, [[1, NAN, 2]], NAN),
        (tf.maximum, [[NAN, 1], [1, NAN]], [NAN, NAN]),
        (tf.nn.relu, [[NAN, -1]], [NAN, 0]),
        (lambda x, m: x * tf.cast(m > 0, x.dtype), [[NAN, 2], [0.0, 0]], [NAN, 0]),
        (lambda i, x: tf.math.in_top_k(i, x, 1), [[-1, 0], [[-1.0, -2], [NAN, 0]]], [False, False]),
        (
            lambda x: tf.linalg.eigvalsh(tf.cast(tf.linalg.diag(x), tf.complex64)),
            [[2.0, 5]],
            [2, 5],
        ),
        (tf.math.betainc, [0.0, 1.0, 0.5], None),
        (lambda x: tf.stack(tf.linalg.slogdet(x)), [[[1.0, 2], [2, 4]]], None),
        (lambda y, dy: tf.raw_ops.SqrtGrad(y=y, dy=dy), [0.0, 0.0], 0),
        (tf.pow, [3, 70], -102221863),
    ],
)
def test_values_at_the_edges(fn, args, want):
    """Where `want` is None, it differs between versions of TensorFlow."""
    got = check_compiles(fn, *map(tf.constant, args))
    if want is not None:
        np.testing.assert_array_equal(got, want)


def test_the_gradient_of_complex_eigenvalues():
    def fn(matrix):
        with tf.GradientTape() as tape:
            tape.watch(matrix)
            loss = tf.reduce_sum(tf.math.real(tf.linalg.eigvalsh(matrix)) ** 2)
        return tape.gradient(loss, matrix)

    check_lowered(fn, np.complex64([[2, 1j], [-1j, 5]]))


def test_a_padded_where_feeds_a_gather():
    def fn(x):
        return tf.gather(x, txo.where(x > 4, size=3, fill_value=0)[:, 0])

    assert check_lowered(fn, TABLE[:, 0]).numpy().tolist() == [5, 6, 4]


def test_keep_stock_gives_back_the_clamp_and_the_streams_of_xla():
    run_python(
        """
        import tensorflow as tf, tf_xla_ops
        assert tf.function(tf.gather, jit_compile=True)([4, 5, 6], tf.constant(9)) == 6
        draw = lambda seed: tf.random.stateless_uniform([4], seed)
        seed = tf.constant([1, 2])
        assert tf.reduce_any(tf.function(draw, jit_compile=True)(seed) != draw(seed))
        """,
        TF_XLA_OPS_KEEP_STOCK="GatherV2,StatelessRandomUniformV2",
    )
