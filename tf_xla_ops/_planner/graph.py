"""The graph that all passes work on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, NamedTuple

import tensorflow as tf

from tf_xla_ops._compat import private
from tf_xla_ops._compat.private import AttrValue, NodeDef
from tf_xla_ops._planner import traits

# Shared with cc/passes/functions.h.
FLAT_ATTR = "_txo_flat"  # On a function: flattening has made it.
DRIVER_ATTR = "_txo_driver"  # On a function: it runs uncompiled.
PART_ATTR = "_txo_part"  # On a function: a driver calls it, and it has been planned.
VARYING_ATTR = "_txo_varying"  # On a part: the arguments that may be padded to a bucket.
OUTSIDE_ATTR = "_txo_outside"  # On a node: the user wants it on the host.
KEEPS_PADDING_ATTR = "_txo_keeps_padding"  # On a mask's op: it stays compiled, however large.
SHAPES_ATTR = "_txo_shapes"  # On a node or an argument: the shapes that hold for every call.
SOURCE_ATTR = "_txo_source"  # On a node: the user's line that made it.
SAVED_ANSWER_ATTR = "_txo_answer"  # On a saved function's node: its plan, for use without Python.
# Shared with cc/lowering.
STOCK_OP_ATTR = "_txo_stock_op"  # On a node: the op that the user wrote.
SHOWN_ATTR = "_txo_shown"  # On an Assert's call: how many elements of each value its message shows.


class Reason(Enum):
    """Why a node runs on the host."""

    ASKED = "outside_compilation asks for it"
    NO_KERNEL = "XLA has no kernel for it"
    STRINGS = "it handles strings"
    CHECK = "a check reports its failure from the host"
    UNKNOWN_SHAPE = "the size of its result depends on data"
    LARGE_MASK = "later ops then pay for its hits, not for the size of its mask"
    NEEDS_CONSTANT = "XLA needs one of its inputs at compile time, and that depends on data"
    DYNAMIC_INPUT = "XLA gets it wrong for sizes that depend on data"
    WRONG_FOR_DTYPE = "XLA gets it wrong for this dtype"
    GROWING_LIST = "XLA cannot grow a TensorArray"
    SHARED_HANDLE = "it shares a list or another handle with the host"
    UNUSABLE_VARIABLE = "its variable has no value yet, is passed twice, or is on another device"
    MAY_RESIZE = "it may change the shape of a variable"
    HOST_INSIDE = "its body needs the host between compiled parts"
    REFUSED = "XLA refused it"


class Known(IntEnum):
    """When a tensor's value is known."""

    AT_COMPILE_TIME = 0
    PER_CALL = 1  # It follows from arguments, so XLA can have it by compiling for each value.
    AT_RUN_TIME = 2


@dataclass(frozen=True)
class Facts:
    """What the planner expects of a value; see passes/sizes.py."""

    known: Known = Known.AT_RUN_TIME
    varying: bool = False  # Its shape depends on data.
    sized: bool = False  # Its value derives from such a shape.
    # The compiled nodes at which those sizes arise. Within their part, XLA pads them.
    sources: frozenset[Node] = frozenset()
    exact: bool = False  # It comes from a part that is compiled for each size anyway.
    variable: bool = False
    unusable: bool = False  # A variable that XLA cannot be given in this call.


