"""Flat functions (see cc/passes/flatten.h) as Python objects, and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tensorflow as tf

from tf_xla_ops import _tf_internals
from tf_xla_ops._planner import op_facts
from tf_xla_ops._tf_internals import AttrValue, FunctionDef, FunctionDefLibrary, NodeDef

# Shared with cc/passes/functions.h.
DRIVER_ATTR = "_txo_driver"  # On a function: it runs uncompiled.
PART_ATTR = "_txo_part"  # On a function: a driver calls it, and it has been planned.
VARYING_ATTR = "_txo_varying"  # On a part: the arguments that may be padded to a bucket.
SAVED_PLAN_ATTR = "_txo_plan"  # On a saved function's node: its plan, for programs without Python.
ORIGIN_ATTR = "_txo_origin"  # The function, and the node in it, that this was copied from.
OUTSIDE_ATTR = "_txo_outside"  # On a node: the user wants it on the host.
SHOWN_ATTR = "_txo_shown"  # On an Assert's call: how many elements of each value its message shows.


class Value(NamedTuple):
    node: "Node"
    port: int

    @property
    def dtype(self) -> tf.DType:
        return self.node.dtypes[self.port]

    @property
    def shape(self) -> tf.TensorShape:
        """As far as it was known when the function was traced."""
        return self.node.shapes[self.port]


class Node:
    """An op, or with the op "_Arg", an argument."""

    def __init__(
        self,
        definition: NodeDef,
        inputs: Sequence[Value],
        dtypes: Sequence[tf.DType] | None = None,
        shapes: Sequence[tf.TensorShape] | None = None,
    ) -> None:
        self.definition = definition
        self.op: str = definition.op
        self.inputs = list(inputs)
        self.dtypes = list(op_facts.output_dtypes(definition) if dtypes is None else dtypes)
        # The bodies of a loop, branch or call, by attribute.
        self.functions: dict[str, list[Function]] = {}
        self._shapes = None if shapes is None else list(shapes)

    def __repr__(self) -> str:
        return f"<{self.op} {self.name}>"

    @classmethod
    def make(
        cls,
        op: str,
        name: str,
        inputs: Sequence[Value],
        shapes: Sequence[Any] | None = None,
        /,
        **attrs: Any,
    ) -> "Node":
        definition = NodeDef(
            op=op, name=name, attr={key: attr_value(v) for key, v in attrs.items()}
        )
        for attr in _tf_internals.find_op(op).attr:
            if attr.name not in attrs and attr.HasField("default_value"):
                definition.attr[attr.name].CopyFrom(attr.default_value)
        return cls(
            definition, inputs, shapes=None if shapes is None else list(map(tf.TensorShape, shapes))
        )

    @classmethod
    def constant(cls, name: str, value: Any, dtype: tf.DType) -> "Node":
        tensor = tf.make_tensor_proto(value, dtype)
        return cls.make(
            "Const", name, [], [tensor.tensor_shape], dtype=dtype, value=AttrValue(tensor=tensor)
        )

    @classmethod
    def argument(cls, dtype: tf.DType, shape: tf.TensorShape | None = None) -> "Node":
        return cls(NodeDef(op="_Arg"), [], [dtype], [tf.TensorShape(shape)])

    @property
    def name(self) -> str:
        return str(self.definition.name)

    @property
    def outputs(self) -> list[Value]:
        return [Value(self, port) for port in range(len(self.dtypes))]

    @property
    def output(self) -> Value:
        return Value(self, 0)

    @property
    def bodies(self) -> list["Function"]:
        return [function for functions in self.functions.values() for function in functions]

    @property
    def shapes(self) -> list[tf.TensorShape]:
        if self._shapes is None:
            traced = self.traced_op()
            known = [output.shape for output in traced.outputs] if traced else []
            if not known and self.has("_output_shapes"):
                known = [tf.TensorShape(shape) for shape in self.attr("_output_shapes").list.shape]
            self._shapes = known + [tf.TensorShape(None)] * (len(self.dtypes) - len(known))
        return self._shapes

    def has(self, attr: str) -> bool:
        return attr in self.definition.attr

    def attr(self, name: str) -> AttrValue:
        return self.definition.attr[name] if self.has(name) else AttrValue()

    def set_attr(self, name: str, value: Any) -> None:
        self.definition.attr[name].CopyFrom(attr_value(value))

    def constant_value(self) -> Any:
        return tf.make_ndarray(self.attr("value").tensor) if self.op == "Const" else None

    def traced_op(self) -> tf.Operation | None:
        """The op that Python made, which knows shapes and source lines."""
        origin = [name.decode() for name in self.attr(ORIGIN_ATTR).list.s]
        graph = _tf_internals.graph_of(origin[0]) if origin else None
        try:
            return graph and graph.get_operation_by_name(origin[1])
        except KeyError:  # Graph optimisation has added the node.
            return None

    def standing_for(self, other: "Node") -> "Node":
        """Takes over the origin of the node that this replaces or serves."""
        for attr in (ORIGIN_ATTR, OUTSIDE_ATTR):
            if other.has(attr):
                self.set_attr(attr, other.attr(attr))
        return self

    def copy(self, inputs: Sequence[Value]) -> "Node":
        """Shares the definition."""
        other = Node(self.definition, inputs, self.dtypes, self._shapes)
        other.functions = dict(self.functions)
        return other


@dataclass(eq=False)
class Function:
    """`nodes` are in program order, each after its inputs."""

    args: list[Node]
    nodes: list[Node]
    results: list[Value]
    attrs: dict[str, AttrValue] = field(default_factory=dict)

    def walk(self) -> Iterator[Node]:
        """All nodes, also those of loops, branches and calls."""
        for node in self.nodes:
            yield node
            for body in node.bodies:
                yield from body.walk()

    def replace_uses(self, replacements: dict[Value, Value]) -> None:
        def final(value: Value) -> Value:
            while value in replacements:
                value = replacements[value]
            return value

        for node in self.nodes:
            node.inputs = [final(value) for value in node.inputs]
        self.results = [final(value) for value in self.results]


def attr_value(value: Any) -> AttrValue:
    if type(value) is AttrValue:
        return value
    if isinstance(value, list):
        result = AttrValue(list={})
        for item in value:
            name = attr_value(item).WhichOneof("value")
            getattr(result.list, name).append(getattr(attr_value(item), name))
        return result
    if isinstance(value, tf.DType):
        return AttrValue(type=value.as_datatype_enum)
    if isinstance(value, tf.TensorShape):
        return AttrValue(shape=value.as_proto())
    if isinstance(value, str):
        return AttrValue(s=value.encode())
    return AttrValue(b=value) if isinstance(value, bool) else AttrValue(i=value)


def parse(library: FunctionDefLibrary) -> Function:
    """The library's first function."""
    definitions = {function.signature.name: function for function in library.function}
    return _parse_function(library.function[0], definitions)


