"""Runs a program as it is, and inside a loop, a branch, a nested function and a gradient."""

import numpy as np
import pytest
import tensorflow as tf
from support import assert_same, compiled, outcome

X = np.float32([1, 2, 3, 4, 5])


def in_loop(program):
    def looped(x):
        def turn(i, total):
            return i + 1, total + tf.reduce_sum(tf.sin(program(x + tf.cast(i, x.dtype) / 64)))

        return tf.while_loop(lambda i, _: i < 2, turn, (0, 0.0), maximum_iterations=2)[1]

    return looped


def in_branch(program):
    return lambda x: tf.cond(x[0] > 0, lambda: tf.reduce_sum(tf.sin(program(x))), lambda: 0.0)


def in_function(program):
    nested = tf.function(program)
    return lambda x: nested(x)


def in_gradient(program):
    def differentiated(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(program(x))
        return y, tf.convert_to_tensor(tape.gradient(y, x, unconnected_gradients="zero"))

    return differentiated


CONTEXTS = {
    "alone": lambda program: program,
    "loop": in_loop,
    "branch": in_branch,
    "function": in_function,
    "gradient": in_gradient,
}
in_every_context = pytest.mark.parametrize("context", CONTEXTS)


def check_in_context(context, make_program, expected=None):
    """`make_program()` gives a function of X with state of its own. Alone, it must give `expected`."""
    wrap, x = CONTEXTS[context], tf.constant(X)
    want = outcome(lambda: tf.function(wrap(make_program()))(x))
    if isinstance(expected, type):
        assert isinstance(want, expected)
        with pytest.raises(expected):
            compiled(wrap(make_program()))(x)
        return
    if isinstance(want, Exception):
        raise want
    got = compiled(wrap(make_program()))(x)
    assert_same(got, want)
    if context == "alone" and expected is not None:
        np.testing.assert_allclose(got, expected, rtol=1e-5)
