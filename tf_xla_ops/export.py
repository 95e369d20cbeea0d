"""Rewrites a saved model so that it needs neither the package nor its library."""

import inspect
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from tf_xla_ops import _saving
from tf_xla_ops._compat import model_files, private
from tf_xla_ops._compat.model_files import GraphDef, SavedModel
from tf_xla_ops._compat.private import FunctionDefLibrary, NodeDef
from tf_xla_ops._planner import traits
from tf_xla_ops._planner.graph import attr_value
from tf_xla_ops._stock_ops import EQUIVALENTS

type Folder = str | os.PathLike[str]


def export_stock(source: Folder, target: Folder, *, jit_compile: bool = False) -> None:
    """Copies a SavedModel, with stock ops in place of the package's.

    The copy gives the same results wherever TensorFlow runs, such as in TensorFlow Serving.

    Args:
      source: The folder of a SavedModel.
      target: The folder for the copy. Files of the same names are overwritten.
      jit_compile: Whether functions keep `jit_compile=True`. They then get stock XLA, which refuses
        strings and many ops, and does not check indices. By default they run uncompiled.

    Raises:
      ValueError: If the model has a channel or a feed, which no stock op can replace, or if
        `target` is `source`.
      OSError: If `source` holds no SavedModel.
    """
    source, target = os.fspath(source), os.fspath(target)
    if os.path.realpath(source) == os.path.realpath(target):
        raise ValueError(f"The stock model would overwrite its source, {source}")
    model = model_files.read(source)
    _make_stock(model, jit_compile)
    model_files.write_copy(model, source, target)


@contextmanager
def stock_folder(source: str) -> Iterator[str]:
    """`source`, or if it has one of the package's ops, a stock copy that lasts for the block."""
    model = model_files.read(source)
    if not any(_own_nodes(meta_graph.graph_def) for meta_graph in model.meta_graphs):
        yield source
        return
    _make_stock(model, jit_compile=False)
    with tempfile.TemporaryDirectory() as target:
        model_files.write_copy(model, source, target)
        yield target


def stock_graph(graph: GraphDef) -> GraphDef:
    """`graph`, or if it has one of the package's ops, a stock copy."""
    if not _own_nodes(graph):
        return graph
    copy = GraphDef()
    copy.CopyFrom(graph)
    _replace_own_ops(copy)
    return copy


def _make_stock(model: SavedModel, jit_compile: bool) -> None:
    for meta_graph in model.meta_graphs:
        _saving.drop_plans(meta_graph.graph_def.library)
        _replace_own_ops(meta_graph.graph_def)
        if not jit_compile:
            model_files.turn_compilation_off(meta_graph)


def _own_nodes(graph: GraphDef) -> list[NodeDef]:
    nodes = model_files.nodes_of(graph)
    return [node for node in nodes if node.op.startswith("Txo") or node.op in EQUIVALENTS]


def _replace_own_ops(graph: GraphDef) -> None:
    nodes = _own_nodes(graph)
    if lacking := sorted({node.op for node in nodes} - EQUIVALENTS.keys()):
        raise ValueError(
            f"Stock TensorFlow has nothing in place of {', '.join(lacking)}. Pass the values of "
            "channels, feeds and callbacks as arguments and results instead."
        )
    for node in nodes:
        private.add_default_attrs(node)
    # Within a function a value is named after its op's output, and a call's is named "output".
    for function in graph.library.function:
        renamed = {
            name: f"{node.name}:output:{i}"
            for node in function.node_def
            if node.op in EQUIVALENTS
            for i, name in enumerate(traits.output_names(node))
        }
        for node in function.node_def:
            node.input[:] = [renamed.get(name, name) for name in node.input]
        function.ret.update({key: renamed.get(name, name) for key, name in function.ret.items()})
    for node in nodes:
        _call_equivalent(node, graph.library)


def _call_equivalent(node: NodeDef, library: FunctionDefLibrary) -> None:
    """Turns the node into a call of a new function in `library`."""
    equivalent, op = EQUIVALENTS[node.op], private.find_op(node.op)
    wanted = inspect.signature(equivalent).parameters
    attrs = {a.name: private.python_value(node.attr[a.name], a.type) for a in op.attr}
    arguments = {k: v.decode() if isinstance(v, bytes) else v for k, v in attrs.items()}
    arguments |= {arg.name: [] for arg in op.input_arg}
    inputs = [
        (arg, dtype, name)
        for (arg, dtype), name in zip(traits.typed_inputs(node), node.input, strict=False)
        if arg.name in wanted
    ]

    def call(*tensors: tf.Tensor) -> list[tf.Tensor]:
        for (arg, _, _), tensor in zip(inputs, tensors, strict=True):
            is_list = arg.number_attr or arg.type_list_attr
            arguments[arg.name] = [*arguments[arg.name], tensor] if is_list else tensor
        results = equivalent(**{name: arguments[name] for name in wanted})
        return [] if results is None else list(tf.nest.flatten(results))

    specs = [tf.TensorSpec(None, dtype) for _, dtype, _ in inputs]
    function = library.function.add()
    function.CopyFrom(tf.function(call, autograph=False).get_concrete_function(*specs).function_def)
    function.signature.name = f"stock_{node.op}_{len(library.function)}"

    results = traits.output_dtypes(node)
    node.input[:] = [*(name for *_, name in inputs), *(n for n in node.input if n[0] == "^")]
    node.op = "PartitionedCall"
    for attr in op.attr:
        del node.attr[attr.name]
    node.attr["f"].func.name = function.signature.name
    node.attr["Tin"].CopyFrom(attr_value([spec.dtype for spec in specs]))
    node.attr["Tout"].CopyFrom(attr_value(results))
    private.add_default_attrs(node)
