"""Repairs what TensorFlow traces for a gradient, where it has counted on XLA to run it.

A branch hands its intermediate values to its gradient, and the other one gives a FakeParam in the
place of each. XLA never looks at those, but TensorFlow's kernels do.
"""

import tensorflow as tf

from tf_xla_ops._planner.graph import Function, Node
from tf_xla_ops._planner.passes.rewriting import Replacement, replace_nodes


def repair_stand_ins(entry: Function) -> bool:
    return replace_nodes(entry, _repaired)


def _repaired(node: Node) -> Replacement | None:
    # A tape makes zeros like each result of a function, which needs a real list.
    if node.op == "FakeParam" and node.dtypes == [tf.variant]:
        return _list_of_any_shape(node, tf.float32)
    # A loop's list of such values gets the FakeParam's shape, which has 0 for each open size.
    if node.op == "EmptyTensorList":
        shape = node.inputs[0].node.constant_value()
        if shape is not None and 0 in shape.flat:
            return _list_of_any_shape(node, tf.as_dtype(node.attr("element_dtype").type))
    return None


def _list_of_any_shape(node: Node, dtype: tf.DType) -> Replacement:
    unknown = Node.constant(f"{node.name}/unknown", -1, tf.int32)
    most = node.inputs[1] if node.inputs else unknown.output
    empty = Node.make(
        "EmptyTensorList",
        node.name,
        [unknown.output, most],
        element_dtype=dtype,
        shape_type=tf.int32,
    )
    return [unknown, empty.standing_for(node)], empty.outputs
