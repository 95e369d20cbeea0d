"""Reports each trace of a function with `jit_compile=True`, and the functions for its gradient.

A launch knows only the name of its function, and not the `tf.function` that it came from.
"""

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import concrete_function, tracing_compilation

from tf_xla_ops._compat import private


def install(
    on_trace: Callable[[str, tf.Graph, list[tf.Graph]], None],
    on_gradient: Callable[[tf.Graph, str, str], None],
) -> None:
    """`on_trace` gets a function's name, its graph, and those of the earlier traces. `on_gradient`
    gets such a graph, and the names of its forward and its backward function."""
    trace = tracing_compilation._create_concrete_function
    differentiate = concrete_function._create_forward_backward_with_graph

    def tracing(function_type: Any, type_context: Any, graph: tf.Graph, options: Any) -> Any:
        concrete = trace(function_type, type_context, graph, options)
        if _is_compiled(concrete):
            earlier = options.function_cache.values() if options.function_cache else []
            on_trace(_name(concrete), graph, [other.graph for other in earlier])
        return concrete

    def differentiating(attrs: Any, graph: tf.Graph, backward_graph: tf.Graph) -> Any:
        forward, backward = differentiate(attrs, graph, backward_graph)
        on_gradient(graph, _name(forward), _name(backward))
        return forward, backward

    tracing_compilation._create_concrete_function = tracing
    concrete_function._create_forward_backward_with_graph = differentiating


def launched_by(function: Any) -> Iterator[str]:
    """The names of the compiled functions that a `tf.function` or a concrete one is, or calls."""
    is_concrete = isinstance(function, tf.types.experimental.ConcreteFunction)
    for concrete in [function] if is_concrete else function._function_cache.values():
        if _is_compiled(concrete):
            yield _name(concrete)
            continue
        for called in private.library_of(_name(concrete)).function:
            if private.must_compile(called):
                yield called.signature.name


def _is_compiled(concrete: Any) -> bool:
    return bool(concrete._attrs.get("_XlaMustCompile", private.AttrValue()).b)


def _name(function: Any) -> str:
    return str(tf.compat.as_str(function.name))
