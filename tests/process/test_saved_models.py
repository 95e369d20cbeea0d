import pytest
import tensorflow as tf
from saved_module import Everything
from support import ROOT, assert_same, run_python, with_gradients

import tf_xla_ops as txo

FIXTURES = ROOT / "tests" / "fixtures"

CHECK = """
    import sys
    import tensorflow as tf
    if sys.argv[1] == "import":
        import tf_xla_ops
    else:
        tf.load_op_library(sys.argv[1])
    for folder in sys.argv[2:]:
        model = tf.saved_model.load(folder)
        assert {k: v.numpy().tolist() for k, v in model.arrays([0, 2, 2]).items()} == {
            "pooled": [[5, 7], [4, 5]], "gradient": [3, 9, 9], "sorted": [[1, 2], [0, 0], [4, 5]],
            "item": [4, 5], "hits": [[1], [2], [-1]], "words": [0, 20, 20],
        }, folder
        model.channel.send(2.0)
        model.stream()
        assert model.out.drain().numpy().tolist() == [2, 26, 32], folder
    assert ("tf_xla_ops" in sys.modules) == (sys.argv[1] == "import")
"""


@pytest.mark.parametrize("how", ["import", "library alone"])
def test_every_op_survives(how, tmp_path):
    tf.saved_model.save(Everything(), tmp_path)
    released = sorted(FIXTURES.glob("model-*"))
    assert len(released) >= 3
    run_python(CHECK, how if how == "import" else txo.library_path(), tmp_path, *released)


def test_released_watch_logs_open():
    assert txo.first_nonfinite(FIXTURES / "watch-0.1.jsonl").name == "x"


def test_the_library_alone_gives_the_lowerings():
    code = """
        import sys
        import tensorflow as tf
        tf.constant(1) + 1
        tf.load_op_library(sys.argv[1])
        fn = tf.function(lambda x, ids: tf.math.segment_sum(x, ids) * 2, jit_compile=True)
        assert fn(tf.ones([3]), tf.constant([0, 0, 4])).numpy().tolist() == [4, 0, 0, 0, 2]
        try:
            fn(tf.ones([3]), tf.constant([0, 0, 5000]))
        except tf.errors.InvalidArgumentError as error:
            print(error.message)
    """
    assert "txo.segment_sum(num_segments=)" in run_python(code, txo.library_path()).stdout


def test_a_stock_model_stays_a_stock_model(tmp_path):
    def fn(x, ids):
        tf.debugging.assert_non_negative(ids)
        pooled = tf.math.unsorted_segment_sum(tf.gather(x, ids) * x[:, :1], ids, 2)
        return tf.argmax(pooled), tf.where(pooled > 1)

    module = tf.Module()
    module.fn = tf.function(
        fn, [tf.TensorSpec([2, 2]), tf.TensorSpec([2], tf.int32)], jit_compile=True
    )
    module.fn([[1, 2], [3, 4]], [1, 0])
    tf.saved_model.save(module, tmp_path)
    code = "import sys, tensorflow as tf; print(tf.saved_model.load(sys.argv[1]).fn([[1, 2], [3, 4]], [1, 0])[0])"
    assert "[0 0]" in run_python(code, tmp_path).stdout


def test_gradients_through_host_regions_after_loading(tmp_path):
    def fn(x):
        return tf.math.segment_mean(tf.linalg.sqrtm(tf.exp(x)), tf.cast(x[0] > 1, tf.int32))

    module, x = tf.Module(), tf.constant([[1.0, 1.2], [0.1, 2.0]])
    module.fn = tf.function(fn, [tf.TensorSpec([2, 2])], jit_compile=True)
    tf.saved_model.save(module, tmp_path)
    assert_same(with_gradients(tf.saved_model.load(tmp_path).fn)(x), with_gradients(fn)(x))


def test_an_infeed_of_an_iterable_says_why_it_cannot_be_saved(tmp_path):
    module = tf.Module()
    module.feed = txo.Infeed([1, 2])
    with pytest.raises(ValueError, match="Python iterable"):
        tf.saved_model.save(module, tmp_path)
