"""Compiled programs in memory and on the disk; see cc/programs."""

import gc
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import DEVICE, assert_same, compiled, run_python

import tf_xla_ops as txo

pytestmark = pytest.mark.skipif(DEVICE != "CPU", reason="TensorFlow keeps a device's programs")

X = tf.constant([1.0, -2.0, 3.0])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_XLA_OPS_CACHE", str(tmp_path))
    monkeypatch.delenv("TF_XLA_OPS_CACHE_MB")
    return tmp_path / f"programs-{os.geteuid()}"


def entries(cache):
    """Compiling again writes a new file, and loading does not."""
    return {path.name: path.stat().st_ino for path in cache.iterdir()}


def call_once(fn, *args):
    """Without a function that keeps it, the program leaves memory."""
    result = compiled(fn, autograph=False)(*args)
    gc.collect()
    return result


def test_a_loaded_program_does_all_that_the_compiled_one_did(cache):
    total, seen = tf.Variable(0.0), []

    def fn(x, i):
        total.assign_add(tf.gather(x, i))
        txo.host_compute(seen.append, x[0])
        return tf.sort(x), x[x > 0], tf.constant([7, 8]), tf.linalg.cholesky(tf.eye(3) * x * x)

    first = call_once(fn, X, tf.constant(2))
    written = entries(cache)
    assert_same(call_once(fn, X, tf.constant(2)), first)
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
        call_once(fn, X, tf.constant(3))
    assert entries(cache) == written != {} and total == 6 and seen == [1, 1]
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700


def test_what_changes_a_program_changes_its_key(cache, monkeypatch):
    def fill(x, n):
        return tf.fill([n], x[0])

    assert_same(call_once(fill, X, tf.constant(2)), tf.ones([2]))
    assert_same(call_once(fill, X, tf.constant(3)), tf.ones([3]))
    assert_same(call_once(fill, X[:2], tf.constant(3)), tf.ones([3]))
    assert_same(call_once(lambda x, n: -fill(x, n), X, tf.constant(2)), -tf.ones([2]))
    assert len(entries(cache)) == 4
    monkeypatch.setenv("TF_XLA_OPS_ISA", "avx512")
    call_once(fill, X, tf.constant(2))
    assert len(entries(cache)) == 5


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:99], lambda b: b[:99] + b[98:-1]])
def test_a_damaged_entry_is_replaced(cache, damage):
    call_once(tf.abs, X)
    [entry] = cache.iterdir()
    entry.write_bytes(damaged := damage(entry.read_bytes()))
    assert_same(call_once(tf.abs, X), tf.abs(X))
    assert entry.read_bytes() != damaged


def test_a_folder_that_is_shared_out_of_reach_or_switched_off_is_not_used(cache, monkeypatch):
    cache.mkdir()
    cache.chmod(0o777)
    assert_same(call_once(tf.abs, X), tf.abs(X))
    cache.chmod(0o700)
    monkeypatch.setenv("TF_XLA_OPS_CACHE_MB", "0")
    assert_same(call_once(tf.abs, X), tf.abs(X))
    assert not entries(cache)
    monkeypatch.delenv("TF_XLA_OPS_CACHE_MB")
    (cache / "file").touch()
    monkeypatch.setenv("TF_XLA_OPS_CACHE", str(cache / "file"))
    assert_same(call_once(tf.abs, X), tf.abs(X))


def test_the_entries_used_longest_ago_make_room(cache, monkeypatch):
    call_once(tf.abs, X)
    [used] = cache.iterdir()
    limit = 5.5 * used.stat().st_size
    monkeypatch.setenv("TF_XLA_OPS_CACHE_MB", str(limit / 2**20))
    before = entries(cache)
    for size in range(4, 11):
        compiled(tf.abs)(tf.ones([size]))
        call_once(tf.abs, X)
    assert sum(path.stat().st_size for path in cache.iterdir()) <= limit
    assert before.items() < entries(cache).items()


