"""Ops on the host: by request and automatically."""

import logging

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import (
    assert_same,
    check_compiles,
    compiled,
    hlo,
    needs_real_device,
    random_array,
    with_gradients,
)

import tf_xla_ops as txo


def vocabulary():
    initializer = tf.lookup.KeyValueTensorInitializer(["a", "b", "7"], [1, 2, 3])
    return tf.lookup.StaticHashTable(initializer, 0)


class TestByRequest:
    def test_strings_and_tables_anywhere_in_the_call_graph(self, mode):
        table = vocabulary()
        look_up = tf.function(
            lambda i: txo.outside_compilation(lambda n: table.lookup(tf.as_string(n)), i)
        )

        def fn(start):
            total = 0
            for i in tf.range(start, start + 4):
                if i % 2 == 1:
                    total += look_up(i)
            return total

        assert mode(fn)(tf.constant(5)).numpy() == 3

    def test_it_is_one_call_from_one_program(self):
        def fn(x):
            return tf.tanh(txo.outside_compilation(lambda y: tf.cumsum(tf.exp(y)), x @ x))

        check_compiles(with_gradients(fn), tf.eye(3))
        text = hlo(fn, tf.eye(3), stage="hlo")
        assert text.count("txo_host_call") == 1 and "exponential" not in text and "tanh" in text

    def test_variables_that_compiled_code_uses_too(self):
        count, name = tf.Variable(0.0), tf.Variable("")

        def on_host():
            name.assign(tf.strings.join([name, tf.as_string(count.assign_add(1), precision=0)]))

        @compiled
        def fn():
            for _ in tf.range(3):
                count.assign(count * 2)
                txo.outside_compilation(on_host)

        fn()
        assert (count.numpy(), name.numpy()) == (7, b"137")

    def test_control_flow_and_errors(self):
        def halve_until_small(x):
            while x > 1:
                x /= 2
            return tf.strings.to_number(tf.strings.join([tf.as_string(x), "" if x > 0 else "?"]))

        fn = compiled(lambda x: txo.outside_compilation(halve_until_small, x * 2) + 1)
        assert fn(tf.constant(3.0)).numpy() == 1.75
        with pytest.raises(tf.errors.InvalidArgumentError, match="could not correctly convert"):
            fn(tf.constant(-1.0))


class TestAutomatic:
    def test_strings_sparse_and_ragged_as_arguments_and_results(self):
        def fn(words, sparse, ragged):
            lengths = tf.cast(tf.strings.length(words), tf.float32)
            dense = tf.sparse.to_dense(sparse) * tf.exp(lengths)
            return (
                tf.strings.upper(words),
                tf.sparse.from_dense(dense),
                tf.sqrt(ragged)[:, 1:],
                words,
            )

        sparse = tf.sparse.from_dense([[0.0, 1], [2, 0]])
        check_compiles(fn, tf.constant(["ab", "c"]), sparse, tf.ragged.constant([[1.0, 4], [9]]))

    def test_strings_through_loops_and_branches(self):
        def fn(x):
            text = tf.constant("")
            for value in x:
                text += "+" if tf.sin(value) > 0 else "-"
            return text

        assert check_compiles(fn, tf.range(1.0, 6.0)).numpy() == b"+++--"

    def test_a_callback_of_undeclared_shape(self, rng):
        from scipy.linalg import sqrtm

        matrix = random_array(rng, (6, 6), "float64")
        check_compiles(
            lambda x: tf.numpy_function(sqrtm, [x @ tf.transpose(x)], tf.float64) @ x, matrix
        )

    @needs_real_device
    def test_gradients_in_loops_and_from_outside(self, rng):
        def fn(x):
            for i in tf.range(3):
                tf.autograph.experimental.set_loop_options(maximum_iterations=3)
                x = tf.linalg.sqrtm(x @ tf.transpose(x) + tf.eye(3)) if i != 1 else tf.tanh(x)
            return x

        x = tf.constant(random_array(rng, (3, 3)))
        want = check_compiles(with_gradients(fn), x, tolerance=1e-3)
        assert_same(with_gradients(compiled(fn))(x), want, 1e-3)

    def test_what_xla_refuses_moves_to_the_host(self):
        def fn(x):
            for _ in tf.range(3):
                tf.autograph.experimental.set_loop_options(
                    shape_invariants=[(x, tf.TensorShape([None]))]
                )
                x = tf.concat([x, tf.exp(-x)], 0)
            size = tf.numpy_function(lambda: np.int32(2), [], tf.int32)
            return tf.reshape(x, [tf.ensure_shape(size, []), -1])

        check_compiles(fn, tf.ones([1]))

    def test_a_bad_call_does_not_change_later_ones(self):
        fn = tf.function(
            lambda a, b: tf.tanh(a @ b), [tf.TensorSpec([None, None])] * 2, jit_compile=True
        )
        with pytest.raises(tf.errors.InvalidArgumentError, match="size-incompatible"):
            fn(tf.ones([2, 3]), tf.ones([2, 3]))
        assert_same(fn(tf.eye(2), tf.eye(2)), tf.tanh(tf.eye(2)))

    def test_reads_and_writes_keep_their_order_across_parts(self):
        def run(wrap):
            v, w = tf.Variable([1.0, 2.0]), tf.Variable(1.0)

            def fn(x):
                old = v.read_value()
                words = tf.strings.split(tf.strings.reduce_join(tf.as_string(x * v), separator=" "))
                v.assign_add(tf.exp(x))
                total = tf.reduce_sum(tf.strings.to_number(words) * w)
                w.assign(total + tf.reduce_sum(old * v))
                return old, tf.sqrt(w), v + total

            return [wrap(fn)(tf.constant([0.5, 1.0])) for _ in range(2)]

        assert_same(run(compiled), run(tf.function))

    def test_sizes_share_compilations(self, tmp_path):
        from support import run_python

        code = """
            import tensorflow as tf, tf_xla_ops
            def fn(x, ids, text):
                numbers = tf.strings.to_number(tf.strings.split(text))
                return tf.tanh(tf.math.segment_mean(x, ids) @ x) * tf.reduce_mean(tf.exp(numbers))
            fast = tf.function(fn, jit_compile=True)
            for n in range(2, 120):
                args = tf.eye(3), tf.constant([0, 1, 20 * n]), tf.constant(" ".join(["1"] * (2 + n % 20)))
                tf.debugging.assert_near(fast(*args), fn(*args), atol=1e-5)
        """
        run_python(code, XLA_FLAGS=f"--xla_dump_to={tmp_path}")
        assert 4 <= len(list(tmp_path.glob("*before_optimizations.txt"))) <= 16


