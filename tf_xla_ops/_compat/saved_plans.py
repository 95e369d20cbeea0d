"""Lets the functions of a model that is being saved take their plans along."""

from collections.abc import Callable
from typing import Any

from tensorflow.python.saved_model import save

from tf_xla_ops._compat.private import FunctionDefLibrary


def install(attach_plans: Callable[[FunctionDefLibrary], None]) -> None:
    """`attach_plans` may change the functions that go into the file, whenever they were traced."""
    build = save._build_meta_graph

    def _build_meta_graph(*args: Any, **kwargs: Any) -> Any:
        meta_graph, *others = build(*args, **kwargs)
        attach_plans(meta_graph.graph_def.library)
        return meta_graph, *others

    save._build_meta_graph = _build_meta_graph
