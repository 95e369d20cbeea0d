import itertools
import threading

import numpy as np
import pytest
import tensorflow as tf
from support import ROOT, assert_same, compiled, in_background

import tf_xla_ops as txo
from tf_xla_ops.watching import Record

FIXTURES = ROOT / "tests" / "fixtures"


def run(x):
    for _ in tf.range(4):
        x = txo.watch(x * x, 'x "squared"\n')
        txo.watch({"rows": (tf.cast(x > 9, tf.int8),)}, "nest")
    return x


def logged(path, fn, *args):
    with txo.watch_log(path):
        fn(*args)
    return path


def test_modes_agree_and_the_first_difference_is_found(mode, tmp_path):
    x = tf.constant([0.5, 2.0])
    assert_same(mode(run)(x), x**16)
    eager = logged(tmp_path / "eager", run, x)
    assert txo.compare_logs(eager, logged(tmp_path / "same", mode(run), x)) is None
    assert [record.name for record in txo.read_log(eager)][:2] == ['x "squared"\n', "nest/rows/0"]
    difference = txo.compare_logs(eager, logged(tmp_path / "swapped", mode(run), x[::-1]))
    assert (difference.name, difference.step) == ('x "squared"\n', 0)


def test_the_first_nonfinite_value(tmp_path):
    record = txo.first_nonfinite(
        logged(tmp_path / "log", compiled(run), tf.constant([1e5, 1e5, 1]))
    )
    assert (record.step, record.infs, record.nans, record.size) == (2, 2, 0, 3)
    assert txo.first_nonfinite(logged(tmp_path / "log", run, tf.ones([1]))) is None


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float64, tf.complex64, tf.int64])
def test_one_changed_element_changes_the_checksum(dtype, tmp_path):
    watch = compiled(lambda x: txo.watch(x, "x"))
    logs = [logged(tmp_path / str(last), watch, tf.cast([1, 0, last], dtype)) for last in (2, -2)]
    assert txo.compare_logs(*logs).name == "x"


def test_no_two_arrangements_have_one_checksum(tmp_path):
    rows = list(itertools.product([1.0, 2.0, -1.0], repeat=4))
    log = logged(tmp_path / "log", lambda: [txo.watch(list(row), "x") for row in rows])
    assert len({record.checksum for record in txo.read_log(log)}) == len(rows)


def test_records_hold_shape_dtype_and_a_fixed_hash(mode, tmp_path):
    def mixed(z):
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    def fn(x):
        txo.watch((x, tf.reshape(x, [3, 2]), tf.cast(x, tf.int8), x[x < 0], x[0, 0]), "x")

    log = logged(tmp_path / "log", mode(fn), -tf.ones([2, 3], tf.int32))
    records = list(txo.read_log(log))
    assert [record.shape for record in records] == [(2, 3), (3, 2), (2, 3), (6,), ()]
    assert [record.dtype for record in records[1:3]] == ["int32", "int8"]
    checksum = sum(mixed(mixed(position) - 1) for position in range(1, 7)) % 2**64
    assert {record.checksum for record in records[:4]} == {f"{checksum:016x}"}


def test_logs_of_version_1(tmp_path):
    old = FIXTURES / "watch-0.2.jsonl"
    records = list(txo.read_log(old))
    assert [record.size for record in records] == [4, 4, 2, 6]
    assert records[2] == Record("état/rows", 2, 2, 1, 1, "62d71d8812337474", None, None)
    assert txo.compare_logs(old, old) is None
    with pytest.raises(ValueError, match=r"watch-0\.2\.jsonl has a checksum of version 1"):
        txo.compare_logs(logged(tmp_path / "log", txo.watch, [1.0, 2, 2, 1], "état/rows"), old)
    shorter = logged(tmp_path / "log", txo.watch, [1.0], "état/rows")
    assert txo.compare_logs(old, shorter).b.shape == (1,)


def test_released_models_write_records_of_version_1(tmp_path):
    models = [tf.saved_model.load(FIXTURES / f"model-{release}") for release in ("0.1", "0.2")]
    logs = [logged(tmp_path / str(i), model.arrays, [0, 2, 2]) for i, model in enumerate(models)]
    assert [(r.name, r.size, r.shape) for r in txo.read_log(logs[0])] == [("table", 8, None)]
    assert txo.compare_logs(*logs) is None


def test_a_log_may_close_while_another_thread_watches(mode):
    started = threading.Event()

    @mode
    def send(message):
        txo.host_compute(started.set)
        txo.raw_ops.TxoSendIfOpen(values=[message], key="full")

    # A send that waits for room stands for any that has found the channel, but not yet used it.
    with txo.Channel(tf.TensorSpec([]), capacity=1, name="full") as channel:
        channel.send(0.0)
        sending = in_background(send, tf.ones([]))
        started.wait(30)
        with pytest.raises(TimeoutError):
            sending.result(0.1)
    sending.result(30)


def test_gradients_pass():
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = compiled(lambda x: txo.watch(x, "x") ** 2)(x)
    assert tape.gradient(y, x).numpy() == 6


def test_a_failed_run_keeps_its_records(tmp_path):
    fn = compiled(lambda x: tf.debugging.check_numerics(txo.watch(x, "x"), "x"))
    with pytest.raises(tf.errors.InvalidArgumentError):
        logged(tmp_path / "log", fn, tf.constant([np.nan]))
    assert txo.first_nonfinite(tmp_path / "log").nans == 1


def test_edited_and_damaged_logs(tmp_path):
    whole, other = logged(tmp_path / "whole", run, tf.ones([1])), tmp_path / "other"
    other.write_bytes(b"\xef\xbb\xbf" + whole.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert txo.compare_logs(whole, other) is None
    other.write_bytes(whole.read_bytes()[:-9])
    assert txo.compare_logs(whole, other).b is None
    other.write_bytes(whole.read_bytes()[:-9] + b"\n")
    with pytest.raises(ValueError, match="Line 9"):
        list(txo.read_log(other))
    other.write_text("a,b\n")
    with pytest.raises(ValueError, match="not a watch log"):
        list(txo.read_log(other))
