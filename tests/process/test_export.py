"""Models that leave the process: for the op library alone, for stock TensorFlow, and for TFLite."""

import json
import pickle
import warnings
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, outcome, random_array, run_python, with_gradients

import tf_xla_ops as txo
from tf_xla_ops import export
from tf_xla_ops._compat import private
from tf_xla_ops._planner import traits
from tf_xla_ops._stock_ops import EQUIVALENTS

ROWS = tf.TensorSpec([None, 10], name="x")


def words(x):
    lengths = tf.strings.length(tf.as_string(x))
    return tf.tanh(x * tf.cast(lengths, x.dtype))


def growing(x):
    step = lambda i, y: (i + 1, tf.concat([y, tf.sin(y[-1:])], 0))  # noqa: E731
    shapes = (tf.TensorShape([]), tf.TensorShape([None, 10]))
    return tf.tanh(tf.while_loop(lambda i, _: i < 2, step, (0, x), shapes)[1])


def two_loops(x):
    for _ in tf.range(50):
        x = tf.cos(x)
    return growing(x)


def masked(x):
    return tf.reshape(tf.boolean_mask(x, tf.ones_like(x) > 0), [tf.shape(x)[0], 10]) * 2


def sparse_mask(x):
    return tf.tanh(tf.boolean_mask(x, x[:, 0] > 2) @ tf.ones([10, 300]))


def counts(x):
    ids = tf.cast(tf.abs(x[:, 0]), tf.int32)
    return tf.sqrt(tf.math.bincount(ids, None, 6, 6, tf.float32)) * tf.reduce_sum(x)


def channels_first(x):
    images = tf.reshape(tf.boolean_mask(x, x[:, 0] > 0), [-1, 2, 5, 1])
    return tf.nn.conv2d(images, tf.ones([1, 1, 2, 3]), 1, "SAME", data_format="NCHW")


def compiled_for_rows(fn):
    return tf.function(fn, [ROWS], jit_compile=True)


# Calls each signature, and reports its results and how each of its compiled parts has run.
SERVE = """
    import pickle, sys
    import tensorflow as tf
    from tensorflow.core.framework.attr_value_pb2 import NameAttrList

    library, folder = tf.load_op_library(sys.argv[1]), sys.argv[2]
    models = {name: tf.saved_model.load(f"{folder}/{name}") for name in ("planned", "stock")}
    report = {}
    for (model, name), batches in pickle.load(open(f"{folder}/batches", "rb")).items():
        serve = models[model].signatures[name]
        results = [serve(x=tf.constant(batch))["output_0"].numpy() for batch in batches]
        names = [f.signature.name for f in serve.graph.as_graph_def().library.function]
        records = map(NameAttrList.FromString, library.txo_records(names).numpy())
        parts = [part for record in records for part in record.attr["parts"].list.func if part.name]
        report[model, name] = results, [(p.attr["calls"].i, p.attr["uncompiled"].i) for p in parts]
    # TensorFlow's C++ loader runs a model in a session.
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        loaded = tf.compat.v1.saved_model.load(session, ["serve"], f"{folder}/planned")
        serve = loaded.signature_def["nested"]
        report["session"] = session.run(serve.outputs["output_0"].name, {serve.inputs["x"].name: [[1.0] * 10]})
    pickle.dump(report, open(f"{folder}/report", "wb"))
    assert "tf_xla_ops" not in sys.modules
"""


def test_the_library_alone_runs_a_model_as_the_package_does(tmp_path, rng, monkeypatch):
    monkeypatch.setenv("TF_XLA_OPS_PATIENCE", "0.001")
    sizes = {words: [3], growing: [3], two_loops: [3], masked: [128, 256], sparse_mask: [2000]}
    sizes |= {counts: [64] * 30, channels_first: [4]}
    batches = {f.__name__: [random_array(rng, [n, 10]) for n in ns] for f, ns in sizes.items()}
    functions = {fn.__name__: compiled_for_rows(fn) for fn in sizes}
    # Only this one has been refused before it is saved. It must keep its first loop compiled.
    expected = {"two_loops": [functions["two_loops"](batches["two_loops"][0])]}
    # These were traced before saving began.
    signatures = {name: fn.get_concrete_function() for name, fn in functions.items()}
    inner = compiled_for_rows(words)
    signatures["nested"] = tf.function(lambda x: inner(x + 1) * 2, [ROWS]).get_concrete_function()
    tf.saved_model.save(tf.Module(), tmp_path / "planned", signatures)
    txo.export_stock(tmp_path / "planned", tmp_path / "stock", jit_compile=True)
    wanted = {("planned", name): batches[name] for name in functions}
    wanted |= {
        ("stock", name): batches[name] for name in ("masked", "sparse_mask", "channels_first")
    }
    (tmp_path / "batches").write_bytes(pickle.dumps(wanted))

    log = run_python(SERVE, txo.library_path(), tmp_path, TF_CPP_MIN_LOG_LEVEL="1").stderr

    report = pickle.loads((tmp_path / "report").read_bytes())
    assert_same(report.pop("session"), 2 * words(tf.fill([1, 10], 2.0)))
    for name, fn in functions.items():
        expected[name] = expected.get(name) or [fn(batch) for batch in batches[name]]
        with_package = [(part.calls, part.uncompiled) for part in txo.stats(fn).parts[1:]]
        assert report["planned", name][1] == with_package, name
        assert with_package or name == "masked"
    for (model, name), (results, parts) in report.items():
        assert_same(results, expected[name])
        assert model == "planned" or not parts, name
    assert "runs uncompiled" not in log and log.count("runs as in stock XLA") == 1


