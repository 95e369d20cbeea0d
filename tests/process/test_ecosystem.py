"""Tools and libraries that people use with TensorFlow."""

import importlib.util
import time

import pytest
import tensorflow as tf
from support import SCALAR, compiled, in_background, run_python

import tf_xla_ops as txo


def needs(package):
    return pytest.mark.skipif(
        not importlib.util.find_spec(package), reason=f"{package} is not installed"
    )


def test_the_profiler_names_host_calls_and_waits(tmp_path):
    channel = txo.Channel(SCALAR, name="slow")

    @compiled
    def fn():
        with tf.name_scope("report"):
            txo.host_compute(float, channel.recv())

    channel.send(0)
    fn()
    with tf.profiler.experimental.Profile(str(tmp_path)):
        in_background(lambda: time.sleep(0.1) or channel.send(1))
        fn()
    profile = next(tmp_path.rglob("*.xplane.pb")).read_bytes()
    assert b"waits for the Python callback of report/TxoHostCompute" in profile
    assert b"waits for a value from channel 'slow'" in profile


@needs("tensorflow_probability")
def test_a_tensorflow_probability_sampler_reports_progress():
    run_python("""
        import tensorflow as tf, tensorflow_probability as tfp, tf_xla_ops as txo
        hmc = tfp.mcmc.HamiltonianMonteCarlo(tfp.distributions.Normal(3.0, 1.0).log_prob, 0.8, 3)
        ticks = []
        def bar(steps):
            for step in range(steps + 1):
                ticks.append(step)
                yield step
        kernel = tfp.experimental.mcmc.WithReductions(hmc, tfp.experimental.mcmc.ProgressBarReducer(1000, bar))
        sample = lambda: tfp.mcmc.sample_chain(1000, 0.0, kernel=kernel, trace_fn=None, seed=(1, 2))
        draws = tf.function(sample, jit_compile=True)()
        assert abs(tf.reduce_mean(draws) - 3) < 0.3 and len(ticks) >= 1000
    """)


@needs("tensorflow_gnn")
def test_tensorflow_gnn_pooling():
    code = """
        import numpy as np, tensorflow as tf, tensorflow_gnn as tfgnn, tf_xla_ops
        def pool(features, sources, targets):
            graph = tfgnn.homogeneous(sources, targets, node_features=features)
            sent = tfgnn.broadcast_node_to_edges(graph, "edges", tfgnn.SOURCE, feature_name="hidden_state")
            return [tfgnn.pool(graph, tfgnn.TARGET, edge_set_name="edges", reduce_type=kind, feature_value=sent)
                    for kind in ("sum", "mean", "max_no_inf")]
        args = tf.random.normal([9, 4]), tf.range(20) % 9, tf.range(20) * 7 % 8
        np.testing.assert_allclose(tf.function(pool, jit_compile=True)(*args), pool(*args), atol=1e-5)

        graphs = [tfgnn.homogeneous(tf.range(n), tf.zeros([n], tf.int32), node_features=tf.ones([n, 2])) for n in (2, 3)]
        dataset = tf.data.Dataset.from_tensors(graphs[0]).repeat(3).batch(2).map(lambda g: g.merge_batch_to_components())
        @tf.function(jit_compile=True)
        def relay(feed, out):
            total = 0.0
            for graph in feed:
                total += tf.reduce_sum(tf.tanh(graph.node_sets["nodes"]["hidden_state"] - 1) + 1)
                out.enqueue(tf_xla_ops.host_compute(lambda g: g, graph, output_signature=graph.spec))
            return total
        for source, total, nodes in [(dataset, 12, [4, 2]), (graphs, 10, [2, 3])]:
            with tf_xla_ops.Outfeed() as out:
                assert relay(tf_xla_ops.Infeed(source), out) == total
            assert [int(graph.node_sets["nodes"].total_size) for graph in out] == nodes
    """
    run_python(code, TF_USE_LEGACY_KERAS="1")
