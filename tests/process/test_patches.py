"""What the import changes in TensorFlow; see tf_xla_ops/_compat.

For each patch, one test shows that it works, and one that TensorFlow still has what it counts on.
"""

import inspect
import re

import numpy as np
import pytest
import tensorflow as tf
from keras.src.backend.tensorflow.trainer import Trainer as TensorFlowTrainer
from keras.src.saving import saving_lib
from keras.src.trainers import trainer
from support import compiled, run_python
from tensorflow.lite.python import lite
from tensorflow.python.autograph.impl import conversion
from tensorflow.python.distribute.mirrored_strategy import MirroredExtended
from tensorflow.python.eager import context, core, execute
from tensorflow.python.eager.polymorphic_function import (
    concrete_function,
    polymorphic_function,
)
from tensorflow.python.framework import ops, registry
from tensorflow.python.ops import cond_v2
from tensorflow.python.saved_model import function_deserialization, save

import tf_xla_ops as txo
from tf_xla_ops import _monitor
from tf_xla_ops._compat import compiled_traces, private, trace_reports, variable_creation
from tf_xla_ops._planner.graph import SAVED_ANSWER_ATTR


def traced_op(fn, kind):
    graph = compiled(fn).get_concrete_function(tf.ones([2])).graph
    return next(op for op in graph.get_operations() if op.type == kind)


def test_autograph_rules():
    assert conversion.is_allowlisted(txo.segment_sum)
    assert not conversion.is_allowlisted(traced_op)


def test_branch_stand_ins():
    graph = tf.Graph()
    with graph.as_default():
        (stand_in,) = cond_v2._create_fakeparams(
            graph, [tf.compat.v1.placeholder(tf.int32, [None])]
        )
    assert stand_in.shape.as_list() == [None] and stand_in.op.inputs[0].shape == [0]


def test_compiler_ir():
    stock = list(inspect.signature(private._stock_compiler_ir).parameters)
    assert stock == list(inspect.signature(context.Context.get_compiler_ir).parameters)
    ir = compiled(lambda x: (tf.print(x), x)[1]).experimental_get_compiler_ir(tf.ones([2]))()
    assert "txo_host_call" in ir


def test_compiled_traces():
    seen = []

    def fn(x):
        look = lambda: seen.append(compiled_traces.is_compiled(tf.compat.v1.get_default_graph()))  # noqa: E731
        tf.cond(x > 0, look, look)

    for jit_compile in (True, False):
        tf.function(fn, jit_compile=jit_compile).get_concrete_function(tf.constant(1))
    assert seen == [True, True, False, False]


def test_declared_shapes():
    op = traced_op(lambda x: tf.numpy_function(np.sin, [x], tf.float32).set_shape([2]), "PyFunc")
    assert [tf.TensorShape(shape) for shape in op.get_attr("_output_shapes")] == [[2]]


def test_effect_order_reaches_into_the_bodies_of_branches():
    count = tf.Variable(0)

    def fn(x):
        tf.cond(x[0] > 0, lambda: tf.print(x), tf.no_op)
        count.assign_add(1)

    assert "If" in [op.type for op in traced_op(fn, "AssignAddVariableOp").control_inputs]


def test_exceptions():
    assert list(inspect.signature(core._NotOkStatusException.__init__).parameters) == [
        "self",
        "message",
        "code",
        "payloads",
    ]
    assert "quick_execute(" in inspect.getsource(execute.execute_with_callbacks)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Incompatible shapes.*\[Op:AddV2\]"):
        tf.add([1, 2], [1, 2, 3])
    with pytest.raises(ZeroDivisionError):
        txo.host_compute(lambda: 1 / 0)


def test_fallback_gradients():
    assert registry.Registry.__slots__ == ["_name", "_registry"]
    assert "InplaceAdd" not in ops._gradient_registry.list()
    with pytest.raises(LookupError):
        ops._gradient_registry.lookup("NoSuchOp")


def test_keras_jit():
    """test_export.py has the rest, for this patch and the next."""
    assert "serialize_keras_object(model)" in inspect.getsource(saving_lib._serialize_model_as_json)
    assert "deserialize_keras_object(" in inspect.getsource(saving_lib._model_from_config)
    assert "not model_supports_jit(self)" in inspect.getsource(trainer)