def test_saving_again_replaces_the_plans(tmp_path):
    module = tf.Module()
    module.fn = compiled_for_rows(words)
    tf.saved_model.save(module, tmp_path / "first")
    tf.saved_model.save(tf.saved_model.load(tmp_path / "first"), tmp_path / "second")
    assert (tmp_path / "second/saved_model.pb").read_bytes().count(b"_txo_answer") == 1


def every_function(x, ids):
    """`x` has 6 rows of 4, and `ids` 6 of -1 to 3."""
    rows = tf.maximum(ids, 0)
    reductions = [
        txo.segment_sum,
        txo.segment_mean,
        txo.segment_prod,
        txo.segment_max,
        txo.segment_min,
    ]
    others = [txo.segment_softmax, txo.segment_logsumexp, txo.segment_argmax, txo.segment_argmin]
    results = [fn(x, ids, 5) for fn in reductions + others]
    results += [fn(x, ids, 5, indices=rows[::-1], weights=x[:, 0]) for fn in reductions]
    results += [fn(x, rows, x + 1) for fn in (txo.inplace_update, txo.inplace_add, txo.inplace_sub)]
    results += [
        txo.where(x > 0),
        txo.where(ids > 0, size=7),
        txo.get_item(txo.watch(x, "x"), rows[1]),
    ]
    return {f"result_{i:02}": result for i, result in enumerate(results)}


SPECS = [tf.TensorSpec([None, 4], name="x"), tf.TensorSpec([None], tf.int64, name="ids")]


@pytest.fixture(scope="module")
def example():
    x = tf.constant(random_array(np.random.default_rng(1), [6, 4]))
    ids = tf.constant([3, 1, -1, 1, 0, 3], tf.int64)
    return {"x": x, "ids": ids}, every_function(x, ids)


def test_a_stock_copy_runs_without_the_library(example, tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(2.0)
    (tmp_path / "words.txt").write_text("a\nb\n")
    module.words = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1), -1
    )

    @tf.function(input_signature=SPECS, jit_compile=True)
    def fn(x, ids):
        pool = lambda x: txo.segment_sum(x, ids, 4, indices=ids, weights=x[:, 0])  # noqa: E731
        looked_up = tf.cast(module.words.lookup(tf.constant("b")), x.dtype)
        in_branch = tf.cond(tf.reduce_any(x < 99), lambda: txo.get_item(x, 1), lambda: x[0])
        return every_function(x, ids), with_gradients(pool)(x), in_branch * module.scale * looked_up

    module.fn = fn
    tf.saved_model.save(module, tmp_path / "model")
    txo.export_stock(tmp_path / "model", tmp_path / "stock")
    (tmp_path / "words.txt").unlink()
    code = """
        import pickle, sys, tensorflow as tf
        inputs = pickle.load(open(f"{sys.argv[1]}/inputs", "rb"))
        model = tf.saved_model.load(f"{sys.argv[1]}/stock")
        pickle.dump(model.fn(**inputs), open(f"{sys.argv[1]}/results", "wb"))
    """
    (tmp_path / "inputs").write_bytes(pickle.dumps(example[0]))
    run_python(code, tmp_path)
    assert_same(
        pickle.loads((tmp_path / "results").read_bytes()),
        tf.function(fn.python_function)(**example[0]),
    )


def run_lite(model, **inputs):
    return tf.lite.Interpreter(model_content=model).get_signature_runner()(**inputs)


@pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter")
def test_every_function_converts_to_tflite(example):
    inputs, expected = example
    fn = tf.function(every_function, SPECS, jit_compile=True).get_concrete_function()
    model = tf.lite.TFLiteConverter.from_concrete_functions([fn], tf.Module()).convert()
    assert_same(run_lite(model, **inputs), expected)


@pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter")
def test_a_keras_model_converts_to_tflite():
    pool = keras.layers.Lambda(lambda x: txo.segment_sum(x, [1, 0, 1], 2), output_shape=(1,))
    model = keras.Sequential([keras.Input((1,), name="x"), pool])
    converted = tf.lite.TFLiteConverter.from_keras_model(model).convert()
    assert run_lite(converted, x=np.float32([[1], [2], [3]]))["output_0"].tolist() == [[2], [4]]


@pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter")
def test_a_frozen_graph_converts_to_tflite():
    fn = tf.function(lambda x: txo.segment_max(x, [1, 0, 1], 2), [tf.TensorSpec([3])])
    model = tf.lite.TFLiteConverter.from_concrete_functions([fn.get_concrete_function()]).convert()
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32([1, 2, 3]))
    interpreter.invoke()
    assert interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist() == [2, 3]


