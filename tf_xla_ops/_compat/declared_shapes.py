"""Keeps what `set_shape` says of a callback's or a table's results in a compiled function.

A FunctionDef has no shapes, and without them such an op would split its function.
"""

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import transform

from tf_xla_ops._compat import compiled_traces, private
from tf_xla_ops._planner import traits


def install() -> None:
    transform.FUNC_GRAPH_TRANSFORMS.append(_note_shapes)


def _note_shapes(graph: tf.Graph) -> None:
    for op in graph.get_operations() if compiled_traces.is_compiled(graph) else ():
        if traits.of(op.type).declared and op.outputs:
            shapes = [output.shape.as_proto() for output in op.outputs]
            private.set_attr(op, "_output_shapes", private.AttrValue(list={"shape": shapes}))
