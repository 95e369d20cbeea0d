"""Prints, summaries, Python functions and checks, as they are uncompiled."""

import sys

import numpy as np
import pytest
import tensorflow as tf
from support import check_compiles, check_lowered, compiled, with_gradients

import tf_xla_ops as txo


def test_print_has_the_same_text_and_streams(capfd):
    def fn(x):
        tf.print("all of", x, {"k": x[0, :2]}, sep=" | ", summarize=2)
        for row in x:
            tf.print(tf.boolean_mask(row, row > 9), "%s {}", end="!", output_stream=sys.stdout)
        tf.print(tf.strings.format("{} done", tf.size(x)))

    x, printed = tf.reshape(tf.range(21.0), [3, 7]), []
    for function in (tf.function(fn), compiled(fn)):
        function(x)
        capfd.readouterr()
        function(x)
        printed.append(capfd.readouterr())
    assert printed[0] == printed[1] and printed[0].out and printed[0].err
    assert txo.explain(fn, x).parts == 1


def test_summaries_in_a_loop(tmp_path):
    writer = tf.summary.create_file_writer(str(tmp_path))

    @compiled
    def fn():
        with writer.as_default():
            for step in tf.range(3, dtype=tf.int64):
                tf.summary.write("square", tf.cast(step * step, tf.float32), step=step)

    fn()
    writer.close()
    events = list(tf.compat.v1.train.summary_iterator(str(next(tmp_path.iterdir()))))[1:]
    assert [(e.step, tf.make_ndarray(e.summary.value[0].tensor)) for e in events] == [
        (0, 0),
        (1, 1),
        (2, 4),
    ]


@pytest.mark.parametrize(
    "declare",
    [lambda y: y, lambda y: tf.ensure_shape(y, [2, 2]), lambda y: y.set_shape([2, 2]) or y],
)
def test_numpy_function_runs_once_however_its_shape_is_declared(declare):
    calls = []

    def fn(x):
        y = declare(
            tf.numpy_function(lambda a: calls.append(1) or np.linalg.inv(a), [x + 1], tf.float32)
        )
        return y @ x

    check_lowered(fn, np.float32([[1, 2], [0, 4]]))
    assert len(calls) == 2


def test_a_declared_shape_keeps_a_loop_compiled():
    def fn(x):
        for _ in tf.range(3):
            x = tf.ensure_shape(tf.numpy_function(np.sin, [x], tf.float32), [2])
        return x

    check_lowered(fn, tf.ones([2]))
    assert not any(region.splits for region in txo.explain(fn, tf.ones([2])).host_regions)


def test_numpy_function_with_strings():
    check_lowered(
        lambda x: tf.numpy_function(lambda s, a: a * len(s), ["abc", x], tf.float32), tf.ones([2])
    )


def throw(kind):
    raise kind("the reason")


@pytest.mark.parametrize(
    "callback",
    [
        *(
            lambda kind=kind: throw(kind)
            for kind in (ValueError, KeyError, StopIteration, NotImplementedError)
        ),
        lambda: np.float64(1),
        lambda: (np.float32(1), np.float32(2)),
    ],
)
def test_numpy_function_raises_what_it_raises_uncompiled(callback):
    fn = lambda: tf.ensure_shape(tf.numpy_function(callback, [], tf.float32), [])  # noqa: E731
    with pytest.raises(tf.errors.OpError) as uncompiled:
        tf.function(fn)()
    with pytest.raises(uncompiled.type, match=r"the reason|expects"):
        compiled(fn)()


def test_py_function_has_gradients_and_may_use_variables():
    scale = tf.Variable(1.0)

    def fn(x):
        scale.assign(3.0)
        return tf.py_function(lambda a: a * a * float(scale), [tf.exp(x)], tf.float32)

    check_compiles(with_gradients(fn), np.float32([0.1, 0.2]))


CHECKS = {
    "Assert": lambda x: tf.debugging.Assert(x[2] > 0, ["the values", x], summarize=2),
    "assert_less": lambda x: tf.debugging.assert_less(x, 5.0, message="too big"),
    "assert_near": lambda x: tf.debugging.assert_near(x, [1.0, 2, 3]),
    "check_numerics": lambda x: tf.debugging.check_numerics(x, "activations"),
    "assert_all_finite": lambda x: tf.debugging.assert_all_finite(
        tf.boolean_mask(x, x != 1), "masked"
    ),
}


@pytest.mark.parametrize("check", CHECKS)
def test_checks_raise_the_same_message(check):
    def fn(x):
        for _ in tf.range(2):
            CHECKS[check](x)
        return x + 1

    check_lowered(fn, np.float32([1, 2, 3]))
    messages = []
    for function in (tf.function(fn), compiled(fn)):
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            function(tf.constant([1, 2, np.nan]))
        messages.append(caught.value.message)
    (line,) = [
        line
        for line in messages[0].splitlines()
        if "assertion failed" in line or "Tensor had" in line
    ]
    assert line.strip() in messages[1] and "TF_XLA_OPS_KEEP_STOCK=" in messages[1]
    assert not any(region.splits for region in txo.explain(fn, tf.ones([3])).host_regions)


def test_numpy_function_gets_scalars_for_rank_0():
    table, seen = {3: np.float32(7)}, []

    def look_up(key, *others):
        seen.append([type(value) for value in (key, *others)])
        return table[key]

    def fn(*args):
        txo.host_compute(lambda key: seen.append(type(key)), args[0])
        return tf.ensure_shape(tf.numpy_function(look_up, args, tf.float32), [])

    args = [tf.constant(value) for value in (3, True, 1j, [1.0])]
    assert tf.function(fn)(*args) == compiled(fn)(*args) == 7
    assert seen == [np.ndarray, [np.int32, np.bool_, np.complex128, np.ndarray]] * 2
