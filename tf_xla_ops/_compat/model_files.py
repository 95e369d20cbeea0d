"""Reads and writes the files of a SavedModel. Nothing here changes TensorFlow."""

import os
from collections.abc import Iterator

import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef as GraphDef
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel as SavedModel
from tensorflow.python.framework.meta_graph import stripped_op_list_for_graph
from tensorflow.python.saved_model import fingerprinting_utils, loader_impl

from tf_xla_ops._compat.private import NodeDef

read = loader_impl.parse_saved_model


def write_copy(model: SavedModel, source: str, target: str) -> None:
    """Writes `model` into `target`, beside the variables and assets of `source`."""
    for folder, _, files in list(tf.io.gfile.walk(source)):
        copy = os.path.join(target, os.path.relpath(folder, source))
        tf.io.gfile.makedirs(copy)
        for name in files:
            tf.io.gfile.copy(os.path.join(folder, name), os.path.join(copy, name), overwrite=True)
    for meta_graph in model.meta_graphs:
        used = stripped_op_list_for_graph(meta_graph.graph_def)
        meta_graph.meta_info_def.stripped_op_list.CopyFrom(used)
    with tf.io.gfile.GFile(os.path.join(target, "saved_model.pb"), "wb") as file:
        file.write(model.SerializeToString(deterministic=True))
    fingerprinting_utils.write_fingerprint(target)


def nodes_of(graph: GraphDef) -> Iterator[NodeDef]:
    """Those of its functions too."""
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def turn_compilation_off(meta_graph: MetaGraphDef) -> None:
    graph = meta_graph.graph_def
    for definition in (*graph.library.function, *nodes_of(graph)):
        # `jit_compile=True` sets both, and the second would hide the function from Grappler.
        if definition.attr.pop("_XlaMustCompile", None) is not None:
            definition.attr.pop("_noinline", None)
    for saved in meta_graph.object_graph_def.nodes:
        for function in (saved.function, saved.bare_concrete_function):
            if function.HasField("function_spec"):
                function.function_spec.ClearField("jit_compile")
