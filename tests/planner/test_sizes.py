"""Sizes that depend on data, from every source, and the ops that they reach."""

import numpy as np
import pytest
import tensorflow as tf
from contexts import check_in_context, in_every_context
from support import assert_same, check_compiles, check_lowered, compiled, hlo, with_gradients

import tf_xla_ops as txo

Invalid = tf.errors.InvalidArgumentError
TABLE = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([0, 1], [2, 3]), 3)


def turns(count, body, start):
    step = lambda i, value: (i + 1, body(i, value))  # noqa: E731
    return tf.while_loop(lambda i, _: i < count, step, (0, start), maximum_iterations=count)[1]


def gradient_of(fn):
    return lambda x: with_gradients_of_sum(fn, x)


def with_gradients_of_sum(fn, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_sum(fn(x))
    return tf.convert_to_tensor(tape.gradient(y, x))


def windows_concatenated(x):
    array = tf.TensorArray(x.dtype, 3, infer_shape=False, element_shape=[None])
    return turns(3, lambda i, a: a.write(i, x[2 * i : 2 * i + 2]), array).concat()


def items_of_two_shapes(x):
    return tf.TensorArray(x.dtype, 2, infer_shape=False).write(0, x[:3]).write(1, x[3:]).concat()


def hits(x, least):
    return tf.boolean_mask(x, x > least)


def three(x):
    """3, from data."""
    return tf.reduce_sum(tf.cast(x > 2.5, tf.int32))


def from_callback(x):
    return tf.ensure_shape(tf.numpy_function(lambda: np.int32(3), [], tf.int32), [])


PROGRAMS = {
    "loop counter": (lambda x: turns(3, lambda i, s: s + x[: i + 1][-1], 0.0), 6),
    "gradient of windows": (
        gradient_of(lambda x: turns(3, lambda i, s: s + tf.reduce_sum(x[2 * i : 2 * i + 2] ** 2), 0.0)),
        [2, 4, 6, 8, 10],
    ),
    "windows in an array": (windows_concatenated, [1, 2, 3, 4, 5]),
    "items of two shapes": (items_of_two_shapes, [1, 2, 3, 4, 5]),
    "branch": (lambda x: tf.cond(x[0] > 0, lambda: x[:2], lambda: x)[-1], 2),
    "switch": (lambda x: tf.roll(tf.switch_case(three(x) - 3, [lambda: x[:2], lambda: x]), 1, 0), [2, 1]),
    "cumsum": (lambda x: x[: tf.cumsum(tf.cast(x > 2.5, tf.int32))[-1]][-1], 3),
    "lookup": (lambda x: tf.roll(x[: TABLE.lookup(three(x))], 1, 0), [3, 1, 2]),
    "callback": (lambda x: tf.reverse(x[: from_callback(x)], [0]), [3, 2, 1]),
    "argmax": (lambda x: tf.sort(-x[: tf.argmax(x)])[0], -4),
    "random": (lambda x: x[: tf.random.uniform([], 3, 4, tf.int32)][::-1], [3, 2, 1]),
    "range to a counter": (lambda x: turns(3, lambda i, s: s + tf.gather(x, tf.range(i + 1))[-1], 0.0), 6),
    "slice to a counter": (lambda x: turns(3, lambda i, s: s + tf.reduce_mean(tf.slice(x, [i], [-1])), 0.0), 10.5),
    "negative counter": (gradient_of(lambda x: turns(2, lambda i, s: s + x[-1 - i] ** 2, 0.0)), [0, 0, 0, 8, 10]),
    "remainder of a size": (lambda x: tf.fill([tf.size(hits(x, 2.5)) % 4], x[0]), [1, 1, 1]),
    "a variable that shrinks": (
        lambda x: tf.while_loop(lambda y: tf.size(y) > 2, lambda y: [y[1:]], [hits(x, 1.5)], maximum_iterations=5)[0][::-1],
        [5, 4],
    ),
    "product with a mask": (
        lambda x: tf.matmul([[[1.0, 10]]], tf.boolean_mask(x[:3, None], x[:3] < 2.5)),
        [[[21]]],
    ),
    "gather of no hits": (lambda x: x * tf.cast(tf.gather(tf.where(x > 9), 0), x.dtype), Invalid),
    "item of no hits": (lambda x: hits(x, 9)[0], Invalid),
    "unequal masks": (lambda x: hits(x, 2.5) + hits(x, 3.5), Invalid),
    "one hit to a shape": (lambda x: tf.broadcast_to(hits(x, 4.5), tf.shape(hits(x, 2.5))), [5, 5, 5]),
    "one hit against more": (gradient_of(lambda x: hits(x, 4.5) * hits(x, 2.5)), [0, 0, 5, 5, 17]),
    "comparison of unequal masks": (lambda x: x * tf.cast(hits(x, 2.5) == hits(x, 3.5), x.dtype), [0] * 5),
    "convolution": (lambda x: tf.nn.conv1d(hits(x, 2.5)[None, :, None], tf.ones([2, 1, 1]), 1, "SAME")[0, :, 0], [7, 9, 5]),
}  # fmt: skip
# TensorFlow cannot differentiate these uncompiled either.
NO_GRADIENT = {"items of two shapes", "a variable that shrinks", "comparison of unequal masks"}


@in_every_context
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, context):
    program, expected = PROGRAMS[name]
    if context == "gradient" and name in NO_GRADIENT:
        program = lambda x, inner=program: tf.stop_gradient(inner(tf.stop_gradient(x))) * x[0]  # noqa: E731
    check_in_context(context, lambda: program, expected)


