import contextlib
import gc
import traceback
import weakref
from collections import namedtuple

import numpy as np
import pytest
import tensorflow as tf
from support import (
    DTYPES,
    SCALAR,
    assert_same,
    check_compiles,
    compiled,
    hlo,
    needs_real_device,
    outcome,
    random_array,
    strict,
    with_gradients,
)

import tf_xla_ops as txo
from tf_xla_ops._signature import Signature

VECTOR = tf.TensorSpec([3])


def test_every_dtype(mode, rng):
    values = [tf.constant(random_array(rng, (2, 3), dtype)) for dtype in DTYPES]
    swap = mode(
        lambda xs: txo.host_compute(
            lambda arrays: [a.T for a in arrays],
            xs,
            output_signature=lambda specs: [tf.TensorSpec([3, 2], s.dtype) for s in specs],
        )
    )
    assert_same(swap(values), [value.numpy().T for value in values])


def test_nests_and_python_values(mode):
    Pair = namedtuple("Pair", "total count")

    def fn(nest, scale):
        assert isinstance(nest["a"], np.ndarray) and isinstance(nest["b"], tuple)
        return {"pair": Pair((nest["a"] + nest["b"][0]) * scale, 3), "list": [1, 2]}

    signature = {"pair": Pair(VECTOR, tf.TensorSpec([], tf.int64)), "list": tf.TensorSpec([2])}
    call = mode(
        lambda x: txo.host_compute(
            fn, {"a": x, "b": ([1.0, 2.0, 3.0],)}, 2.0, output_signature=signature
        )
    )
    result = call(tf.ones([3]))
    assert (result["pair"].total.numpy().tolist(), result["pair"].count.numpy()) == ([4, 6, 8], 3)
    assert result["list"].numpy().tolist() == [1, 2]


def test_kept_arrays_stay_valid_and_changes_stay_local():
    kept = []

    def keep(x):
        kept.append(x)
        x[0] = -1

    @compiled
    def fn(x):
        for _ in tf.range(3):
            txo.host_compute(keep, x)
            x += 1
        return x

    assert fn(tf.zeros([2])).numpy().tolist() == [3, 3]
    assert np.stack(kept).tolist() == [[-1, 0], [-1, 1], [-1, 2]]


@pytest.mark.parametrize("with_variable", [False, True])
def test_large_arrays_stay_whole_whoever_keeps_them(rng, with_variable):
    """Their pages are swapped, not copied. The size is no multiple of a page."""
    start, kept = rng.normal(size=600_011).astype(np.float32), []
    spec, total = tf.TensorSpec(start.shape), tf.Variable(start)

    def keeping(array):
        kept.append((array, array.copy()))
        return array

    def resized(x):
        x = x + 1
        x.resize(len(x) + 5000, refcheck=False)
        return x[:-5000]

    callbacks = [
        np.negative,
        lambda x: x,
        lambda x: np.add(x, 1, out=x),
        lambda x: keeping(x[3:]).sum() * 0 + x,
        lambda x: keeping(2 * x),
        lambda x: x[::-1],
        resized,
    ]

    def steps(call, x):
        for callback in callbacks:
            x = call(callback, x) / 2
        still_needed = x + 1
        difference = call(
            lambda a, b: np.subtract(a, b.sum() * 0 + 1, out=a), still_needed, still_needed
        )
        return still_needed + difference

    def on_host(callback, *args):
        return txo.host_compute(callback, *args, output_signature=spec)

    @compiled
    def fn(x):
        for _ in tf.range(2):
            x = steps(on_host, total.read_value() if with_variable else x)
            if with_variable:
                total.assign(x)
        return x

    want, given = start, tf.constant(start)
    for _ in range(2):
        want = steps(lambda callback, *args: callback(*map(np.copy, args)), want)
    with strict():
        assert_same([fn(given), given], [want, start])
    assert len(kept) == 8 and all(np.array_equal(array, copy) for array, copy in kept)


@pytest.mark.parametrize(
    ("result", "error", "message"),
    [
        (np.zeros(4, np.float32), ValueError, r"expected float32\[3\] but got float32\[4\]"),
        (np.zeros(3), TypeError, r"expected float32\[3\] but got float64\[3\]"),
        ({"a": 1}, TypeError, "expected the structure"),
        (None, TypeError, "expected the structure"),
    ],
)
def test_wrong_results(mode, result, error, message):
    with pytest.raises(error, match=message):
        mode(lambda: txo.host_compute(lambda: result, output_signature=VECTOR))()


@pytest.mark.parametrize("nested", [False, True])
def test_an_exception_keeps_its_type_and_traceback(mode, nested):
    class Special(Exception):
        pass

    def culprit():
        raise Special("text", 7)

    fn = mode(lambda: txo.host_compute(culprit))
    with pytest.raises(Special) as caught:
        (tf.function(lambda: fn()) if nested else fn)()
    assert caught.value.args == ("text", 7)
    assert "culprit" in [frame.name for frame in traceback.extract_tb(caught.tb)]


