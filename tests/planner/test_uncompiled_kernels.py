"""The plugin's kernels for stock ops, as calls get them that run uncompiled."""

import numpy as np
import pytest
import tensorflow as tf
from support import DEVICE, assert_same, compiled, outcome, random_array, with_gradients

import tf_xla_ops as txo
from tf_xla_ops import _monitor

pytestmark = pytest.mark.skipif(DEVICE != "CPU", reason="an accelerator compiles each shape")


@pytest.fixture(autouse=True)
def never_compiled(monkeypatch):
    monkeypatch.setenv("TF_XLA_OPS_PATIENCE", "inf")
    monkeypatch.setattr(_monitor, "_count_retrace", lambda name: True)


def check(fn, *calls, dtype="float32"):
    """Each call is a list of shapes. All have the ranks of the first."""
    rng = np.random.default_rng(0)
    signature = [tf.TensorSpec([None] * len(shape), dtype) for shape in calls[0]]
    fast, plain = (
        wrap(fn, input_signature=signature, autograph=False) for wrap in (compiled, tf.function)
    )
    for shapes in calls:
        arrays = [random_array(rng, shape, dtype) for shape in shapes]
        args = [*map(tf.constant, arrays)]
        got, want = outcome(lambda a=args: fast(*a)), outcome(lambda a=args: plain(*a))
        if isinstance(want, Exception):
            assert type(got) is type(want), shapes
        else:
            assert_same(got, want, 2e-3 if dtype == "float32" else None)
        assert_same(args, arrays)
    assert txo.stats(fast).uncompiled == len(calls)


@pytest.mark.parametrize(
    "equation",
    [
        "ij,jk->ki",
        "abc,cde->abde",
        "aecd,abcd->acbe",
        "acbe,aecd->abcd",
        "abc,abde->cde",
        "bac,cd->abd",
        "ac,bdc->dab",
        "abc,bad->cd",
        "ab,cd->ac",
        "aab,bc->ac",
    ],
)
def test_an_einsum_reads_its_operands_in_any_order(equation, rng):
    terms = equation.split("->")[0].split(",")
    draws = [
        {c: rng.choice([1, 5, 17, 40], p=[0.1, 0.1, 0.4, 0.4]) for c in "abcdeijk"}
        for _ in range(4)
    ]
    calls = [[[sizes[label] for label in term] for term in terms] for sizes in draws]
    mismatched = [[[33] * len(terms[0]), [9] * len(terms[1])]]
    check(lambda a, b: tf.raw_ops.Einsum(inputs=[a, b], equation=equation), *calls, *mismatched)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_broadcast_their_batches(dtype):
    def fn(a, b):
        return (
            tf.matmul(a, b),
            tf.matmul(b, a, adjoint_a=True, adjoint_b=True),
            tf.matmul(b[0], a[0, 0], True, True),
            tf.raw_ops.Einsum(inputs=[a, b], equation="...ij,...jk->i...k"),
        )

    batches = [((2, 3), (3,)), ((2, 1), (3,)), ((1, 1), (1,)), ((2, 3), (1,)), ((2, 2), (3,))]
    calls = [[(*left, 37, 31), (*right, 31, 43)] for left, right in batches]
    check(fn, *calls, [(1, 1, 40, 0), (1, 0, 40)], [(1, 1, 40, 41), (1, 40, 40)], dtype=dtype)


def test_arithmetic_and_its_gradients_broadcast():
    def fn(x, y):
        parts = [x * y, y - x, -x / (y * y + 1), tf.math.squared_difference(x, y), (x + y) ** 3]
        return tf.nn.relu(tf.add_n(parts) / 9) + tf.square(x) + x**2

    shape = (3, 70, 45)
    others = [shape, (1, 1, 45), (3, 70, 1), (3, 1, 45), (1, 70, 1), (1, 1, 1), (2, 70, 45)]
    calls = [[shape, other] for other in others]
    check(with_gradients(fn), *calls, [(300, 1, 45), (1, 7, 45)], [(1, 300, 45), (0, 1, 1)])


def test_sums_take_any_axes():
    def fn(x, bias):
        choices = [0, 1, -1, [0, 1], [1, 2], [0, 2], [], None]
        sums = [tf.reduce_sum(x, axes, keepdims=axes == 1) / 9 for axes in choices]
        return *sums, *(tf.reduce_mean(x, axes) for axes in choices), tf.nn.bias_add(x, bias)

    shapes = [(20, 33, 19), (1, 900, 12), (900, 1, 12), (30, 300, 1)]
    calls = [[shape, shape[2:]] for shape in shapes]
    check(with_gradients(fn), *calls, [(20, 33, 19), (1,)])


def test_copies_keep_their_order():
    def fn(x):
        return (
            *(x[:, ::-1], x[1:, 2:-1:2, 1:], x[..., ::-1], x[-1, None], x[::-2, -1], x[:, 5:2]),
            *(tf.transpose(x, order) for order in ([1, 0, 2], [2, 1, 0], [0, 1, 2])),
            tf.tile(x[:, :1], [2, 40, 1]),
            tf.tile(x, [1, 1, 2]),
            tf.broadcast_to(x[:, :, :1], tf.shape(x)),
            tf.broadcast_to(x[0, 0, 0], [2, 9000]),
        )

    check(fn, [(6, 120, 37)], [(900, 1, 20)], [(2, 3, 9000)], [(3, 9000, 1)])


def test_relu_and_its_gradient_treat_nan_as_tensorflow_does():
    def fn(x, y):
        x, y = tf.math.log(x), 1 / tf.round(y)
        return tf.nn.relu(x), tf.raw_ops.ReluGrad(gradients=y, features=x)

    check(fn, [(9000,), (9000,)])


def test_results_that_are_kept_do_not_share_recycled_memory():
    fn = compiled(lambda x: x * 2, input_signature=[tf.TensorSpec([None])], autograph=False)
    kept = [fn(tf.fill([50_000 + i], float(i))) for i in range(4)]
    assert [set(result.numpy()) for result in kept] == [{0}, {2}, {4}, {6}]


@pytest.mark.parametrize("op", ["GatherV2", "Assert", "UnsortedSegmentSum"])
def test_an_error_that_stock_xla_lets_pass_names_the_way_back(op):
    fn = {
        "GatherV2": lambda x: tf.gather(x, [5]),
        "Assert": lambda x: (tf.Assert(tf.size(x) > 5, [x]), x)[1],
        "UnsortedSegmentSum": lambda x: tf.math.unsorted_segment_sum(x, [0, 5], 2),
    }[op]
    fast = compiled(fn, input_signature=[tf.TensorSpec([None])], autograph=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"KEEP_STOCK={op} "):
        fast(tf.ones([2]))
    assert txo.stats(fast).uncompiled == 1
