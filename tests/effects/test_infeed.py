import gc
import itertools
import time

import numpy as np
import pytest
import tensorflow as tf
from support import INTEGER, compiled, run_python

import tf_xla_ops as txo


def total_of(feed):
    total = tf.constant(0, tf.int64)
    for batch in feed:
        total += tf.cast(tf.reduce_sum(batch), tf.int64)
    return total


SOURCES = {
    "dataset": lambda: tf.data.Dataset.range(10),
    "short last batch": lambda: tf.data.Dataset.range(10).batch(4).prefetch(2),
    "many lengths": lambda: tf.data.Dataset.range(10).map(
        lambda n: tf.ones([n]), num_parallel_calls=2
    ),
    "from_generator": lambda: tf.data.Dataset.from_generator(
        lambda: range(10), output_signature=INTEGER
    ),
    "generator": lambda: (np.float32([i]) for i in range(10)),
    "range": lambda: range(10),
    "uneven list": lambda: [np.arange(4), np.arange(4, 10)],
    "array": lambda: np.arange(10).reshape(5, 2),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_loop_ends_with_the_data(mode, source):
    feed = txo.Infeed(SOURCES[source](), prefetch=2)
    fn = mode(lambda: total_of(feed))
    assert (fn().numpy(), fn().numpy()) == (45, 0)


@pytest.mark.parametrize("source", [[], tf.data.Dataset.range(0)])
def test_no_elements(mode, source):
    feed = txo.Infeed(source)
    assert mode(lambda: total_of(feed))().numpy() == 0
    with pytest.raises(tf.errors.OutOfRangeError):
        feed.dequeue()


def test_dequeue(mode):
    feed = txo.Infeed(tf.data.Dataset.range(3).batch(2).map(lambda x: {"x": x, "y": (x * 2,)}))
    fn = mode(lambda: feed.dequeue()["y"][0] + 1)
    assert [fn().numpy().tolist() for _ in range(2)] == [[1, 3], [5]]
    with pytest.raises(tf.errors.OutOfRangeError):
        fn()


@pytest.mark.parametrize("batched", [False, True])
def test_leaving_a_loop_loses_no_element(mode, batched):
    dataset = tf.data.Dataset.range(20)
    feed, out = txo.Infeed(dataset.batch(1) if batched else dataset), txo.Outfeed()

    def until_break():
        for number, value in enumerate(feed, 1):
            if tf.reduce_sum(value) == 1:
                continue
            out.enqueue(tf.cast(number, tf.int64))
            if tf.reduce_sum(value) == 3:
                break

    @compiled
    def until_limit():
        for _ in feed:
            tf.autograph.experimental.set_loop_options(maximum_iterations=2)

    mode(until_break)()
    until_limit()
    assert out.drain().numpy().tolist() == [1, 3, 4]
    assert feed.dequeue().numpy() == 6


def test_the_sources_error_comes_after_its_elements(mode):
    def numbers():
        yield from (1, 2)
        raise LookupError("no more")

    dataset = tf.data.Dataset.from_tensor_slices([1.0, 2, np.nan]).map(
        lambda x: tf.debugging.check_numerics(x, "bad row")
    )
    for source, error, message in [
        (numbers(), LookupError, "no more"),
        (dataset, tf.errors.InvalidArgumentError, "bad row"),
    ]:
        feed, count = txo.Infeed(source), tf.Variable(0)

        def consume(feed=feed, count=count):
            for _ in feed:
                count.assign_add(1)

        with pytest.raises(error, match=message):
            mode(consume)()
        assert count.numpy() == 2


def test_a_generators_change_of_shape():
    batches = lambda: (np.ones(size, np.float32) for size in (2, 1))  # noqa: E731
    with pytest.raises(ValueError, match=r"expected float32\[2\] but got float32\[1\].*spec="):
        compiled(total_of)(txo.Infeed(batches()))
    assert compiled(total_of)(txo.Infeed(batches(), spec=tf.TensorSpec([None]))).numpy() == 3


def test_reading_ahead_is_bounded_and_stops_with_the_feed():
    counter, finished = itertools.count(), []

    def numbers():
        try:
            yield from counter
        finally:
            finished.append(True)

    feed = txo.Infeed(numbers(), prefetch=3)
    time.sleep(0.2)
    assert next(counter) <= 3
    del feed
    gc.collect()
    time.sleep(0.2)
    assert finished


def test_a_reused_buffer_is_copied():
    def refill():
        buffer = np.zeros(1, np.int32)
        for buffer[0] in range(5):
            yield buffer

    assert [int(value[0]) for value in txo.Infeed(refill())] == [0, 1, 2, 3, 4]


def test_strings_are_refused():
    with pytest.raises(TypeError, match="not string"):
        txo.Infeed(tf.data.Dataset.from_tensors("text"))


TRAINING = """
    feed = txo.Infeed(tf.data.Dataset.range(8).map(lambda i: tf.cast(i, tf.float32)), strategy=strategy)
    out = txo.Outfeed()

    @tf.function(jit_compile=True)
    def replica_loop():
        total = 0.0
        for value in feed:
            out.enqueue(value)
            total += value
        return total

    totals = tf.function(lambda: strategy.run(replica_loop))()
    print([float(total) for total in strategy.experimental_local_results(totals)],
          float(strategy.reduce("sum", totals, None)), sorted(out.drain().numpy().tolist()))
"""


def test_mirrored_strategy():
    setup = """
    import tensorflow as tf
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    import tf_xla_ops as txo
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    """
    assert (
        run_python(setup + TRAINING).stdout.strip()
        == f"[12.0, 16.0] 28.0 {[float(i) for i in range(8)]}"
    )


def test_multi_worker_mirrored_strategy():
    import json
    import socket

    from support import in_background

    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    setup = """
    import tensorflow as tf, tf_xla_ops as txo
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    """

    def worker(index):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        return run_python(setup + TRAINING, TF_CONFIG=config, no_proxy="127.0.0.1").stdout.strip()

    outputs = [future.result() for future in [in_background(worker, index) for index in range(2)]]
    assert outputs == ["[12.0] 28.0 [0.0, 2.0, 4.0, 6.0]", "[16.0] 28.0 [1.0, 3.0, 5.0, 7.0]"]
