"""What can be known of the GPU back end without a GPU, and the way to test with one."""

import importlib.util
import os
import re
import runpy
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import ROOT, with_gradients

import tf_xla_ops as txo
from tf_xla_ops._compat import private
from tf_xla_ops._planner import traits

X, IDS = np.ones([40, 8], np.float32), np.arange(40) // 5
SCRIPTS = ROOT / "python" / "gpu"
needs_gpu_compiler = pytest.mark.skipif(
    not tf.test.is_built_with_cuda(), reason="tensorflow-cpu cannot lower for a GPU"
)


def gpu_hlo(fn, *args):
    function = tf.function(fn, jit_compile=True)
    return function.experimental_get_compiler_ir(*map(tf.constant, args))(
        "hlo", platform_name="GPU"
    )


def custom_calls(text):
    """Each one's name, and whether it synchronises."""
    return [
        (re.search(r'custom_call_target="(\w+)"', line)[1], "synchronize = true" in line)
        for line in text.splitlines()
        if "custom_call_target" in line
    ]


def test_every_lowering_has_a_gpu_kernel():
    lowered = {op for op in traits.listed_ops() if traits.of(op).lowered}
    assert {"SegmentMean", "GetItem", "TxoSend", "InfeedDequeue"} <= lowered
    for op in lowered:
        assert "txo" in [kernel.label for kernel in private.kernels_of(op, "XLA_GPU_JIT")], op


ARRAY_OPS = {
    "sorted": lambda x, i: tf.math.segment_max(x, i),
    "sparse": lambda x, i: tf.sparse.segment_sqrt_n(x, i, i, num_segments=9),
    "sparse gradient": lambda x, i: tf.raw_ops.SparseSegmentMeanGradV2(
        grad=x, indices=i, segment_ids=i, dense_output_dim0=9
    ),
    "fused": lambda x, i: txo.segment_mean(x, i, 99, indices=i, weights=x[:, 0]),
    "in place": lambda x, i: txo.inplace_update(x, i, x + 1),
    "raw in place": lambda x, i: tf.raw_ops.InplaceSub(x=x, i=tf.cast(i, tf.int32), v=x + 1),
    "get_item": lambda x, i: txo.get_item(x, i[7]),
    "where": lambda x, i: txo.where(x > 1, size=3),
    "counts": lambda x, i: tf.unique_with_counts(i),
}


@needs_gpu_compiler
@pytest.mark.parametrize("op", ARRAY_OPS)
def test_array_ops_are_plain_hlo(op):
    text = gpu_hlo(ARRAY_OPS[op], X, IDS)
    assert "ENTRY" in text and not custom_calls(text)


@needs_gpu_compiler
def test_few_segments_are_a_matrix_product():
    assert " dot(" in gpu_hlo(lambda x, i: txo.segment_sum(x, i, 8), X, IDS)


@needs_gpu_compiler
def test_stock_lowerings_are_left_alone():
    def fn(x, i):
        return tf.math.unsorted_segment_sum(x, i, 8), tf.argmax(x), tf.where(x > 0), tf.unique(i)

    concrete = tf.function(fn, jit_compile=True).get_concrete_function(
        tf.constant(X), tf.constant(IDS)
    )
    stock = private.stock_compiler_ir(platform="GPU")
    expected = stock(concrete.name, [tf.constant(X), tf.constant(IDS)], [], "hlo").decode()
    assert gpu_hlo(fn, X, IDS).count("\n") == expected.count("\n") and "txo" not in gpu_hlo(
        fn, X, IDS
    )


@needs_gpu_compiler
def test_checks_never_wait_for_the_host():
    def fn(x):
        for _ in tf.range(10):
            tf.debugging.assert_positive(x)
            x = tf.debugging.check_numerics(x * 2, "doubled")
        return x

    text = gpu_hlo(fn, X)
    assert "is-finite" in text and not custom_calls(text) and " conditional(" not in text
    assert "txo_proceed" not in text, "XLA could no longer count the loop's turns"


@needs_gpu_compiler
def test_a_loop_that_a_failure_could_prolong_is_stopped():
    def fn(x):
        while x[0, 0] < 100:
            x += txo.get_item(x, 3)
        return x

    assert "txo_proceed" in gpu_hlo(fn, X)


