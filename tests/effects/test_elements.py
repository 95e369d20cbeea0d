"""Strings and composite tensors, through each way between compiled code and the host."""

import numpy as np
import pytest
import tensorflow as tf
from support import assert_same, compiled

import tf_xla_ops as txo


class Masked(tf.experimental.BatchableExtensionType):
    __name__ = "tests.Masked"
    values: tf.Tensor
    mask: tf.Tensor


def element(n):
    return {
        "text": tf.constant(["é" * n, "a\0"]),
        "words": tf.strings.split(["to be " * n, ""]),
        "ids": tf.ragged.constant([[[1] * n], [[], [2, 3]]]),
        "sparse": tf.sparse.from_dense(tf.eye(3) * tf.cast(tf.range(3) < n, tf.float32)),
        "masked": Masked(tf.fill([2], float(n)), [True, False]),
        "number": tf.constant(float(n)),
    }


def elements():
    return [element(n) for n in (1, 3, 2)]


def dataset():
    first, *others = map(tf.data.Dataset.from_tensors, elements())
    return first.concatenate(others[0]).concatenate(others[1])


def score(e):
    counts = tf.reduce_sum(tf.strings.length(e["text"])) + tf.size(e["words"])
    total = tf.cast(counts + tf.reduce_sum(e["ids"]), tf.float32) + tf.reduce_sum(
        e["sparse"].values
    )
    return tf.tanh(total / 50) + tf.reduce_sum(e["masked"].values) * e["number"]


@pytest.mark.parametrize("source", [dataset, elements])
def test_from_an_infeed_to_an_outfeed(mode, source):
    def copy(feed, out):
        total = 0.0
        for e in feed:
            total += score(e)
            out.enqueue(e)
        return total

    with txo.Outfeed() as out:
        total = mode(copy)(txo.Infeed(source()), out)
    assert_same(total, sum(map(score, elements())))
    assert_same(list(out), elements())


def test_through_a_channel_and_a_callback(mode):
    spec = dataset().element_spec
    channel = txo.Channel(spec)

    def shout(e):
        assert e["text"].dtype == object and isinstance(e["words"], tf.RaggedTensor)
        return e | {"text": [e["text"][0].decode().upper(), e["text"][1]]}

    channel.send(element(2))
    mode(lambda: channel.send(txo.host_compute(shout, channel.recv(), output_signature=spec)))()
    assert_same(channel.recv(), element(2) | {"text": tf.constant(["ÉÉ", "a\0"])})


@pytest.mark.parametrize("mode", ["eager", "compiled"], indirect=True)
def test_drain_batches_as_a_dataset_does(mode):
    channel = txo.Channel(dataset().element_spec)
    drain = mode(channel.drain)
    assert drain()["ids"].nrows() == 0
    for e in elements():
        channel.send(e)
    assert_same(drain(), dataset().batch(3).get_single_element())


def test_python_strings_and_lists():
    spec = tf.TensorSpec([], tf.string), tf.RaggedTensorSpec([None, None], tf.int64)
    feed = txo.Infeed(iter([("a\0", [[1], []]), (np.str_("b"), [[2, 3]])]), spec=spec)
    assert [(text.numpy(), ids.to_list()) for text, ids in feed] == [
        (b"a\0", [[1], []]),
        (b"b", [[2, 3]]),
    ]
    assert txo.Infeed([["a", "b"]]).dequeue().numpy().tolist() == [b"a", b"b"]


def test_windows_and_none():
    windows = tf.data.Dataset.range(4).window(2).map(lambda window: (window, None))
    feed = txo.Infeed(windows)
    assert [([int(n) for n in window], none) for window, none in feed] == [
        ([0, 1], None),
        ([2, 3], None),
    ]
    with pytest.raises(TypeError, match="one at a time"):
        compiled(lambda: txo.Channel(windows.element_spec).drain())()
    with pytest.raises(TypeError, match="NumPy arrays"):
        tf.function(lambda: txo.host_compute(print, windows))()


@pytest.mark.parametrize(
    ("spec", "value", "error"),
    [
        (tf.TensorSpec([], tf.string), 1, TypeError),
        (tf.TensorSpec([], tf.string), ["a"], ValueError),
        (tf.TensorSpec([]), "a", TypeError),
        (tf.TensorSpec([1, None]), lambda: tf.ragged.constant([[1.0]]), TypeError),
        (tf.RaggedTensorSpec([None, None]), lambda: tf.ones([1, 1]), TypeError),
        (tf.SparseTensorSpec([2]), lambda: tf.sparse.from_dense(tf.ones([3])), ValueError),
    ],
)
def test_wrong_values(spec, value, error):
    with pytest.raises(error, match="expected"):
        txo.Channel(spec).send(value() if callable(value) else value)


def test_a_saved_infeed_of_ragged_strings(tmp_path):
    module = tf.Module()
    module.feed = txo.Infeed(tf.data.Dataset.from_tensors(["a b", "c"]).map(tf.strings.split))
    tf.saved_model.save(module, tmp_path)
    assert tf.saved_model.load(tmp_path).feed.dequeue().to_list() == [[b"a", b"b"], [b"c"]]