def test_a_second_process_loads_the_program_and_survives_a_full_disk(cache):
    code = """
        import resource, signal, sys
        import tensorflow as tf, tf_xla_ops
        step = tf.function(lambda x: tf.cumsum(tf.sort(x)) + tf.random.uniform([], 0, 1e-9), jit_compile=True)
        assert step(tf.constant([3.0, 1, 2])).numpy().tolist() == [1, 3, 6]
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        assert tf.function(tf.square, jit_compile=True, autograph=False)(tf.constant(3.0)) == 9
    """
    run_python(code)
    written = entries(cache)
    run_python(code)
    assert entries(cache) == written and len(written) == 1


@pytest.mark.slow
def test_writers_and_readers_at_the_same_time_see_whole_entries(cache, monkeypatch):
    call_once(tf.abs, X)
    # With room for four, entries are also deleted while others read them.
    monkeypatch.setenv(
        "TF_XLA_OPS_CACHE_MB", str(4.5 * next(cache.iterdir()).stat().st_size / 2**20)
    )
    code = """
        import gc, pathlib, sys, time
        import tensorflow as tf, tf_xla_ops
        gc.freeze()
        ready = pathlib.Path(sys.argv[1])
        ready.touch()
        while len(list(ready.parent.glob("ready*"))) < 2:
            time.sleep(0.01)
        for size in [1, 2, 3, 1, 2, 4, 5, 6] * 4:
            assert tf.function(tf.abs, jit_compile=True, autograph=False)(-tf.ones([size])).numpy().tolist() == [1] * size
            gc.collect()
    """
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_python, [code] * 2, [cache.parent / f"ready{i}" for i in range(2)]))
    assert 1 <= len(entries(cache)) <= 4


def test_a_result_that_is_a_piece_of_an_argument_shares_its_memory(cache):
    total = tf.Variable(tf.zeros([300, 256]))

    def fn(x):
        total.assign(x)
        return (
            7,
            tf.reshape(x, [-1, 2]),
            x + 1,
            x[100:],
            x[:, 1:],
            tf.reshape(x, [-1])[1:],
            total + 0,
        )

    x = tf.random.normal([300, 256])
    for _ in ("compiled", "loaded"):
        results = call_once(fn, x)
        total.assign_add(x)
        assert_same(results, tf.function(fn)(x))
        views = [np.from_dlpack(tensor) for tensor in (x, *results[1:])]
        assert [np.shares_memory(views[0], view) for view in views[1:6]] == [1, 0, 1, 0, 0]
        assert np.shares_memory(views[0], np.from_dlpack(call_once(lambda x: x[None], x)))


def mappings_of_code():
    gc.collect()
    lines = map(str.split, Path("/proc/self/maps").read_text().splitlines())
    return sum("x" in fields[1] and not fields[-1].startswith("/usr") for fields in lines)


def test_a_program_goes_with_its_function():
    functions = [compiled(lambda x, n=n: tf.sort(x) * n, autograph=False) for n in range(2, 8)]
    functions[-1] = tf.function(lambda x, inner=functions[-1]: inner(x) + 1)
    call_once(tf.sort, X)
    before = mappings_of_code()
    assert [float(function(X)[2]) for function in functions] == [6, 9, 12, 15, 18, 22]
    assert mappings_of_code() >= before + 6
    del functions
    assert mappings_of_code() <= before


def test_calls_at_the_same_time_have_their_own_intermediate_values(rng):
    function = compiled(lambda x: tf.reduce_sum(tf.sort(x @ x) @ x, 0))
    inputs = [tf.constant(rng.normal(size=(200, 200)).astype(np.float32)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(function, inputs * 10))
    np.testing.assert_array_equal(results, [function(x) for x in inputs] * 10)


def test_a_function_keeps_the_programs_that_it_used_last():
    function = compiled(tf.identity, input_signature=[tf.TensorSpec([None])])

    def compilations_after(sizes):
        for size in sizes:
            assert function(tf.ones([size])).shape == [size]
        return len(txo.stats(function).compilations)

    assert compilations_after([*range(128), 0, 128]) == 129
    assert compilations_after([0, 128, 2]) == 129 and compilations_after([1]) == 130