class Value(NamedTuple):
    node: Node
    port: int

    @property
    def dtype(self) -> tf.DType:
        return self.node.dtypes[self.port]

    @property
    def shape(self) -> tf.TensorShape:
        """As far as it is the same in every call. For a variable, that of its value."""
        return self.node.shapes[self.port]

    @property
    def facts(self) -> Facts:
        return self.node.facts[self.port]

    @property
    def has_open_shape(self) -> bool:
        return self.dtype not in (tf.variant, tf.resource) and not self.shape.is_fully_defined()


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
        self.traits = traits.of(self.op)
        self.inputs = list(inputs)
        self.dtypes = list(traits.output_dtypes(definition) if dtypes is None else dtypes)
        # The bodies of a loop, branch or call, by attribute.
        self.functions: dict[str, list[Function]] = {}
        self.is_variable = False
        self._shapes = None if shapes is None else list(shapes)

        # Placement decides these.
        self.facts = [Facts()] * len(self.dtypes)
        self.host: Reason | None = None
        # If it needs exact sizes: the nodes that must be in an earlier part for that.
        self.exact_after: frozenset[Node] | None = None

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
    ) -> Node:
        definition = NodeDef(
            op=op, name=name, attr={key: attr_value(v) for key, v in attrs.items()}
        )
        private.add_default_attrs(definition)
        return cls(
            definition, inputs, shapes=None if shapes is None else list(map(tf.TensorShape, shapes))
        )

    @classmethod
    def constant(cls, name: str, value: Any, dtype: tf.DType) -> Node:
        tensor = tf.make_tensor_proto(value, dtype)
        return cls.make(
            "Const", name, [], [tensor.tensor_shape], dtype=dtype, value=AttrValue(tensor=tensor)
        )

    @classmethod
    def argument(cls, dtype: tf.DType, shape: tf.TensorShape | None = None) -> Node:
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
    def bodies(self) -> list[Function]:
        return [function for functions in self.functions.values() for function in functions]

    @property
    def is_loop(self) -> bool:
        return self.traits.control == "loop"

    @property
    def body_inputs(self) -> list[Value]:
        """What the bodies get. A branch's first input only picks one."""
        return self.inputs[self.traits.control == "branch" :]

    @property
    def passed_through(self) -> list[bool]:
        """For each of `body_inputs`, whether it is the same each time that a body runs."""
        if not self.is_loop:
            return [True] * len(self.body_inputs)
        (body,) = self.functions["body"]
        return [result == arg.output for arg, result in zip(body.args, body.results, strict=True)]

    @property
    def shapes(self) -> list[tf.TensorShape]:
        if self._shapes is None:
            known = [tf.TensorShape(shape) for shape in self.attr(SHAPES_ATTR).list.shape]
            self._shapes = known + [tf.TensorShape(None)] * (len(self.dtypes) - len(known))
        return self._shapes

    def walk(self) -> Iterator[Node]:
        """This node, and all in its bodies."""
        yield self
        for body in self.bodies:
            yield from body.walk()

    def has(self, attr: str) -> bool:
        return attr in self.definition.attr

    def attr(self, name: str) -> AttrValue:
        return self.definition.attr[name] if self.has(name) else AttrValue()

    def set_attr(self, name: str, value: Any) -> None:
        self.definition.attr[name].CopyFrom(attr_value(value))

    def constant_value(self) -> Any:
        return tf.make_ndarray(self.attr("value").tensor) if self.op == "Const" else None

    def standing_for(self, other: Node) -> Node:
        """Takes the source line and the user's wishes from a node that this replaces or serves."""
        for attr in (SOURCE_ATTR, OUTSIDE_ATTR):
            if other.has(attr):
                self.set_attr(attr, other.attr(attr))
        return self

    def copy(self, inputs: Sequence[Value]) -> Node:
        """Shares the definition."""
        other = Node(self.definition, inputs, self.dtypes, self._shapes)
        other.functions = dict(self.functions)
        other.facts, other.host = list(self.facts), self.host
        return other


@dataclass(eq=False)
class Function:
    """`nodes` are in program order, each after its inputs."""

    args: list[Node]
    nodes: list[Node]
    results: list[Value]
    attrs: dict[str, AttrValue] = field(default_factory=dict)

    # Placement decides these.
    splits: bool = False  # It becomes a driver, which runs on the host around compiled parts.
    regions: list[list[Node]] = field(default_factory=list)  # Host nodes that compiled code calls.

    def walk(self) -> Iterator[Node]:
        """All nodes, also those of loops, branches and calls."""
        for node in self.nodes:
            yield from node.walk()

    def planned_functions(self) -> Iterator[Function]:
        """Its loops' and branches' bodies and then itself, without what is to stay on the host."""
        for node in self.nodes:
            if node.traits.is_control_flow and not node.has(OUTSIDE_ATTR):
                for body in node.bodies:
                    yield from body.planned_functions()
        yield self

    def users(self) -> dict[Value, list[Node | None]]:
        """None stands for the function's results."""
        users: dict[Value, list[Node | None]] = {}
        for node in self.nodes:
            for value in node.inputs:
                users.setdefault(value, []).append(node)
        for value in self.results:
            users.setdefault(value, []).append(None)
        return users

    def ancestors(self, values: Sequence[Value]) -> set[Node]:
        """The nodes that these values come from, at any distance."""
        needed = {value.node for value in values}
        for node in reversed(self.nodes):
            if node in needed:
                needed.update(value.node for value in node.inputs)
        return needed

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