def test_a_single_hit_stretches_to_a_shape_that_is_an_argument():
    fn = lambda x, shape: tf.broadcast_to(hits(x, 2.5), shape)  # noqa: E731
    assert check_lowered(fn, np.float32([1, 3]), np.int32([2, 2])).numpy().tolist() == [[3, 3]] * 2


def test_unequal_sizes_raise_once_buckets_start():
    def numbers(text):
        return tf.strings.to_number(tf.strings.split(text))

    fn = compiled(lambda a, b: tf.exp(numbers(a) + numbers(b)))

    def call(a, b):
        return fn(*(tf.constant(" ".join(["0"] * n)) for n in (a, b))).numpy().tolist()

    for n in range(2, 8):
        assert call(n, n) == [1] * n
    with pytest.raises(Invalid, match=r"(?s)Incompatible shapes.*KEEP_STOCK=AddV2"):
        call(7, 4)
    assert call(7, 1) == [1] * 7 and call(6, 6) == [1] * 6


def test_a_window_costs_its_own_width():
    def fn(x):
        return turns(500, lambda i, s: s + tf.reduce_sum(tf.exp(x[8 * i : 8 * i + 8])), 0.0)

    check_lowered(fn, np.zeros(4000, np.float32))
    lines = hlo(fn, tf.zeros([4000]), stage="hlo").splitlines()
    assert [line for line in lines if " exponential(" in line and "f32[8]" in line]


def test_a_size_that_a_loop_declares_keeps_it_compiled():
    def step(x, i, total):
        window = x[i : i + 1]
        window.set_shape([1])
        return total + window

    total = check_lowered(
        lambda x: turns(3, lambda i, s: step(x, i, s), tf.zeros([1])), np.float32([1, 2, 4])
    )
    assert total.numpy().tolist() == [7]


def test_indexing_by_a_counter_keeps_a_loop_compiled_for_any_batch():
    def fn(x):
        return turns(3, lambda i, h: tf.einsum("bi,ij->bj", h + x[:, i], tf.eye(2)), x[:, 0])

    explanation = txo.explain(tf.function(fn, [tf.TensorSpec([None, 3, 2])]), tf.ones([4, 3, 2]))
    assert explanation.parts == 1 and not explanation.host_regions


def test_equal_masks_compare_without_the_host():
    def accuracy(labels, guesses):
        masked = [tf.boolean_mask(x, labels >= 0) for x in (labels, guesses)]
        return tf.reduce_mean(tf.cast(masked[0] == masked[1], tf.float32))

    assert check_lowered(accuracy, np.int32([1, -1, 2]), np.int32([1, 0, 0])).numpy() == 0.5


def test_all_pairs_of_few_hits_in_a_large_mask():
    def fn(x):
        kept = hits(x, 0.5)
        return tf.reduce_sum(kept[:, None] * kept)

    assert check_compiles(fn, np.float32(np.arange(1_000_000) < 3)).numpy() == 9


