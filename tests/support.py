import os
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import tensorflow as tf

import tf_xla_ops as txo
from tf_xla_ops import _callbacks

ROOT = Path(__file__).parents[1]
# Long sweeps, for .ci/sweeps.
SWEEP = os.environ.get("TXO_SWEEP") == "1"
SCALAR = tf.TensorSpec([], tf.float32)
INTEGER = tf.TensorSpec([], tf.int32)
DTYPES = sorted(dtype.name for dtype in _callbacks.DTYPES)
# GPU, or XLA_CPU, whose memory TensorFlow and the plugin treat as an accelerator's.
DEVICE = os.environ.get("TXO_DEVICE", "CPU")
PORTABLE = os.environ.get("TF_XLA_OPS_PORTABLE") == "1" or DEVICE != "CPU"
replaces_stock = pytest.mark.skipif(
    DEVICE != "CPU", reason="an accelerator keeps XLA's own lowering"
)
needs_real_device = pytest.mark.skipif(
    DEVICE == "XLA_CPU",
    reason="XLA_CPU has no variants, and does not attract calls to its variables",
)
TOLERANCES = {"float16": 2e-3, "bfloat16": 1.6e-2, "float64": 1e-10, "complex128": 1e-10}


class OnDevice(type(tf.function(print))):
    def __call__(self, *args, **kwargs):
        with tf.device(f"/device:{DEVICE}:0"):
            return super().__call__(*args, **kwargs)


def compiled(fn, **options):
    function = tf.function(fn, jit_compile=True, **options)
    if DEVICE != "CPU":
        function.__class__ = OnDevice
    return function


def assert_same(got, want, tolerance=None):
    got, want = (tf.nest.flatten(side, expand_composites=True) for side in (got, want))
    for a, b in zip(got, want, strict=True):
        a, b = (np.asarray(x.numpy() if isinstance(x, tf.Tensor) else x) for x in (a, b))
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if a.dtype.kind in "iubSO":
            np.testing.assert_array_equal(a, b)
        else:
            limit = tolerance or TOLERANCES.get(a.dtype.name, 1e-4)
            np.testing.assert_allclose(a.astype(complex), b.astype(complex), rtol=limit, atol=limit)


def check_compiles(fn, *args, tolerance=None):
    """Compares `fn` compiled with `fn` uncompiled. Returns the compiled result."""
    args = [tf.constant(arg) if isinstance(arg, np.ndarray | np.generic) else arg for arg in args]
    got = compiled(fn)(*args)
    # The raw in-place ops change their input when uncompiled, so that comes second.
    assert_same(got, tf.function(fn)(*args), tolerance)
    return got


def check_lowered(fn, *args, tolerance=None):
    """The same, and fails if any op had to move to the host."""
    with strict():
        return check_compiles(fn, *args, tolerance=tolerance)


@contextmanager
def strict(enabled=True):
    txo.set_strict(enabled)
    try:
        yield
    finally:
        txo.set_strict(False)


def outcome(call):
    """Its result, or its exception."""
    try:
        return call()
    except Exception as error:
        return error


def hlo(fn, *args, stage="optimized_hlo"):
    device = None if DEVICE == "CPU" else f"/device:{DEVICE}:0"
    return compiled(fn).experimental_get_compiler_ir(*args)(stage, device)


def dense(gradients):
    return [None if g is None else tf.convert_to_tensor(g) for g in gradients]


def with_gradients(fn, order=1):
    """A function that also returns the gradients for its floating-point arguments."""

    def differentiated(*args):
        sources = [arg for arg in args if arg.dtype.is_floating or arg.dtype.is_complex]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            results = tf.nest.flatten(fn(*args))
            loss = sum(tf.reduce_sum(tf.sin(result)) for result in results)
        return [*results, *dense(tape.gradient(loss, sources, unconnected_gradients="zero"))]

    return differentiated if order == 1 else with_gradients(differentiated, order - 1)


def random_array(rng, shape, dtype="float32"):
    dtype = tf.as_dtype(dtype)
    if dtype.is_bool:
        return rng.random(shape) < 0.4
    if dtype.is_integer:
        return rng.integers(0 if dtype.is_unsigned else -9, 10, shape).astype(dtype.as_numpy_dtype)
    values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.is_complex else 0)
    return np.asarray(values).astype(dtype.as_numpy_dtype)


def in_background(fn, *args):
    future = Future()

    def run():
        try:
            future.set_result(fn(*args))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def run_python(code, *args, **environment):
    """Runs a program in a process of its own, which must succeed."""
    # AutoGraph needs the source in a file.
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.py")
        program.write_text(textwrap.dedent(code))
        result = subprocess.run(
            [sys.executable, program, *map(str, args)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=110,
        )
    assert result.returncode == 0, result.stderr
    return result