@pytest.mark.parametrize("swallower", ["except", "tf.data"])
def test_swallowed_exceptions_keep_no_arrays(swallower):
    arrays = []

    def fail(x):
        arrays.append(weakref.ref(x))
        raise ValueError

    def call(x):
        return txo.host_compute(fail, x, output_signature=SCALAR)

    gc.disable()
    try:
        if swallower == "tf.data":
            list(tf.data.Dataset.range(10).map(call).ignore_errors())
        else:
            fn = compiled(call)
            for _ in range(10):
                with contextlib.suppress(ValueError):
                    fn(tf.ones([]))
    finally:
        gc.enable()
    kept = sum(array() is not None for array in arrays)
    assert len(arrays) == 10 and kept <= (2 if swallower == "tf.data" else 0)


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64", "uint8", "float32", "float64"])
def test_scalar_results_are_converted_or_refused_as_any_others(dtype):
    spec, box = tf.TensorSpec([], dtype), []
    fn = compiled(lambda: txo.host_compute(box.pop, output_signature={"a": [spec]})["a"][0])
    numbers = [
        True,
        3,
        -1,
        2**31,
        2**63,
        0.1,
        1e39,
        np.inf,
        np.float32(2),
        np.float64(2),
        np.int32(2),
    ]
    for number in numbers:
        box.append({"a": (number,)})
        want = outcome(lambda n=number: Signature(spec, "").arrays_of(n, narrow=False)[0])
        got = outcome(fn)
        if isinstance(want, Exception):
            assert type(got) is type(want)
        else:
            assert_same(got, want, tolerance=1e-30)


def test_gradient(mode):
    def gradient(x, power, unused, upstream):
        return upstream["y"] * power * x ** (power - 1).astype(np.float32), None, None

    def fn(x, unused):
        power = lambda x, n, _: {"y": x ** np.float32(n), "n": n}  # noqa: E731
        signature = {"y": VECTOR, "n": tf.TensorSpec([], tf.int32)}
        as_float32 = lambda *args: (gradient(*args)[0].astype(np.float32), None, None)  # noqa: E731
        return txo.host_compute(
            power, x, 3, unused, output_signature=signature, gradient=as_float32
        )["y"]

    args = tf.constant([0.5, 1, -1]), tf.constant(2.0)
    assert_same(mode(with_gradients(fn))(*args), with_gradients(lambda x, _: x**3)(*args))


@needs_real_device
def test_gradient_from_outside_the_function_and_through_a_loop():
    @compiled
    def fn(x):
        for _ in tf.range(2):
            tf.autograph.experimental.set_loop_options(maximum_iterations=2)
            x = txo.host_compute(
                np.sin, x, output_signature=VECTOR, gradient=lambda x, up: up * np.cos(x)
            )
        return x

    x = tf.constant([0.5, 1, -1])
    assert_same(with_gradients(fn)(x), with_gradients(lambda x: tf.sin(tf.sin(x)))(x))


@pytest.mark.parametrize(("pure", "calls"), [(True, 0), (False, 1)])
def test_only_a_pure_call_is_dropped(pure, calls):
    seen = []

    @compiled
    def fn(x):
        txo.host_compute(lambda x: seen.append(x) or x, x, output_signature=SCALAR, pure=pure)
        return x

    fn(tf.constant(1.0))
    assert len(seen) == calls


def test_shapes_from_a_function_with_unknown_sizes():
    double = lambda spec: tf.TensorSpec([2 * spec.shape[0], spec.shape[1]])  # noqa: E731
    call = lambda x: txo.host_compute(lambda a: np.tile(a, (2, 1)), x, output_signature=double) + 1  # noqa: E731
    fn = tf.function(call, [tf.TensorSpec([None, 3])], jit_compile=True)
    assert fn.get_concrete_function().structured_outputs.shape == [None, 3]
    assert [fn(tf.ones([n, 3])).shape[0] for n in (1, 4)] == [2, 8]


def test_a_callback_sees_only_live_elements(rng):
    def fn(x):
        live = tf.boolean_mask(x, x[0] > 0, axis=1)
        total = txo.host_compute(
            lambda a: a.sum() + np.float32(a.size), live, output_signature=SCALAR
        )
        return total, 2 * txo.host_compute(np.flip, live, output_signature=lambda spec: spec)

    check_compiles(fn, random_array(rng, (3, 9)))


def test_a_callback_may_run_tensorflow():
    inner = compiled(lambda x: txo.host_compute(np.sqrt, x @ x, output_signature=lambda spec: spec))

    def callback(x):
        x = tf.constant(x)
        with tf.GradientTape() as tape:
            tape.watch(x)
            square = x * x
        return inner(tape.gradient(square, x))

    fn = compiled(lambda x: txo.host_compute(callback, x @ x, output_signature=lambda spec: spec))
    assert_same(fn(tf.eye(300)), 2 * tf.eye(300))


def test_the_callable_goes_with_its_function():
    class Callback:
        def __call__(self):
            pass

    def make(callback):
        return compiled(lambda: txo.host_compute(callback))

    callback = Callback()
    fn, alive = make(callback), weakref.ref(callback)
    del callback
    fn()
    gc.collect()
    fn()
    del fn
    gc.collect()
    assert alive() is None


def test_retraces_share_one_program():
    def text(callback):
        return hlo(lambda: txo.host_compute(callback), stage="hlo_no_metadata")

    assert text(lambda: None) == text(print)


def test_saving_says_why_it_cannot(tmp_path):
    module = tf.Module()
    module.fn = tf.function(lambda x: txo.host_compute(print, x), [SCALAR], jit_compile=True)
    with pytest.raises(ValueError, match="outside_compilation"):
        tf.saved_model.save(module, tmp_path)