def test_keras_replicas():
    """tests/effects/test_strategies.py shows that this patch and local_reductions work."""
    assert "_uses_multi_replica_tf_distribute(" in inspect.getsource(trainer)
    assert "reduce_per_replica(" in inspect.getsource(TensorFlowTrainer._make_function)


def test_local_reductions():
    assert "self._get_cross_device_ops(" in inspect.getsource(MirroredExtended._batch_reduce_to)


def test_saved_arguments():
    """tests/effects/test_channels.py shows that it works."""
    source = inspect.getsource(function_deserialization.recreate_function)
    assert "_concrete_function_callable_with(" in source and "_call_concrete_function(" in source


def test_lite_conversion():
    source = inspect.getsource(lite)
    assert "_convert_saved_model(**converter_kwargs)" in source
    assert len(re.findall(r"_convert_graphdef\(\s+input_data=", source)) == 2


def test_quick_calls():
    """test_quick_calls.py has the rest. A shortcut passes these attributes and no others."""
    options = context.context().function_call_options
    assert options.as_attrs() == {
        "executor_type": options._executor_type or "",
        "config_proto": options._config_proto_serialized,
    }


def test_saved_plans(tmp_path):
    assert "_build_meta_graph(obj, signatures" in inspect.getsource(save.save_and_return_nodes)
    module = tf.Module()
    module.fn = tf.function(tf.linalg.sqrtm, [tf.TensorSpec([2, 2])], jit_compile=True)
    tf.saved_model.save(module, tmp_path)
    assert SAVED_ANSWER_ATTR.encode() in (tmp_path / "saved_model.pb").read_bytes()


def test_trace_reports():
    differentiate = "def _create_forward_backward_with_graph(\n    attrs, forward_graph, backwards"
    assert differentiate in inspect.getsource(concrete_function)
    fn = compiled(lambda x: x + 1, autograph=False)
    name = fn.get_concrete_function(tf.ones([2])).name.decode()
    assert list(trace_reports.launched_by(fn)) == [name] and name in _monitor._traces


def test_variable_creation():
    source = inspect.getsource(polymorphic_function)
    assert variable_creation._REFUSAL in source and "self._concrete_variable_creation_fn(" in source


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_user_may_register_a_gradient_for_inplace_add(when):
    code = """
        import sys
        import tensorflow as tf
        if sys.argv[1] == "after":
            import tf_xla_ops
        tf.RegisterGradient("InplaceAdd")(lambda op, upstream: [7 * upstream, None, None])
        import tf_xla_ops
        def gradient(op):
            x = tf.ones([1])
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = op(x=x * 1, i=[0], v=[1.0])
            return tape.gradient(y, x)
        assert [gradient(tf.raw_ops.InplaceAdd), gradient(tf.raw_ops.InplaceSub)] == [7, 1]
    """
    run_python(code, when)


SNAPSHOT = """
    import sys
    import tensorflow as tf
    from tensorflow.python.eager.polymorphic_function import transform
    from tensorflow.python.framework import ops

    def snapshot():
        found = {"transforms": len(transform.FUNC_GRAPH_TRANSFORMS), "gradients": type(ops._gradient_registry)}
        for name, module in list(sys.modules.items()):
            if name.startswith(("tensorflow.python.eager", "tensorflow.python.framework")):
                for key, value in vars(module).items():
                    if callable(value):
                        found[name, key] = value
                    if isinstance(value, type):
                        found.update({(name, key, member): f for member, f in vars(value).items() if callable(f)})
        return found

    before = snapshot()
    import tf_xla_ops as txo
    after = snapshot()
"""


def test_nothing_is_deleted_from_tensorflow():
    run_python(SNAPSHOT + "    assert before.keys() <= after.keys() and before != after")


def test_keeping_all_stock_patches_nothing_until_an_own_op_is_used():
    code = """
    assert not [key for key in before if after[key] is not before[key] and after[key] != before[key]]
    tf.function(tf.exp, jit_compile=True)(1.0)
    assert len(transform.FUNC_GRAPH_TRANSFORMS) == before["transforms"]
    try:
        tf.function(lambda: txo.host_compute(lambda: 1 / 0), jit_compile=True)()
    except ZeroDivisionError:
        print("its own type")
    """
    assert "its own type" in run_python(SNAPSHOT + code, TF_XLA_OPS_KEEP_STOCK="all").stdout
