import numpy as np
import pytest
import tensorflow as tf
from support import assert_same, compiled

import tf_xla_ops as txo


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
