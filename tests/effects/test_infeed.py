import gc
import itertools
import time
import weakref
from collections import OrderedDict, namedtuple

import numpy as np
import pytest
import tensorflow as tf
from support import INTEGER, compiled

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


def test_a_function_keeps_the_source_of_a_feed_that_it_captures():
    feeds = [txo.Infeed(iter(range(20)), prefetch=1)]
    fn = compiled(lambda: total_of(feeds[0])).get_concrete_function()
    feeds.clear()
    gc.collect()
    assert fn() == 190


@pytest.mark.parametrize("closed", [False, True])
def test_a_feed_of_its_owners_generator_is_freed(closed):
    class Trainer:
        def __init__(self):
            self.feed = txo.Infeed(self.batches())

        def batches(self):
            yield from itertools.count()

    trainer = Trainer()
    assert compiled(lambda feed: feed.dequeue())(trainer.feed) == 0
    if closed:
        trainer.feed.close()
    alive = weakref.ref(trainer)
    del trainer
    for _ in range(100):
        gc.collect()
        if alive() is None:
            return
        time.sleep(0.05)
    pytest.fail("The owner is still alive")


Row = namedtuple("Row", "x y")


@pytest.mark.parametrize("as_dataset", [False, True])
def test_a_spec_never_relabels_columns(as_dataset):
    def first(element, spec):
        source = tf.data.Dataset.from_tensors(element) if as_dataset else [element]
        return txo.Infeed(source, spec=spec).dequeue()

    assert first({"y": 2, "x": 1}, OrderedDict(y=INTEGER, x=INTEGER)) == {"x": 1, "y": 2}
    assert first(Row(1, 2), namedtuple("Other", "y x")(INTEGER, INTEGER)).x == 1
    for element, spec in [
        ({"x": 1, "y": 2}, {"a": INTEGER, "b": INTEGER}),
        ({"x": 1, "y": 2}, {"x": INTEGER}),
        ({"x": 1, "y": 2}, (INTEGER, INTEGER)),
        (Row(1, 2), namedtuple("Other", "a b")(INTEGER, INTEGER)),
        ({"x": 1.5}, {"x": INTEGER}),
    ]:
        with pytest.raises(TypeError, match="an infeed expected"):
            first(element, spec)
