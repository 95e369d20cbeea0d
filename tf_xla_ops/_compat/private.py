"""What the package uses of TensorFlow's private Python API. Nothing here changes TensorFlow."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue as AttrValue
from tensorflow.core.framework.attr_value_pb2 import NameAttrList as NameAttrList
from tensorflow.core.framework.function_pb2 import FunctionDef as FunctionDef
from tensorflow.core.framework.function_pb2 import FunctionDefLibrary as FunctionDefLibrary
from tensorflow.core.framework.node_def_pb2 import NodeDef as NodeDef
from tensorflow.core.framework.op_def_pb2 import OpDef as OpDef
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.autograph.core import ag_ctx
from tensorflow.python.autograph.impl import api as autograph_api
from tensorflow.python.autograph.operators import control_flow
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import (
    _pywrap_python_op_gen,
    composite_tensor,
    kernels,
    op_def_registry,
)
from tensorflow.python.framework.ops import EagerTensor
from tensorflow.python.ops import handle_data_util, script_ops
from tensorflow.python.util import nest

eager_mode = context.eager_mode
find_op = op_def_registry.get
flatten_up_to = nest.flatten_up_to
flatten_with_paths = nest.flatten_with_tuple_paths
while_stmt = control_flow.while_stmt
python_for_stmt = control_flow._py_for_stmt


def outline(structure: Any, is_leaf: Callable[[Any], bool]) -> Any:
    """A nest shaped like `structure`, which ends early wherever `is_leaf`."""
    if not nest.is_nested(structure) or is_leaf(structure):
        return None
    return nest._sequence_like(
        structure, [outline(part, is_leaf) for part in nest._yield_value(structure)]
    )


def sizes_of(spec: tf.TensorSpec) -> tuple[int | None, ...] | None:
    """None for an unknown rank."""
    sizes: tuple[int | None, ...] | None = spec._shape._dims
    return sizes


def has_components(value: Any) -> bool:
    """Whether it is a ragged tensor or the like, which does not stand for one dense tensor."""
    is_dense = isinstance(value, tf.Variable | tf.IndexedSlices)
    return isinstance(value, composite_tensor.CompositeTensor) and not is_dense


def components_of(spec: tf.TypeSpec, value: Any) -> list[Any]:
    components: list[Any] = nest.flatten(spec._to_components(value), expand_composites=True)
    return components


# Ops and kernels


def kernels_of(op: str, device_type: str) -> list[Any]:
    found = kernels.get_registered_kernels_for_op(op).kernel
    return [
        k
        for k in found
        if k.device_type in (device_type, "DEFAULT" if device_type == "CPU" else "")
    ]


def generate_wrapper(op: OpDef) -> Callable[..., Any]:
    """The Python function that TensorFlow would have made for an op that it hides."""
    # The generator passes over names that start with an underscore.
    ops = OpList(op=[op])
    ops.op[0].name = "TxoHidden"
    source = _pywrap_python_op_gen.GetPythonWrappers(ops.SerializeToString()).decode()
    module = ModuleType(op.name)
    exec(source.replace('"TxoHidden"', f'"{op.name}"'), module.__dict__)
    return functools.partial(module.TxoHidden, name=op.name.lstrip("_"))


def add_default_attrs(node: NodeDef) -> None:
    for attr in find_op(node.op).attr:
        if attr.name not in node.attr and attr.HasField("default_value"):
            node.attr[attr.name].CopyFrom(attr.default_value)


def run_node(node: NodeDef, inputs: Sequence[tf.Tensor], outputs: int) -> list[tf.Tensor]:
    """Runs one node of a graph eagerly."""
    if node.op == "Const":
        value = node.attr["value"].tensor
        return [tf.constant(tf.make_ndarray(value), value.dtype)]
    attrs = [
        item
        for attr in find_op(node.op).attr
        for item in (attr.name, python_value(node.attr[attr.name], attr.type))
    ]
    return list(
        execute.execute(node.op.encode(), outputs, inputs, tuple(attrs), context.context()) or []
    )


def python_value(value: Any, kind: str) -> Any:
    """An attribute as an eager op takes it."""
    field = {"string": "s", "int": "i", "float": "f", "bool": "b"}
    item_kind = kind.removeprefix("list(").removesuffix(")")
    found = getattr(value if kind == item_kind else value.list, field.get(item_kind, item_kind))

    def convert(item: Any) -> Any:
        if item_kind == "shape":
            return execute.make_shape(tf.TensorShape(item), "shape")
        return item.name if item_kind == "func" else item

    return convert(found) if kind == item_kind else [convert(item) for item in found]


def py_func_named(token: str) -> Callable[..., Any] | None:
    """The callable behind a `tf.numpy_function` node."""
    function: Callable[..., Any] | None = script_ops._py_funcs.get(token)
    return function


def is_gradient(token: str) -> bool:
    """Whether TensorFlow made a `tf.py_function` node, as the gradient of another."""
    return bool(getattr(py_func_named(token), "_is_grad_func", False))


# Graphs under construction


@contextmanager
def flagging_new_ops(attribute: str) -> Iterator[None]:
    with tf.compat.v1.get_default_graph()._attr_scope({attribute: AttrValue(b=True)}):
        yield


def outermost_function() -> tf.Graph:
    """The graph of the `tf.function` that is being traced, not that of a loop or branch in it."""
    graph = tf.compat.v1.get_default_graph()
    while getattr(graph, "is_control_flow_graph", False):
        graph = graph.outer_graph
    return graph


def forbid_saving(reason: str) -> None:
    graph = tf.compat.v1.get_default_graph()
    while graph.building_function:
        graph.mark_as_unsaveable(reason)
        graph = graph.outer_graph


def with_autograph_if_on(function: Callable[..., Any]) -> Any:
    return autograph_api.tf_convert(function, ag_ctx.control_status_ctx(), convert_by_default=False)


def with_autograph_off(function: Callable[..., Any]) -> Any:
    """A function defined in converted code would go on converting whatever it calls."""
    converted = autograph_api.is_autograph_artifact(function)
    return autograph_api.do_not_convert(function) if converted else function


def notes_on(graph: tf.Graph) -> dict[Any, Any]:
    """A place for our own data that lives as long as the graph."""
    if not hasattr(graph, "_txo_notes"):
        graph._txo_notes = {}
    notes: dict[Any, Any] = graph._txo_notes
    return notes


def op_types_in(graph: tf.Graph) -> set[str]:
    """Those of its own ops, and of the functions that it calls."""
    called = (function.cached_definition.node_def for function in graph._functions.values())
    return {op.type for op in graph.get_operations()} | {n.op for nodes in called for n in nodes}


# Finished functions


def set_attr(op: tf.Operation, name: str, value: AttrValue) -> None:
    op._set_attr(name, value)


def flat_inputs(concrete: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """A tensor, or failing that a spec, for each input of a concrete function's graph."""
    try:
        bound = concrete.function_type.bind_with_defaults(args, kwargs, {})
        given = [
            tf.convert_to_tensor(value) for value in concrete.function_type.unpack_inputs(bound)
        ]
    except TypeError, ValueError, AssertionError:
        given = concrete.function_type.flat_inputs
    return [*given, *concrete.captured_inputs]


