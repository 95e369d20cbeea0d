"""Tells the other patches which graphs are traced for a function with `jit_compile=True`.

TensorFlow marks those that a call traces, but not those of `get_concrete_function` or of saving.
"""

from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import tracing_compilation
from tensorflow.python.ops import control_flow_util

from tf_xla_ops._compat import private


def install() -> None:
    trace = tracing_compilation._create_concrete_function

    def marking(function_type: Any, type_context: Any, graph: tf.Graph, options: Any) -> Any:
        if (options.attributes or {}).get("_XlaMustCompile"):
            private.notes_on(graph)["compiled"] = True
        return trace(function_type, type_context, graph, options)

    tracing_compilation._create_concrete_function = marking


def is_compiled(graph: tf.Graph) -> bool:
    """Whether the graph, or one that it is traced within, is that of a compiled function."""
    outer = graph
    while outer.building_function:
        if private.notes_on(outer).get("compiled"):
            return True
        outer = outer.outer_graph
    return bool(control_flow_util.GraphOrParentsInXlaContext(graph))
