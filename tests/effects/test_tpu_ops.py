"""TensorFlow's TPU-only transfer ops."""

import pytest
import tensorflow as tf
from support import compiled, in_background, run_python

import tf_xla_ops as txo

raw = txo.raw_ops
KEY = tf.constant(["", "", ""])


def test_infeed_and_outfeed(mode):
    for number in range(2):
        raw.InfeedEnqueue(input=tf.fill([2], number), shape=[2], device_ordinal=0)
    raw.InfeedEnqueueTuple(inputs=[tf.constant(1.5), tf.constant([True])], shapes=[[], [1]])

    def fn():
        for _ in tf.range(2):
            raw.OutfeedEnqueue(input=raw.InfeedDequeue(dtype=tf.int32, shape=[2]) + 10)
        raw.OutfeedEnqueueTuple(
            inputs=raw.InfeedDequeueTuple(dtypes=[tf.float32, tf.bool], shapes=[[], [1]])[::-1]
        )

    mode(fn)()
    assert raw.OutfeedDequeue(dtype=tf.int32, shape=[2], device_ordinal=0).numpy().tolist() == [
        10,
        10,
    ]
    with pytest.raises(
        tf.errors.InvalidArgumentError,
        match=r"expected \(int32\[3\]\) but the next value in the outfeed",
    ):
        raw.OutfeedDequeue(dtype=tf.int32, shape=[3])
    assert raw.OutfeedDequeueV2(device_ordinal=0, dtype=tf.int32, shape=[2]).numpy().tolist() == [
        11,
        11,
    ]
    flag, number = raw.OutfeedDequeueTuple(dtypes=[tf.bool, tf.float32], shapes=[[1], []])
    assert (flag.numpy(), number.numpy()) == ([True], 1.5)


def test_host_ends_in_a_function_all_run_in_order():
    @tf.function
    def fill():
        for number in range(5):
            raw.InfeedEnqueue(input=tf.constant(number))

    fill()
    assert [int(raw.InfeedDequeue(dtype=tf.int32, shape=[])) for _ in range(5)] == list(range(5))


def test_each_device_has_its_own_queues():
    run_python("""
        import tensorflow as tf, tf_xla_ops
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        raw = tf.raw_ops
        echo = tf.function(lambda: raw.OutfeedEnqueue(input=raw.InfeedDequeue(dtype=tf.int32, shape=[])) and None, jit_compile=True)
        for ordinal in (1, 0):
            raw.InfeedEnqueue(input=10 + ordinal, device_ordinal=ordinal)
        for ordinal in (0, 1):
            with tf.device(f"CPU:{ordinal}"):
                echo()
        assert [raw.OutfeedDequeue(dtype=tf.int32, shape=[], device_ordinal=i) for i in (1, 0)] == [11, 10]
    """)


def test_send_to_and_receive_from_host(mode):
    spec = tf.TensorSpec([2])
    up, down = txo.Channel(spec, name='up "\\'), txo.Channel(spec, name="down")
    down.send([1, 2])
    mode(
        lambda: (
            raw.XlaSendToHost(
                input=2 * raw.XlaRecvFromHost(Toutput=tf.float32, shape=[2], key="down"),
                key='up "\\',
            )
            and None
        )
    )()
    assert up.recv().numpy().tolist() == [2, 4]


def test_a_key_without_a_channel():
    with pytest.raises(
        tf.errors.FailedPreconditionError, match=r"txo.Channel\(spec, name='nobody'\)"
    ):
        compiled(lambda: raw.XlaSendToHost(input=1.0, key="nobody") and None)()


@pytest.mark.parametrize("inferred", [False, True])
def test_host_compute(inferred):
    @tf.function
    def host():
        (x,) = raw._XlaRecvAtHost(
            dynamic_key=KEY, Toutputs=[tf.float32], key="oc", device_ordinal=0
        )
        raw._XlaSendFromHost(
            inputs=[tf.concat([x, -x], 0)], dynamic_key=KEY, key="oc", device_ordinal=0
        )

    @compiled
    def device(x):
        (y,) = raw.XlaHostCompute(
            inputs=[x + 1], Toutputs=[tf.float32], ancestors=[], key="oc", shapes=[] if inferred else [[4]],
            shape_inference_graph=host.get_concrete_function(),
        )  # fmt: skip
        return y * 2

    txo.set_strict(True)
    try:
        serving = in_background(host)
        assert device(tf.constant([1.0, 2.0])).numpy().tolist() == [4, 6, -4, -6]
    finally:
        txo.set_strict(False)
    serving.result()
