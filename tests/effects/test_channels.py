import time

import numpy as np
import pytest
import tensorflow as tf
from support import INTEGER, SCALAR, assert_same, compiled, in_background

import tf_xla_ops as txo


def test_nests_in_both_directions(mode):
    spec = {"x": tf.TensorSpec([2]), "pair": (INTEGER, tf.TensorSpec([0, 3], tf.bfloat16))}
    there, back = txo.Channel(spec), txo.Channel(spec)
    there.send({"x": np.array([1.0, 2.0]), "pair": (7, tf.zeros([0, 3], tf.bfloat16))})
    mode(lambda: back.send(tf.nest.map_structure(lambda v: v + v, there.recv())))()
    value = back.recv()
    assert (value["x"].numpy().tolist(), value["pair"][0].numpy(), value["pair"][1].shape) == (
        [2, 4],
        14,
        [0, 3],
    )


def test_ragged_values(mode):
    rows = tf.ragged.constant([[1.0, 2.0], [], [3.0]])
    channel = txo.Channel(tf.RaggedTensorSpec([None, None], tf.float32))
    channel.send(rows)
    assert mode(lambda: tf.reduce_sum(channel.recv(), 1))().numpy().tolist() == [3, 0, 3]


def test_only_live_elements_are_sent():
    channel = txo.Channel(tf.TensorSpec([2, None]))
    compiled(lambda x: channel.send(tf.boolean_mask(x, x[0] > 1, axis=1)))(
        tf.constant([[1.0, 2, 3], [4, 5, 6]])
    )
    assert compiled(lambda: channel.recv() + 1)().numpy().tolist() == [[3, 4], [6, 7]]


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (([1.0, 2, 3], 1), ValueError, r"channel 'c' expected float32\[2\] but got float32\[3\]"),
        ((tf.constant([1, 2]), 1), TypeError, r"expected float32\[2\] but got int32\[2\]"),
        (([1, 2], 1.5), TypeError, r"expected int32\[\] but got float64\[\]"),
        (([1, 2], 2**40), ValueError, "outside its range"),
        (([1, 2],), TypeError, r"expected the structure \(float32\[2\], int32\[\]\)"),
    ],
)
def test_wrong_values(value, error, message):
    channel = txo.Channel((tf.TensorSpec([2]), INTEGER), name="c")
    with pytest.raises(error, match=message):
        channel.send(value)
    assert len(channel.drain()[0]) == 0


def test_a_shape_that_is_known_late_is_checked_then():
    channel = txo.Channel(tf.TensorSpec([2]))
    send = tf.function(channel.send, [tf.TensorSpec([None])], jit_compile=True)
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"expected \(float32\[2\]\) but got \(float32\[3\]\)"
    ):
        send(tf.ones([3]))