@needs_gpu_compiler
def test_only_calls_that_need_the_device_synchronise():
    def dequeue():
        return tf.raw_ops.InfeedDequeue(dtype=tf.float32, shape=[2])

    def steps():
        dequeue()
        for _ in tf.range(9):
            tf.raw_ops.OutfeedEnqueue(input=dequeue())

    def after_a_check(x):
        tf.debugging.assert_positive(x)
        return dequeue()

    receive, send = "txo_receive_staged", "txo_send_staged"
    assert sorted(custom_calls(gpu_hlo(steps))) == [
        (receive, False),
        (receive, False),
        (send, True),
    ]
    assert custom_calls(gpu_hlo(after_a_check, X)) == [(receive, True)]


@needs_gpu_compiler
def test_a_loop_with_effects_asks_the_device_whether_to_go_on():
    def steps():
        for _ in tf.range(9):
            tf.raw_ops.InfeedDequeue(dtype=tf.float32, shape=[2])

    assert "txo_proceed" in gpu_hlo(steps)


TWO_MASKS = {
    "sum": lambda a, b: a + b,
    "gradient": lambda a, b: with_gradients(tf.multiply)(a, b),
    "select": lambda a, b: tf.where(a > b, a, b),
    "clip": lambda a, b: tf.clip_by_value(a, -b, b),
    "add_n": lambda a, b: tf.add_n([a, b]),
    "stack": lambda a, b: tf.stack([a, b]),
    "product": lambda a, b: tf.matmul(a, b, transpose_a=True),
    "segments": lambda a, b: tf.math.unsorted_segment_sum(a, tf.cast(b[:, 0], tf.int32), 3),
}


@needs_gpu_compiler
@pytest.mark.parametrize("op", TWO_MASKS)
def test_xla_never_compares_two_dynamic_sizes(op):
    """On a GPU it would stop the program where they differ, even if one is 1 and broadcasts."""
    text = gpu_hlo(lambda x, i: TWO_MASKS[op](x[i > 6], x[i > 4]), X, IDS)
    dynamic = set(re.findall(r"(%\S+) = \w+\[[^]]*<=", text))
    assert dynamic
    for opcode, operands in re.findall(r" ([a-z-]+)\((%[^)]*)\)", text):
        met = dynamic.intersection(re.findall(r"%[\w.-]+", operands))
        assert opcode == "tuple" or len(met) < 2, (opcode, met)


@needs_gpu_compiler
@pytest.mark.parametrize("layer", ["LSTM", "GRU"])
def test_a_driver_keeps_the_ops_that_only_a_gpu_has(layer, monkeypatch):
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    recurrent = getattr(keras.layers, layer)(4)
    model = txo.allow_jit(keras.Sequential([keras.Input((5, 3)), recurrent, keras.layers.Dense(1)]))
    explanation = txo.explain(with_gradients(model), tf.ones([2, 5, 3]))
    between_parts = {
        op for region in explanation.host_regions if region.splits for op in region.ops
    }
    assert {"CudnnRNNV3", "CudnnRNNBackpropV3"} <= between_parts
    assert "MatMul" in explanation.compiled_ops and not explanation.refusals
    # Having used cuDNN, the layer objects to XLA again.
    model.compile(jit_compile=True)
    assert model.jit_compile


@pytest.mark.timeout(900)
@pytest.mark.parametrize("device", ["XLA_CPU", "GPU"])
@pytest.mark.slow
def test_effects_and_host_regions_on_an_accelerator(device):
    if device == "GPU" and not tf.config.list_physical_devices("GPU"):
        pytest.skip("this machine has no GPU")
    names = [
        "failures",
        "infeed",
        "order",
        "outside_compilation",
        "rows",
        "stock_effects",
        "variables",
    ]
    files = [next(ROOT.glob(f"tests/*/test_{name}.py")) for name in names]
    environment = os.environ | {"TXO_DEVICE": device, "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    subprocess.run([sys.executable, "-m", "pytest", "-q", *files], env=environment, check=True)


@needs_gpu_compiler
def test_the_generated_programs_are_current(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    runpy.run_path(SCRIPTS / "export.py")["main"](tmp_path)
    fresh, kept = (
        {p.name: p.read_text() for p in f.iterdir()} for f in (tmp_path, SCRIPTS / "hlo")
    )
    assert fresh == kept, "a lowering has changed; run ./run python/gpu/export.py"


@pytest.mark.slow
def test_handlers_and_programs_run_under_jax_alone():
    if not importlib.util.find_spec("jax"):
        pytest.skip("JAX is not installed")
    subprocess.run([sys.executable, SCRIPTS / "check.py", "--no-timing"], check=True)