def test_one_log_line(caplog):
    fn = compiled(lambda x: tf.strings.to_hash_bucket_fast(tf.as_string(x + 1), 9))
    with caplog.at_level(logging.WARNING, "tensorflow"):
        for _ in range(2):
            fn(tf.ones([2]))
    (line,) = [
        record.getMessage() for record in caplog.records if "tf_xla_ops" in record.getMessage()
    ]
    assert "AsString, StringToHashBucketFast" in line


def test_strict_mode():
    txo.set_strict(True)
    try:
        with pytest.raises(
            txo.HostRegionError,
            match=r"MatrixSquareRoot at .*test_outside_compilation.py:\d+: XLA has no",
        ):
            compiled(lambda x: tf.linalg.sqrtm(x))(tf.eye(2))
        assert_same(
            compiled(lambda x: txo.outside_compilation(tf.linalg.sqrtm, x))(tf.eye(2)), tf.eye(2)
        )
    finally:
        txo.set_strict(False)


@needs_real_device
def test_explain_runs_no_effect_and_shows_both_sides():
    calls, v = [], tf.Variable(0.0)

    def fn(x, words):
        txo.host_compute(calls.append, v.assign_add(1))
        root = tf.linalg.sqrtm(x @ x)
        return tf.tanh(root) * tf.reduce_sum(tf.strings.to_number(tf.strings.split(words)))

    explanation = txo.explain(fn, tf.eye(4), tf.constant("1 2 <b>"))
    assert not calls and v.numpy() == 0
    (root,) = [region for region in explanation.host_regions if region.ops == ("MatrixSquareRoot",)]
    assert (root.bytes_in, root.bytes_out, root.splits) == (64, 64, False)
    assert root.source_lines[0].startswith(__file__)
    assert {"MatMul", "Tanh"} <= set(explanation.compiled_ops)
    assert " dot(" in explanation.hlo and " tanh(" in explanation.hlo
    assert "XLA has no kernel" in str(explanation) and "<table>" in explanation._repr_html_()


def test_names_stay_text_in_a_notebook():
    assert "&lt;lambda&gt;" in txo.explain(lambda x: x + 1, tf.TensorSpec([2]))._repr_html_()


@needs_real_device
class TestKeras:
    @staticmethod
    def model():
        keras.utils.set_random_seed(0)
        layers = keras.layers
        text, city, item = (
            keras.Input((1,), dtype=dtype) for dtype in ("string", "string", "int64")
        )
        words = layers.TextVectorization(
            vocabulary=["good", "bad", "film"], output_sequence_length=4
        )(text)
        ids = [
            words,
            layers.StringLookup(vocabulary=["Oslo", "Lima"])(city),
            layers.Hashing(8)(city),
            layers.IntegerLookup(vocabulary=[10, 20])(item),
        ]
        features = layers.Concatenate()(
            [layers.GlobalAveragePooling1D()(layers.Embedding(8, 3)(i)) for i in ids]
        )
        return keras.Model([text, city, item], layers.Dense(1)(features))

    def test_lookup_hashing_and_text_layers(self):
        columns = (
            [["good film"], ["bad, BAD film"], ["?"]] * 3,
            [["Oslo"], ["Rome"], ["Lima"]] * 3,
            [[10], [30], [20]] * 3,
        )
        data = tf.data.Dataset.from_tensor_slices(
            (tuple(map(tf.constant, columns)), np.float32([1, 0, 0.5] * 3))
        ).batch(4)
        results = []
        for jit_compile in (False, True):
            model = txo.allow_jit(self.model())
            model.compile("adam", "mse", jit_compile=jit_compile)
            assert model.jit_compile is jit_compile
            losses = model.fit(data, epochs=2, verbose=0, shuffle=False).history["loss"]
            results.append(
                [
                    np.float32(losses),
                    np.float32(model.evaluate(data, verbose=0)),
                    model.predict(data, verbose=0),
                ]
            )
        assert_same(*results)

    def test_our_ops_inside_a_layer(self, tmp_path, rng):
        @keras.saving.register_keras_serializable("tests")
        class Pool(keras.layers.Layer):
            def call(self, x):
                return tf.transpose(txo.segment_mean(tf.transpose(x), [0, 0, 1, 1], 2))

        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4), Pool()])
        model.compile("sgd", "mse", jit_compile=True)
        x = random_array(rng, (10, 3))
        losses = model.fit(x, x[:, :2], batch_size=4, epochs=5, verbose=0).history["loss"]
        assert losses[-1] < losses[0]
        model.save(tmp_path / "model.keras")
        assert_same(
            keras.models.load_model(tmp_path / "model.keras").predict(x, verbose=0), model(x)
        )
