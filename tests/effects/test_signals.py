"""SIGINT handlers of the program's own, and Ctrl-C in a loop. tests/process has other waits."""

import os
import signal
import threading
import time

import pytest
import tensorflow as tf
from support import SCALAR, compiled, in_background

import tf_xla_ops as txo


@pytest.fixture
def channel():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread has signal handlers")
    before = signal.getsignal(signal.SIGINT)
    yield txo.Channel(SCALAR, timeout=20)
    signal.signal(signal.SIGINT, before)


def press_during(mode, wait, handler, presses=1, then=lambda: None):
    """Calls `wait`, and presses Ctrl-C once that has begun."""
    started = txo.Channel(SCALAR, timeout=20)

    def press():
        started.recv()
        for _ in range(presses):
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.15)
        then()

    def step():
        started.send(0.0)
        return wait()

    signal.signal(signal.SIGINT, handler)
    pressing = in_background(press)
    try:
        return mode(step)()
    finally:
        pressing.result(20)


def test_a_handler_that_returns_lets_the_step_finish(mode, channel):
    total, calls = tf.Variable(0.0), []

    def step():
        total.assign_add(1)
        total.assign_add(channel.recv())

    press_during(mode, step, lambda *_: calls.append(1), then=lambda: channel.send(2.0))
    assert (total.numpy(), calls) == (3, [1])


@pytest.mark.parametrize("mode", ["eager", "compiled"], indirect=True)
def test_a_handler_may_use_variables_queues_and_signals(mode, channel):
    total = tf.Variable(0.0)

    def handler(*_):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        channel.send(total + 1)

    assert press_during(mode, lambda: total.assign_add(1) + channel.recv(), handler) == 3


def leave(*_):
    raise SystemExit(3)


def test_a_handler_that_raises_ends_the_wait(mode, channel):
    start = time.time()
    # Inside an uncompiled function, the main thread cannot run the handler.
    with pytest.raises(SystemExit):
        press_during(mode, channel.recv, leave, presses=2 if mode is tf.function else 1)
    assert time.time() - start < 15
    channel.send(1.0)
    assert mode(channel.recv)() == 1


def test_a_handler_that_raises_ends_a_busy_loop(channel):
    def busy():
        for _ in tf.range(2**31 - 1):
            txo.host_compute(lambda: None)

    with pytest.raises(SystemExit):
        press_during(compiled, busy, leave)


def press_after(seconds):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT)).start()


@pytest.mark.parametrize("in_turn", ["works", "calls back", "waits to send"])
def test_ctrl_c_in_a_loop_loses_no_element(mode, channel, in_turn):
    out, count = txo.Outfeed(2 if in_turn == "waits to send" else None), tf.Variable(0)

    @mode
    def consume(feed):
        for batch in feed:
            count.assign_add(1)
            if in_turn == "calls back":
                txo.host_compute(lambda: time.sleep(0.02))
            out.enqueue(batch)

    # A batch of unknown size makes the loop go through the host.
    numbers = tf.data.Dataset.counter().batch(1, drop_remainder=in_turn != "works")
    consume(txo.Infeed(numbers.take(1)))
    out.drain(), count.assign(0)
    feed = txo.Infeed(numbers, timeout=20)
    with pytest.raises(KeyboardInterrupt):
        press_after(0.1)
        consume(feed)
    done = out.drain().numpy().ravel().tolist()
    assert done == list(range(count.numpy())) and feed.dequeue()[0] == len(done)


def test_ctrl_c_ends_a_turn_that_is_stuck(mode, channel):
    @mode
    def consume(feed):
        for seconds in feed:
            txo.host_compute(lambda seconds: time.sleep(int(seconds)), seconds)

    consume(txo.Infeed([0]))
    start = time.time()
    with pytest.raises(KeyboardInterrupt):
        press_after(0.1)
        consume(txo.Infeed([20]))
    assert time.time() - start < 15


def test_ctrl_c_before_a_wait_has_begun(channel):
    def late():
        tf.numpy_function(lambda: os.kill(os.getpid(), signal.SIGINT) or time.sleep(0.05), [], [])
        return txo.host_compute(lambda: None), channel.recv()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.time()
    with pytest.raises(KeyboardInterrupt):
        tf.function(late)()
    assert time.time() - start < 15
