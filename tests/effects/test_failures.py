"""A failed call raises, and leaves each variable with a value that the program gave it."""

import numpy as np
import pytest
import tensorflow as tf
from support import SCALAR, compiled, hlo, replaces_stock

import tf_xla_ops as txo


def raise_if(flag):
    if flag:
        raise KeyError("asked to")


FAILURES = {
    "callback": (lambda bad: txo.host_compute(raise_if, bad), KeyError),
    "assert": (lambda bad: tf.debugging.assert_equal(bad, False), tf.errors.InvalidArgumentError),
    "index": (
        lambda bad: txo.get_item(tf.ones([1]), tf.cast(bad, tf.int32)),
        tf.errors.InvalidArgumentError,
    ),
}


@pytest.mark.parametrize("kind", ["callback", "assert"])
def test_writes_before_happen_and_writes_after_do_not(kind):
    fail, error = FAILURES[kind]
    before, after, out = (
        tf.Variable(tf.ones([64, 64])),
        tf.Variable(tf.ones([64, 64])),
        txo.Outfeed(),
    )

    @compiled
    def step(bad):
        scratch = tf.tanh(after @ before) @ after
        before.assign_add(tf.ones([64, 64]))
        out.enqueue(tf.reduce_sum(scratch))
        fail(bad)
        after.assign(scratch * 0 + 7)
        out.enqueue(0.0)

    with pytest.raises(error):
        step(tf.constant(True))
    assert (before.numpy() == 2).all() and (after.numpy() == 1).all()
    assert len(out.drain()) == 1
    step(tf.constant(False))
    assert (before.numpy() == 3).all() and (after.numpy() == 7).all()


WRITES = {
    "assign": lambda v, rows, x: v.assign(v + x[0]),
    "scatter": lambda v, rows, x: v.scatter_update(tf.IndexedSlices(x, rows)),
    "scatter_nd": lambda v, rows, x: v.scatter_nd_add(rows[:, None], x),
    "slice": lambda v, rows, x: v[2:4].assign(x),
    "inplace": lambda v, rows, x: v.assign(txo.inplace_add(v, rows, x)),
    "tensor_scatter": lambda v, rows, x: v.assign(tf.tensor_scatter_nd_update(v, rows[:, None], x)),
    "optimizer": lambda v, rows, x: tf.raw_ops.ResourceApplyGradientDescent(
        var=v.handle, alpha=x[0, 0], delta=v
    ),
    "in a branch": lambda v, rows, x: tf.cond(
        rows[0] > 0, lambda: v.assign_add(v * x[0]), lambda: v + 0
    ),
}


@pytest.mark.parametrize("kind", FAILURES)
@pytest.mark.parametrize("write", WRITES)
def test_every_kind_of_write_is_skipped(kind, write):
    fail, error = FAILURES[kind]
    table, twin = tf.Variable(tf.ones([9, 4])), tf.Variable(tf.ones([9, 4]))

    def step(variable, bad, rows):
        checked = fail(bad)
        WRITES[write](variable, rows, tf.fill([2, 4], 3.0) * (checked if kind == "index" else 1))

    fn, rows = compiled(step), tf.constant([1, 5])
    with pytest.raises(error):
        fn(table, tf.constant(True), rows)
    assert (table.numpy() == 1).all()
    fn(table, tf.constant(False), rows)
    step(twin, tf.constant(False), rows)
    assert (table.numpy() == twin.numpy()).all() and (table.numpy() != 1).any()


@pytest.mark.parametrize("write", ["scatter", "scatter_nd", "slice", "inplace", "tensor_scatter"])
@pytest.mark.parametrize("turns", [None, 3])
def test_safety_costs_no_copy(write, turns):
    table = tf.Variable(tf.zeros([54321, 4]))

    def step(rows):
        x = txo.host_compute(
            np.ones_like, tf.gather(table, rows), output_signature=tf.TensorSpec([2, 4])
        )
        WRITES[write](table, rows, x)

    def loop(rows):
        for _ in tf.range(turns):
            step(rows)

    lines = hlo(loop if turns else step, tf.constant([1, 5])).splitlines()
    whole = [line for line in lines if "= f32[54321,4]" in line]
    assert whole and not [line for line in whole if " copy(" in line or " select(" in line]


def test_a_loop_ends_at_the_failure():
    steps = tf.Variable(0)

    @compiled
    def fn():
        # On the zeros of a failed call, this would never end.
        while (
            txo.host_compute(lambda i: np.float32(1 / (5 - int(i))), steps, output_signature=SCALAR)
            >= 0
        ):
            steps.assign_add(1)
        while steps < 10**9:
            steps.assign_add(1)

    with pytest.raises(ZeroDivisionError):
        fn()
    assert steps.numpy() == 5


@replaces_stock
def test_bad_ids_do_not_reach_the_weights():
    weights = tf.Variable(tf.ones([3, 2]))
    step = compiled(lambda x, ids: weights.assign(tf.math.unsorted_segment_sum(x, ids, 3) + 5))
    with pytest.raises(tf.errors.InvalidArgumentError):
        step(tf.ones([2, 2]), tf.constant([0, 3]))
    assert (weights.numpy() == 1).all()


def test_a_thousand_failures_and_cancellations(rng):
    count, mirror = tf.Variable(0.0), tf.Variable(tf.zeros([32, 32]))

    @compiled
    def fn(channel, failing_turn):
        for turn in tf.range(4):
            noise = tf.reduce_sum(tf.sin(mirror @ mirror))
            txo.host_compute(raise_if, (turn == failing_turn) & (noise < 1e9))
            channel.send(count)
            mirror.assign(tf.fill([32, 32], count.assign_add(1)))

    closed, full, open_ = (
        txo.Channel(SCALAR),
        txo.Channel(SCALAR, 2, timeout=0),
        txo.Channel(SCALAR),
    )
    closed.close()
    expected = 0
    for turn in rng.integers(6, size=1000):
        channel, error, done = {
            4: (closed, tf.errors.CancelledError, 0),
            5: (full, tf.errors.DeadlineExceededError, 2),
        }.get(turn, (open_, KeyError, turn))
        with pytest.raises(error):
            fn(channel, tf.constant(turn, tf.int32))
        expected += done
        assert len(channel.drain()) == done
        assert count.numpy() == expected and (mirror.numpy() == expected).all()