def test_slices_follow_pythons_rules():
    limits = [None, -7, -2, 0, 3, 7]

    def fn(x, mask, stride):
        kept = tf.boolean_mask(x, mask)
        return [kept[a:b:stride] for a in limits for b in limits]

    x = tf.range(1.0, 7)
    for stride in (1, -2):
        with_gradient = with_gradients(lambda x, mask, stride=stride: fn(x, mask, stride))
        fast = compiled(with_gradient, autograph=False)
        for count in (0, 1, 5):
            assert_same(fast(x, tf.range(6) < count), with_gradient(x, tf.range(6) < count))


def test_the_single_hit_of_where_squeezes_to_a_scalar():
    assert check_compiles(lambda x: tf.squeeze(tf.where(x > 1)), np.float32([0, 2, 1])).shape == []


BROADCASTS = {
    "against a vector": lambda hit, x: tf.reduce_sum(x - hit),
    "against a shorter one": lambda hit, x: hit + x[:3],
    "as a condition": lambda hit, x: tf.where(hit > 0, x, 0.0),
    "as a column": lambda hit, x: hit[:, None] * tf.stack([x, x], 1),
    "against more hits": lambda hit, x: hit * tf.boolean_mask(x, x > 1),
    "against more hits of more": lambda hit, x: (
        tf.boolean_mask(tf.tile(x, [2]), tf.tile(x, [2]) > 1) - hit
    ),
    "to a shape": lambda hit, x: tf.broadcast_to(hit, [2, 4]),
    "to another's shape": lambda hit, x: tf.broadcast_to(hit, tf.shape(x)),
    "as a batch": lambda hit, x: hit[:, None, None] @ tf.reshape(x, [4, 1, 1]),
    "with a declared size": lambda hit, x: tf.ensure_shape(hit, [1]) + x,
    "in a branch": lambda hit, x: tf.cond(x[0] > 0, lambda: hit + x, lambda: x),
}


@pytest.mark.parametrize("name", BROADCASTS)
def test_a_single_hit_broadcasts(name):
    def fn(x):
        return BROADCASTS[name](tf.boolean_mask(x, x == 3), x)

    check_compiles(fn, np.float32([1, 2, 3, 4]))
    check_compiles(with_gradients(fn), np.float32([1, 2, 3, 4]))


def test_a_tensor_array_grows():
    def fn(n):
        array = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        for i in tf.range(n):
            array = array.write(i, tf.sqrt(tf.cast(i, tf.float32)))
        return array.stack()

    assert check_compiles(fn, np.int32(5)).shape == [5]


def test_a_declared_size_is_still_dynamic_to_xla():
    def fn(x):
        kept = tf.boolean_mask(x, x > 1)
        kept.set_shape([2])
        return kept[-1], tf.roll(kept * 2, 1, 0)

    assert check_compiles(fn, np.float32([2, 0, 3, 1]))[0].numpy() == 3


@pytest.mark.parametrize(
    "fn", [lambda x: x[:, ::2], lambda x: tf.nn.avg_pool1d(x, 2, 2, "SAME")], ids=["slice", "pool"]
)
def test_the_gradient_of_a_stride_over_nothing_is_empty(fn):
    assert compiled(gradient_of(fn), autograph=False)(tf.ones([1, 0, 3])).shape == [1, 0, 3]


@pytest.mark.parametrize(
    "op",
    [
        lambda a, b: tf.einsum("i,i->", a, b),
        lambda a, b: tf.linalg.solve(tf.linalg.diag(a), b[:, None]),
        lambda a, b: tf.raw_ops.BatchMatMul(x=a[:, None, None], y=b[:, None, None]),
    ],
    ids=["einsum", "solve", "product"],
)
def test_a_costly_op_checks_the_sizes_of_two_masks(op):
    def fn(x, least):
        return op(hits(x, 2.0), hits(x, least))

    fast, x = compiled(fn, autograph=False), tf.range(1.0, 6)
    with pytest.raises(Invalid):
        fast(x, tf.constant(3.0))
    assert_same(fast(x, tf.constant(2.0)), fn(x, 2.0))


def test_the_gradient_of_a_branch_whose_bodies_give_different_sizes():
    def fn(x, take_all):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(tf.sin(tf.cond(take_all, lambda: x * x, lambda: x[:2] * x[1])))
        return tape.gradient(loss, x)

    for take_all in (True, False):
        check_compiles(fn, np.arange(5.0), tf.constant(take_all))