def test_every_array_op_has_a_stock_equivalent():
    savable = {op for op in traits.listed_ops() if traits.of(op).own and op[0] != "_"}
    with_effects = {op for op in savable if private.find_op(op).is_stateful}
    only_in_plans = {"TxoOutsideCall", "TxoSegmentRows"}
    lacking = savable - with_effects - only_in_plans - EQUIVALENTS.keys()
    assert [op for op in lacking if not traits.of(op).python] == []


def as_stock(fn, data):
    """Runs `fn` with stock ops in place of the package's."""
    with tf.Graph().as_default() as graph:
        result = fn(tf.compat.v1.placeholder(data.dtype, data.shape, "data"))
    stock = export.stock_graph(graph.as_graph_def())
    assert stock.library.function
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(stock, name="")
        return session.run(result.name, {"data:0": data})


def test_a_stock_softmax_by_row_splits_equals_the_op(rng):
    def softmax(data):
        return txo.segment_softmax(data, row_splits=[0, 0, 3, 3, 5, 5])

    data = random_array(rng, [5, 2])
    assert_same(as_stock(softmax, data), softmax(data))


@given(
    st.sampled_from(["sum", "mean", "prod", "max", "min"]),
    st.sampled_from(["float16", "bfloat16", "float64", "int8", "uint8", "int64", "uint64"]),
    st.lists(st.integers(-2, 3), max_size=9),
    st.booleans(),
)
def test_a_stock_reduction_equals_the_op(reduction, dtype, ids, gathers):
    rng = np.random.default_rng(len(ids))
    ids, data = np.int64(ids), random_array(rng, [len(ids), 2, 3], dtype)
    if reduction == "mean" and tf.as_dtype(dtype).is_integer:
        data *= np.iinfo(dtype).max // 9
    # The index of a row that is left out does not matter.
    options = {"indices": np.where(ids < 0, 99, rng.permutation(len(ids)))} if gathers else {}
    fn = lambda data: getattr(txo, f"segment_{reduction}")(data, ids, 4, **options)  # noqa: E731
    assert_same(as_stock(fn, data), fn(tf.constant(data)))


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: txo.segment_sum(x, [0, 2], 2),
        lambda x: txo.segment_sum(x, np.int64([0, 1 << 32]), 2),
        lambda x: txo.segment_sum(x, [0, 1], 2, indices=[0, -1]),
        lambda x: txo.where(x > 0, size=1),
        lambda x: txo.get_item(x, -1),
        lambda x: txo.inplace_update(x, [-1], [0.0]),
        lambda x: txo.inplace_add(x, [2], [0.0]),
    ],
)
def test_stock_ops_raise_for_bad_indices_too(fn):
    assert isinstance(outcome(lambda: fn(tf.ones([2]))), tf.errors.InvalidArgumentError)
    with pytest.raises(tf.errors.InvalidArgumentError):
        as_stock(fn, np.ones(2, np.float32))


def test_what_a_stock_copy_refuses(tmp_path):
    module = tf.Module()
    module.channel = txo.Channel(tf.TensorSpec([]))
    tf.saved_model.save(module, tmp_path / "model")
    with pytest.raises(ValueError, match=r"nothing in place of .*TxoChannel"):
        txo.export_stock(tmp_path / "model", tmp_path / "stock")
    with pytest.raises(ValueError, match="overwrite its source"):
        txo.export_stock(tmp_path / "model", tmp_path / "model/")
    with pytest.raises(OSError, match="does not exist"):
        txo.export_stock(tmp_path / "nothing", tmp_path / "stock")
    assert not (tmp_path / "stock").exists()


def hashing_model():
    layers = [keras.layers.Hashing(16), keras.layers.Embedding(16, 1), keras.layers.Flatten()]
    return keras.Sequential([keras.Input((1,), dtype="string"), *layers])


@pytest.mark.parametrize("compile_first", [True, False])
def test_allow_jit_lasts_through_a_keras_file(compile_first, tmp_path):
    model = txo.allow_jit(hashing_model())
    if compile_first:
        model.compile("sgd", "mse", jit_compile=True)
    for _ in range(2):
        model.save(tmp_path / "model.keras")
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*jit_compile")
            model = keras.saving.load_model(tmp_path / "model.keras")
    if not compile_first:
        model.compile("sgd", "mse", jit_compile=True)
    model.predict(tf.constant([["a"]]), verbose=0)
    assert model.jit_compile and txo.stats(model).calls == 1


def test_other_keras_files_stay_as_they_are(tmp_path):
    hashing_model().save(tmp_path / "model.keras")
    with pytest.warns(UserWarning, match="doesn't support `jit_compile=True`"):
        keras.saving.load_model(tmp_path / "model.keras").compile(jit_compile=True)


def test_keras_itself_reads_a_marked_file(tmp_path):
    txo.allow_jit(hashing_model()).save(tmp_path / "model.keras")
    config = json.loads(zipfile.ZipFile(tmp_path / "model.keras").read("config.json"))
    assert config["tf_xla_ops_allow_jit"]
    assert not keras.saving.deserialize_keras_object(config).layers[0].supports_jit
