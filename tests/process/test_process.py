"""What needs a process of its own: import order, settings, signals, threads and exit."""

import pytest
from support import run_python


def test_a_late_import():
    run_python("""
        import tensorflow as tf
        tf.function(lambda x: tf.where(x) + 1, jit_compile=True)(tf.ones([2]) + 1)
        early = tf.function(tf.math.segment_sum, jit_compile=True)
        try:
            early(tf.ones([3]), tf.constant([0, 0, 2]))
        except tf.errors.InvalidArgumentError:
            pass
        import tf_xla_ops as txo
        assert early(tf.ones([3]), tf.constant([0, 0, 2])).numpy().tolist() == [2, 0, 1]

        txo.set_strict(True)
        out = txo.Outfeed()
        @tf.function(jit_compile=True)
        def fn(x, n):
            out.enqueue(txo.segment_sum(x, [0, 1, 1], n))
            return tf.argmax(x)
        assert fn(tf.constant([4, 5.5, float("nan")]), tf.constant(2)) == 1
        assert out.drain().shape == [1, 2]
    """)


def test_a_version_1_session():
    run_python("""
        import tensorflow as tf, tf_xla_ops
        tf.compat.v1.disable_eager_execution()
        ids = tf.compat.v1.placeholder(tf.int32, [3])
        pooled = tf.function(tf.math.segment_sum, jit_compile=True)(tf.ones([3]), ids)
        assert tf.compat.v1.Session().run(pooled, {ids: [0, 0, 2]}).tolist() == [2, 0, 1]
    """)


def test_without_tensorflow_the_import_says_what_to_install():
    result = run_python("""
        import sys
        sys.modules["tensorflow"] = None
        try:
            import tf_xla_ops
        except ImportError as error:
            print(error)
    """)
    assert "pip install tensorflow" in result.stdout


@pytest.mark.parametrize("kept", ["UnsortedSegmentSum,Assert", "all"])
def test_keep_stock(kept):
    code = """
        import tensorflow as tf, tf_xla_ops as txo
        seen = []
        @tf.function(jit_compile=True)
        def fn(x, ids):
            tf.debugging.assert_negative(x)
            txo.host_compute(seen.append, x)
            return tf.math.unsorted_segment_sum(x, ids, 1)
        assert fn(tf.ones([2]), tf.constant([0, 5])) == [1] and seen
    """
    run_python(code, TF_XLA_OPS_KEEP_STOCK=kept)


def test_auto_clustering_and_untouched_functions_are_as_before():
    code = """
        import sys, tensorflow as tf
        if sys.argv[1] == "plugin":
            import tf_xla_ops
        def fn(x, ids):
            y = tf.math.unsorted_segment_sum(tf.tanh(x * 2 + 1), ids, 2)
            return tf.math.segment_max(tf.exp(y * y - 1), [0, 0]) + tf.cast(tf.argmax(x), tf.float32)
        print(tf.function(fn)(tf.constant([1, 2, float("nan")]), tf.constant([0, 1, 7])))
        def plain(x):
            for _ in tf.range(3):
                x = tf.nn.softsign(x @ x)
            return x
        print(tf.function(plain, jit_compile=True).experimental_get_compiler_ir(tf.ones([2, 2]))("hlo_no_metadata"))
    """
    flags = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1 --tf_xla_enable_lazy_compilation=false"
    stock, plugin = (
        run_python(code, name, TF_XLA_FLAGS=flags).stdout for name in ("stock", "plugin")
    )
    assert stock == plugin and "ENTRY" in stock


def test_ctrl_c_ends_any_wait_within_a_second():
    run_python("""
        import os, signal, threading, time
        import tensorflow as tf, tf_xla_ops as txo
        empty, other, steps = txo.Channel(tf.TensorSpec([])), txo.Channel(tf.TensorSpec([])), tf.Variable(0)
        jit = lambda fn: tf.function(fn, jit_compile=True)
        big = tf.ones([500, 500])
        def after_parallel_work(x):
            steps.assign_add(1)
            other.send(tf.reduce_sum(x @ x))
            return empty.recv()
        def busy(_):
            while steps >= 0:
                txo.raw_ops.TxoSendIfOpen(values=[steps.assign_add(1)], key="nobody")
        waits = [
            lambda _: empty.recv(),
            tf.function(lambda _: empty.recv()),
            jit(lambda _: empty.recv()),
            jit(after_parallel_work),
            tf.function(lambda x: jit(after_parallel_work)(x) + 1),
            jit(lambda _: txo.host_compute(lambda: time.sleep(60))),
            jit(lambda x: txo.host_compute(lambda _: time.sleep(60), x @ x)),
            tf.function(lambda x: txo.host_compute(lambda _: time.sleep(60), x @ x)),
            jit(busy),
        ]
        bystander, got = txo.Channel(tf.TensorSpec([])), []
        thread = threading.Thread(target=lambda: got.append(bystander.recv()))
        thread.start()
        for number, wait in enumerate(waits):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            sent = []
            threading.Timer(1.5, lambda: (sent.append(time.time()), os.kill(os.getpid(), signal.SIGINT))).start()
            try:
                wait(big)
            except KeyboardInterrupt:
                assert time.time() - sent[0] < 1, number
            else:
                raise AssertionError(number)
        empty.send(1.0)
        assert waits[3](big) == 1 and steps.numpy() > 2
        bystander.send(5.0)
        thread.join()
        assert got == [5]
    """)


