"""Effects happen once and in program order."""

import pytest
import tensorflow as tf
from support import INTEGER, compiled, needs_real_device

import tf_xla_ops as txo


def slowly(number):
    """`number`, after work that XLA would rather overlap with later effects."""
    matrix = tf.fill([200, 200], tf.cast(number, tf.float32) * 1e-9)
    return number + tf.cast(tf.reduce_sum(matrix @ matrix @ matrix), tf.int32)


def program(emit, counter):
    @tf.function
    def nested(base):
        emit(slowly(base))
        emit(base + 1)

    def fn(zero):
        emit(slowly(zero + 1))
        emit(zero + 2)
        for i in tf.range(2):
            counter.assign_add(1)
            emit(slowly(zero + 3))
            if i == zero:
                nested(zero + 4)
            else:
                emit(zero + 6)
            emit(zero + 7)
        tf.switch_case(zero + 1, [lambda: emit(zero - 1), lambda: emit(slowly(zero + 8))])
        emit(tf.constant(9))
        nested(zero + 10)

    return fn


ORDER = [1, 2, 3, 4, 5, 7, 3, 6, 7, 8, 9, 10, 11]


@pytest.mark.parametrize("kind", ["host_compute", "numpy_function", "py_function", "outfeed"])
@pytest.mark.parametrize("wrap", [compiled, lambda fn: tf.function(lambda x: compiled(fn)(x))])
def test_through_loops_branches_and_nested_functions(kind, wrap):
    seen, out = [], txo.Outfeed()
    record = lambda value: seen.append(int(value))  # noqa: E731
    emit = {
        "host_compute": lambda value: txo.host_compute(record, value),
        "numpy_function": lambda value: tf.numpy_function(record, [value], []) and None,
        "py_function": lambda value: tf.py_function(record, [value], []) and None,
        "outfeed": out.enqueue,
    }[kind]
    fn = wrap(program(emit, tf.Variable(0)))
    for _ in range(20):
        fn(tf.constant(0))
    assert (seen or out.drain().numpy().tolist()) == ORDER * 20


def test_across_kinds_of_effect(mode):
    first, second, seen = txo.Channel(INTEGER), txo.Channel(INTEGER), []

    def look():
        seen.append((first.drain().numpy().tolist(), second.drain().numpy().tolist()))

    def emit(value):
        first.send(value)
        txo.host_compute(look)
        second.send(value)

    mode(program(emit, tf.Variable(0)))(tf.constant(0))
    assert seen == [
        ([now], [before] if before else []) for now, before in zip(ORDER, [0, *ORDER], strict=False)
    ]


def test_effects_in_a_loop_condition():
    out = txo.Outfeed()

    @compiled
    def fn():
        def condition(i):
            out.enqueue(slowly(i))
            return i < 3

        tf.while_loop(condition, lambda i: [i + 1], [0])
        out.enqueue(-1)

    fn()
    assert out.drain().numpy().tolist() == [0, 1, 2, 3, -1]


@needs_real_device
def test_a_gradient_does_not_repeat_effects():
    out = txo.Outfeed()

    @compiled
    def fn(x):
        for i in tf.range(3):
            tf.autograph.experimental.set_loop_options(maximum_iterations=3)
            out.enqueue(i)
            x = x * x
        return x

    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = fn(x)
    assert tape.gradient(y, x).numpy() == 8
    assert out.drain().numpy().tolist() == [0, 1, 2]


@needs_real_device
def test_prints_after_saving(tmp_path):
    log, module = tmp_path / "log", tf.Module()
    module.counter = tf.Variable(0)
    emit = lambda value: tf.print(value, output_stream=f"file://{log}") and None  # noqa: E731
    module.fn = tf.function(program(emit, module.counter), [INTEGER], jit_compile=True)
    tf.saved_model.save(module, tmp_path / "model")
    loaded = tf.saved_model.load(tmp_path / "model")
    loaded.fn(0)
    assert list(map(int, log.read_text().split())) == ORDER