@pytest.mark.parametrize("options", [{"capacity": 0}, {"capacity": 1.5}, {"timeout": -1}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        txo.Channel(SCALAR, **options)


def test_timeouts_name_the_channel_and_lose_nothing(mode):
    channel = txo.Channel(INTEGER, capacity=1, timeout=0.05, name='odd "name" \\ {}')
    with pytest.raises(
        tf.errors.DeadlineExceededError, match=r"a value from channel 'odd \"name\" \\ \{\}'"
    ):
        mode(channel.recv)()
    channel.send(1)
    with pytest.raises(tf.errors.DeadlineExceededError, match="room in channel"):
        mode(channel.send)(tf.constant(2))
    assert channel.drain().numpy().tolist() == [1]


def test_back_pressure():
    channel, sent = txo.Channel(INTEGER, capacity=2), []

    @compiled
    def produce():
        for i in tf.range(6):
            channel.send(i)
            txo.host_compute(sent.append, i)
        channel.close()

    producer = in_background(produce)
    while len(sent) < 2:
        time.sleep(0.01)
    time.sleep(0.1)
    assert len(sent) == 2
    assert [int(value) for value in channel] == list(range(6))
    producer.result()


def test_closing_ends_waits_and_keeps_values(mode):
    with txo.Channel(INTEGER) as empty, txo.Channel(INTEGER, capacity=1) as full:
        full.send(1)
        receiver, sender = (
            in_background(mode(empty.recv)),
            in_background(mode(lambda: full.send(2))),
        )
        time.sleep(0.1)
    assert isinstance(receiver.exception(), tf.errors.OutOfRangeError)
    assert isinstance(sender.exception(), tf.errors.CancelledError)
    assert full.recv().numpy() == 1


def test_two_compiled_functions_talk():
    ping, pong, total = txo.Channel(INTEGER, 1), txo.Channel(INTEGER, 1), tf.Variable(0)

    @compiled
    def serve():
        for value in ping:
            total.assign_add(value)
            pong.send(value + 1)

    @compiled
    def ask():
        value = 0
        for _ in tf.range(1000):
            ping.send(value)
            value = pong.recv()
        ping.close()
        return value

    server = in_background(serve)
    assert ask().numpy() == 1000
    server.result()
    assert total.numpy() == 499500


def test_a_new_channel_needs_no_new_trace():
    @compiled
    def copy(source, out):
        out.enqueue({"value": source.recv()})

    for number in range(3):
        source, out = txo.Channel(INTEGER), txo.Outfeed()
        source.send(number)
        copy(source, out)
        assert out.drain()["value"].numpy().tolist() == [number]
    assert copy.experimental_get_tracing_count() == 1


def test_one_channel_in_two_places():
    channel = txo.Channel(INTEGER)
    assert compiled(lambda a, b: (a.send(1), b.send(2), channel.recv(), a.recv())[2:])(
        channel, channel
    ) == (1, 2)


def test_a_million_messages_among_eight_threads():
    senders, each = 4, 250_000
    channel = txo.Channel(tf.TensorSpec([2], tf.int32), capacity=512)

    @compiled
    def produce(sender):
        for i in tf.range(each):
            channel.send(tf.stack([sender, i]))

    @compiled
    def consume():
        seen, count = tf.fill([senders * each, 2], -1), 0
        for message in channel:
            seen, count = txo.inplace_update(seen, count, message), count + 1
        return seen, count

    consumers = [in_background(consume) for _ in range(4)]
    for producer in [in_background(produce, tf.constant(sender)) for sender in range(senders)]:
        producer.result()
    channel.close()
    received = [
        seen.numpy()[:count] for seen, count in (consumer.result() for consumer in consumers)
    ]
    for sender in range(senders):
        parts = [messages[messages[:, 0] == sender, 1] for messages in received]
        assert all((np.diff(part) > 0).all() for part in parts)
        assert_same(np.sort(np.concatenate(parts)), np.arange(each, dtype=np.int32))


class TestOutfeed:
    def test_drain_stacks(self, mode):
        out = txo.Outfeed()
        assert out.drain().shape == [0]

        def fn():
            for i in tf.range(3):
                out.enqueue({"step": i, "loss": (tf.fill([2], i),)})

        mode(fn)()
        drained = out.drain()
        assert (drained["step"].numpy().tolist(), drained["loss"][0].shape) == ([0, 1, 2], [3, 2])
        assert out.drain()["step"].shape == [0]

    @pytest.mark.parametrize(("capacity", "kept"), [(None, [9]), (3, [7, 8, 9])])
    def test_keep_last(self, capacity, kept):
        out = txo.Outfeed(capacity, keep="last")
        compiled(
            lambda: tf.while_loop(lambda i: i < 10, lambda i: [out.enqueue(i) or i + 1], [0])
        )()
        assert out.drain().numpy().tolist() == kept

    def test_a_reader_may_come_first(self):
        with txo.Outfeed(capacity=1) as out:
            reader = in_background(lambda: [value.numpy().tolist() for value in out])
            time.sleep(0.05)
            for size in (1, 2, 1):
                compiled(out.enqueue)(tf.ones([size]))
        assert reader.result() == [[1], [1, 1], [1]]

    def test_uneven_values_are_kept_when_they_cannot_be_stacked(self):
        out = txo.Outfeed()
        out.enqueue([1])
        out.enqueue([1, 2])
        with pytest.raises(tf.errors.InvalidArgumentError, match="Cannot stack"):
            out.drain()
        with pytest.raises(TypeError, match=r"expected int32\[\?\] but got float32\[1\]"):
            out.enqueue([1.0])
        assert [out.dequeue().shape[0] for _ in range(2)] == [1, 2]


def test_a_function_that_takes_queues_can_be_saved(tmp_path):
    def double(source, out):
        for value in source:
            out.enqueue({"twice": 2 * value})

    module = tf.Module()
    module.double, module.channel = compiled(double), txo.Channel(INTEGER)
    module.double(txo.Infeed([1]), txo.Outfeed())
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    loaded.channel.send(4)
    loaded.channel.close()
    for source, want in [
        (txo.Infeed([1, 2]), [2, 4]),
        (txo.Infeed([3]), [6]),
        (loaded.channel, [8]),
    ]:
        out = txo.Outfeed()
        loaded.double(source, out)
        assert out.drain()["twice"].numpy().tolist() == want
    with pytest.raises(ValueError, match="Could not find matching concrete function"):
        loaded.double(txo.Infeed([1.0]), txo.Outfeed())
    # Without the package, the arguments are plain handles.
    specs, _ = loaded.double.concrete_functions[0].structured_input_signature
    assert [(type(spec), spec.dtype) for spec in specs] == [(tf.TensorSpec, tf.resource)] * 2