def test_a_clean_exit_with_calls_still_waiting():
    result = run_python("""
        import atexit, itertools, threading, time
        # This runs after the package's own handler. Its callback and its feed need other threads.
        atexit.register(lambda: tf.function(lambda: txo.host_compute(lambda _: print("done"), [feeds[0].dequeue() for _ in range(20)]))())
        import numpy as np, tensorflow as tf, tf_xla_ops as txo
        empty = txo.Channel(tf.TensorSpec([]))
        jit = lambda fn: tf.function(fn, jit_compile=True)
        def forever():
            while tf.constant(True):
                txo.host_compute(lambda: None)
        def slow():
            yield 1
            time.sleep(100)
        feeds = [txo.Infeed(itertools.count()), txo.Infeed(tf.data.Dataset.counter().prefetch(2)), txo.Infeed(slow())]
        for wait in (empty.recv, jit(empty.recv), tf.function(empty.recv), jit(forever), jit(lambda: txo.host_compute(lambda: time.sleep(100)))):
            threading.Thread(target=wait, daemon=True).start()
        time.sleep(2)
    """)
    assert result.stdout == "done\n" and "Traceback" not in result.stderr


def test_long_waits_are_logged_once():
    code = """
        import threading, time
        import tensorflow as tf, tf_xla_ops as txo
        channel = txo.Channel(tf.TensorSpec([]), name="late")
        slow = tf.function(lambda: txo.host_compute(lambda: time.sleep(100)), jit_compile=True)
        for wait in (channel.recv, slow):
            threading.Thread(target=wait, daemon=True).start()
        time.sleep(4)
    """
    log = run_python(code, TF_XLA_OPS_WAIT_WARNING_SECONDS="0.7").stderr
    assert log.count("waits for a value from channel 'late'") == 1
    assert log.count("waits for the Python callback of TxoHostCompute") == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_no_deadlock_in_small_thread_pools(threads):
    code = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import tensorflow as tf, tf_xla_ops as txo
        tf.config.threading.set_inter_op_parallelism_threads(int(sys.argv[1]))
        tf.config.threading.set_intra_op_parallelism_threads(int(sys.argv[1]))
        spec = tf.TensorSpec([300, 300])
        channels = [txo.Channel(spec, 1) for _ in range(5)]
        product = tf.function(lambda x: x @ x)
        def relay(source, target):
            for x in source:
                target.send(txo.host_compute(product, x @ x, output_signature=spec) @ x)
            target.close()
        inner = tf.function(relay, jit_compile=True)
        stages = [inner, tf.function(lambda *ends: inner(*ends)), tf.function(relay), inner]
        with ThreadPoolExecutor(5) as pool:
            running = [pool.submit(stage, *channels[i : i + 2]) for i, stage in enumerate(stages)]
            results = pool.submit(list, channels[4])
            with channels[0]:
                for _ in range(20):
                    channels[0].send(tf.eye(300) @ tf.eye(300))
        assert [stage.result() for stage in running] and len(results.result()) == 20
    """
    run_python(code, threads)


@pytest.mark.slow
def test_memory_is_flat():
    run_python("""
        import gc, os
        import numpy as np, tensorflow as tf, tf_xla_ops as txo
        def megabytes():
            gc.collect()
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
        spec = tf.TensorSpec([256])
        channel = txo.Channel(spec)
        @tf.function(jit_compile=True)
        def calls(x):
            for _ in tf.range(50_000):
                channel.send(txo.host_compute(np.negative, x, output_signature=spec))
                x = txo.outside_compilation(tf.negative, channel.recv())
            return x
        def retrace():
            ballast, out = np.ones(100_000), txo.Outfeed()
            fn = lambda x: out.enqueue(txo.host_compute(lambda a: a + ballast.size, x, output_signature=spec))
            tf.function(fn, jit_compile=True, autograph=False)(tf.ones([256]))
        for work, repeats in ((lambda: calls(tf.ones([256])), 2), (retrace, 1000)):
            for _ in range(repeats // 4 + 1):
                work()
            before = megabytes()
            for _ in range(repeats):
                work()
            assert megabytes() - before < 25, megabytes() - before
    """)