def note_variables(library: FunctionDefLibrary, graph: tf.Graph) -> None:
    """A FunctionDef does not say what its graph knows of the variables among its arguments."""
    for arg, tensor in zip(library.function[0].signature.input_arg, graph.inputs, strict=True):
        held = (
            handle_data_util.get_resource_handle_data(tensor) if arg.type == tf.resource else None
        )
        for entry in held.shape_and_type if held else ():
            arg.handle_data.add(dtype=entry.dtype, shape=entry.shape)


def must_compile(definition: FunctionDef | NodeDef) -> bool:
    """Whether a function, or a call of one, has `jit_compile=True`."""
    return bool(definition.attr.get("_XlaMustCompile", AttrValue()).b)


def library_of(
    name: str, find: Callable[[str], FunctionDef] = context.get_function_def
) -> FunctionDefLibrary:
    """The named function, first, and all that it calls."""
    library, names = FunctionDefLibrary(), [name]
    for function_name in names:
        library.function.append(find(function_name))
        for node in library.function[-1].node_def:
            callees = [
                f.name for value in node.attr.values() for f in (value.func, *value.list.func)
            ]
            if find_op(node.op) is None:
                callees.append(node.op)
            names.extend(
                callee for callee in dict.fromkeys(callees) if callee and callee not in names
            )
    return library


@contextmanager
def defined(library: FunctionDefLibrary) -> Iterator[None]:
    """Lends functions to the eager context."""
    added = [f for f in library.function if not context.context().has_function(f.signature.name)]
    for function in added:
        context.context().add_function_def(function)
    try:
        yield
    finally:
        for function in added:
            context.context().remove_function(function.signature.name)


# name, arguments, captured arguments, stage
CompilerIr = Callable[[str, list[Any], list[Any], str], bytes]
_stock_compiler_ir = context.Context.get_compiler_ir


def stock_compiler_ir(device: str | None = None, platform: str | None = None) -> CompilerIr:
    return lambda name, args, captured, stage: bytes(
        _stock_compiler_ir(context.context(), device, platform, name, args, captured, stage)
    )


# Running


def eager_copy(array: Any) -> tf.Tensor:
    """A quick `tf.constant`. Without the copy, the tensor might share the array's memory."""
    eager = context.context()
    eager.ensure_initialized()
    return EagerTensor(array.copy(), eager.device_name)


def array_copy(tensor: tf.Tensor) -> np.ndarray:
    """A quick `tensor.numpy()` that gives an array for rank 0 too."""
    value = tensor._numpy()
    return np.array(value, object if isinstance(value, bytes) else None)


def forget_kernels() -> None:
    """Functions that have run would otherwise keep TensorFlow's own launch kernel."""
    context.context().clear_kernel_cache()
