"""Variables that compiled code shares with datasets, callbacks and other threads."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from contexts import CONTEXTS, X, in_every_context
from support import SCALAR, assert_same, compiled, hlo, in_background, needs_real_device

import tf_xla_ops as txo


def sum_by_dataset():
    total = tf.Variable(7.0)

    def program(x):
        total.assign(0.0)
        for value in tf.data.Dataset.from_tensor_slices(tf.stop_gradient(x)):
            total.assign_add(value)
        return (total + 0) * x[0]

    return program, 15


def metric_over_a_dataset():
    import keras

    mean = keras.metrics.Mean()

    def program(x):
        mean.reset_state()
        for value in tf.data.Dataset.from_tensor_slices(tf.stop_gradient(x)):
            mean.update_state(value)
        return mean.result() * x[0]

    return program, 3


def callback_reads(size=1):
    weights = tf.Variable(tf.zeros([size]))

    def program(x):
        weights.assign_add(tf.fill([size], x[1]))
        seen = tf.numpy_function(lambda: weights.numpy()[-1], [], tf.float32)
        weights.assign_add(tf.ones([size]))
        return tf.ensure_shape(seen, []) * x[0] + 10 * weights[0]

    return program, 32


def callback_writes(size=1):
    rate, steps = tf.Variable(tf.ones([size])), tf.Variable(0.0)

    def program(x):
        before = rate[0] * x[0]
        steps.assign_add(1)
        txo.host_compute(lambda: rate.assign(rate * 3 + steps))
        return before + 10 * rate[-1]

    return program, 41


def callback_scatters():
    table = tf.Variable(tf.zeros([4]))

    def program(x):
        table.scatter_add(tf.IndexedSlices(x[:1], [0]))
        txo.host_compute(lambda: table.scatter_add(tf.IndexedSlices([5.0], [1])))
        table.scatter_add(tf.IndexedSlices(x[1:2], [1]))
        return table[:2] * x[0]

    return program, [1, 7]


def callback_runs_compiled_code():
    count = tf.Variable(0.0)
    step = compiled(lambda: count.assign_add(10))

    def program(x):
        count.assign_add(1)
        txo.host_compute(step)
        return count * x[0]

    return program, 11


def callback_in_a_condition():
    limit = tf.Variable(9.0)

    def program(x):
        def proceed(y):
            txo.host_compute(lambda: limit.assign_sub(1))
            return y < limit

        return (
            tf.while_loop(proceed, lambda y: [y + 1], [x[0]], maximum_iterations=9)[0] + 10 * limit
        )

    return program, 45


def callback_resizes():
    values = tf.Variable([1.0], shape=[None])

    def program(x):
        values.assign(tf.stop_gradient(x))
        txo.host_compute(lambda: values.assign(values[:2]))
        return tf.reduce_sum(values) * x[0]

    return program, 3


def map_reads_the_step():
    step = tf.Variable(0.0)
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    batches = iter(tf.data.Dataset.range(99).map(lambda _: step + 0).with_options(options))

    def program(x):
        step.assign_add(2)
        return next(batches) * x[0]

    return program, 2


PROGRAMS = {
    "sum by a dataset": sum_by_dataset,
    "metric": metric_over_a_dataset,
    "callback reads": callback_reads,
    "callback reads a large one": lambda: callback_reads(50_000),
    "callback writes": callback_writes,
    "callback writes a large one": lambda: callback_writes(50_000),
    "callback scatters": callback_scatters,
    "callback runs compiled code": callback_runs_compiled_code,
    "callback in a condition": callback_in_a_condition,
    "callback resizes": callback_resizes,
    "map reads the step": map_reads_the_step,
}
NEED_VARIANTS = {"sum by a dataset", "metric", "map reads the step"}


@in_every_context
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[needs_real_device] * (n in NEED_VARIANTS)) for n in PROGRAMS]
)
def test_program(name, context):
    """Against eager code: a graph leaves the order of a callback and a read open."""
    (eager, expected), (program, _) = PROGRAMS[name](), PROGRAMS[name]()
    eager = eager if context == "function" else CONTEXTS[context](eager)
    fast, x = compiled(CONTEXTS[context](program)), tf.constant(X)
    results = [fast(x), fast(x)]
    assert_same(results, [eager(x), eager(x)])
    if context == "alone":
        np.testing.assert_allclose(results[0], expected)


@needs_real_device
def test_an_infeeds_map_reads_the_step():
    step = tf.Variable(0.0)
    feed = txo.Infeed(tf.data.Dataset.range(40).map(lambda _: step + 0), prefetch=1)
    seen = txo.Outfeed()

    @compiled
    def train():
        for value in feed:
            seen.enqueue(step.assign_add(1) - value)

    train()
    lags = seen.drain().numpy()
    assert step.numpy() == 40 and lags.min() >= 1 and lags.max() < 20


def test_an_outfeeds_consumer_reads_and_writes_the_weights():
    weights, rate = tf.Variable(tf.zeros([200, 200])), tf.Variable(1.0)
    out, back = txo.Outfeed(capacity=1), txo.Channel(SCALAR)

    @compiled
    def train():
        for _ in tf.range(5):
            out.enqueue(tf.reduce_max(weights.assign_add(tf.fill([200, 200], rate))))
            back.recv()

    training, seen = in_background(train), []
    for _ in range(5):
        seen.append((out.dequeue().numpy(), weights.numpy().min()))
        rate.assign_add(1)
        back.send(0.0)
    training.result()
    assert seen == [(n, n) for n in (1, 3, 6, 10, 15)] and rate.numpy() == 6


def test_a_loop_that_never_waits_lets_others_in():
    steps, stop, out = tf.Variable(0), tf.Variable(False), txo.Outfeed(capacity=1, keep="last")

    @compiled
    def train():
        while not stop:
            out.enqueue(steps.assign_add(1))

    training = in_background(train)
    first = out.dequeue().numpy()
    assert steps.numpy() >= first
    stop.assign(True)
    training.result()


def test_a_callback_that_fails_keeps_what_it_wrote():
    value = tf.Variable(0.0)

    def write_and_fail():
        value.assign_add(10)
        raise KeyError

    @compiled
    def fn():
        value.assign_add(1)
        txo.host_compute(write_and_fail)
        value.assign_add(100)

    with pytest.raises(KeyError):
        fn()
    assert value.numpy() == 11


@needs_real_device  # On XLA_CPU, eager updates race with each other.
def test_threads_that_lend_to_each_other_lose_nothing():
    counters = [tf.Variable(0) for _ in range(4)]

    def make(order):
        def fn():
            for _ in tf.range(20):
                for i in order:
                    counters[i].assign_add(1)
                    txo.host_compute(lambda i=i: counters[(i + 1) % 4].assign_add(1))

        return compiled(fn)

    functions = [
        make(order) for order in itertools.islice(itertools.permutations(range(4)), 0, 24, 8)
    ]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda fn: fn(), functions))
    assert [counter.numpy() for counter in counters] == [120] * 4


def test_a_callback_costs_no_copy_of_a_large_variable():
    table = tf.Variable(tf.zeros([54321, 4]))

    def train(rows):
        for i in tf.range(3):
            picked = tf.gather(table, rows)
            txo.host_compute(np.negative, i)
            table.scatter_sub(tf.IndexedSlices(tf.tanh(picked), rows))

    lines = [
        line for line in hlo(train, tf.constant([1, 5])).splitlines() if "= f32[54321,4]" in line
    ]
    assert lines and not [line for line in lines if " copy(" in line]


@needs_real_device
def test_a_split_function_loses_no_concurrent_update():
    total, other = tf.Variable(0.0), tf.Variable(1.0)

    def add_one(target, source):
        def fn(x):
            one = tf.roll(tf.boolean_mask(x + 0 * target, x > 0), 1, 0)
            target.assign(tf.exp(0 * target) * target + tf.reduce_mean(tf.exp(0 * one * source)))

        return fn

    functions = [compiled(add_one(total, other)), compiled(add_one(other, total))]
    assert txo.explain(functions[0], tf.constant(X)).parts > 1
    start = threading.Barrier(4)

    def work(fn):
        start.wait()
        for _ in range(150):
            fn(tf.constant(X))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, functions * 2))
    assert (total.numpy(), other.numpy()) == (300, 301)


@needs_real_device
@in_every_context
def test_a_write_to_a_variable_without_a_value_stops_at_a_failure(context):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name=f"unset in {context}")

    def program(x):
        tf.debugging.assert_less(x[0], 2.0)
        tf.raw_ops.AssignVariableOp(resource=handle, value=x[1])
        return x

    fn = compiled(CONTEXTS[context](program))
    with pytest.raises(tf.errors.InvalidArgumentError):
        fn(tf.constant(X + 5))
    assert not tf.raw_ops.VarIsInitializedOp(resource=handle)
    fn(tf.constant(X))
    assert round(float(tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32))) == 2


@needs_real_device
def test_a_variable_made_from_an_argument(caplog):
    made = []

    @compiled
    def fn(x):
        if not made:
            made.append(tf.Variable(x * 2))
        return made[0].assign_add(x)

    assert [fn(tf.constant(1.0)).numpy() for _ in range(3)] == [3, 4, 5]


@needs_real_device
def test_a_variable_that_is_passed_twice():
    value = tf.Variable(1.0)

    def fn(same):
        before = tf.exp(0 * value) * value
        same.assign_add(2)
        return before, value * 1

    assert_same(compiled(fn)(value), [np.float32(1), np.float32(3)])