def _parse_function(definition: FunctionDef, definitions: dict[str, FunctionDef]) -> Function:
    origin = definition.attr.get(ORIGIN_ATTR)
    traced = _tf_internals.graph_of(origin.s.decode()) if origin else None
    values: dict[str, Value] = {}
    function = Function([], [], [], dict(definition.attr))
    for i, arg in enumerate(definition.signature.input_arg):
        known = traced is not None and len(traced.inputs) == len(definition.signature.input_arg)
        function.args.append(
            Node.argument(
                tf.as_dtype(arg.type), traced.inputs[i].shape if traced and known else None
            )
        )
        values[arg.name] = function.args[-1].output
    for node_def in definition.node_def:
        node = Node(node_def, [values[name] for name in node_def.input])
        values.update(
            zip(op_facts.output_names(node_def, node_def.name), node.outputs, strict=True)
        )
        if node.op in op_facts.CONTROL_FLOW or node.op == "TxoOutsideCall":
            for attr in op_facts.function_attrs(node.op):
                callees = node.attr(attr).list.func or [node.attr(attr).func]
                node.functions[attr] = [
                    _parse_function(definitions[f.name], definitions) for f in callees
                ]
        function.nodes.append(node)
    function.results = [values[definition.ret[arg.name]] for arg in definition.signature.output_arg]
    return function


def serialize(function: Function, source: FunctionDefLibrary) -> FunctionDefLibrary:
    """`function` under the name of the first in `source`, with what else it needs from there."""
    library = FunctionDefLibrary()
    name = source.function[0].signature.name
    _serialize_function(function, name, name, library)
    library.function.extend(f for f in source.function[1:] if ORIGIN_ATTR not in f.attr)
    return library


def _serialize_function(
    function: Function, name: str, entry: str, library: FunctionDefLibrary
) -> None:
    definition = library.function.add(signature={"name": name}, attr=function.attrs)
    names: dict[Value, str] = {}
    for i, arg in enumerate(function.args):
        names[arg.output] = f"txo_arg_{i}"
        definition.signature.input_arg.add(
            name=names[arg.output], type=arg.dtypes[0].as_datatype_enum
        )
    taken = set(names.values())
    for node in function.nodes:
        node_def = definition.node_def.add()
        node_def.CopyFrom(node.definition)
        while node_def.name in taken:
            node_def.name += "_"
        taken.add(node_def.name)
        node_def.input[:] = [names[value] for value in node.inputs]
        names.update(zip(node.outputs, op_facts.output_names(node_def, node_def.name), strict=True))
        for attr, bodies in node.functions.items():
            node_def.attr[attr].Clear()
            for body in bodies:
                callee = (
                    node_def.attr[attr].list.func.add()
                    if attr == "branches"
                    else node_def.attr[attr].func
                )
                # A part's name sets its random stream apart; other names fit any trace.
                callee.name = (
                    f"{entry if PART_ATTR in body.attrs else 'txo'}_part_{len(library.function)}"
                )
                _serialize_function(body, callee.name, entry, library)
    for i, value in enumerate(function.results):
        definition.signature.output_arg.add(
            name=f"txo_result_{i}", type=value.dtype.as_datatype_enum
        )
        definition.ret[f"txo_result_{i}"] = names[value]
