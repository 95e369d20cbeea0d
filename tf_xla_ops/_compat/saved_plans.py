"""Lets a function that is being saved take its plan along, for programs that load no Python."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import atomic_function
from tensorflow.python.saved_model import save_context


def install(attach_plan: Callable[[tf.Graph], None]) -> None:
    """`attach_plan` sees the graph of each compiled function that is made while saving."""
    make = atomic_function.from_func_graph

    def from_func_graph(name: Any, graph: tf.Graph, attrs: Any, *args: Any, **kwargs: Any) -> Any:
        must_compile = (attrs or {}).get("_XlaMustCompile", False)
        if getattr(must_compile, "b", must_compile) and save_context.in_save_context():
            attach_plan(graph)
        return make(name, graph, attrs, *args, **kwargs)

    atomic_function.from_func_graph = from_func_graph
