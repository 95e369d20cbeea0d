"""What is known about ops: the table in cc/ops/op_traits.inc, and TensorFlow's registries."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum
from functools import cache
from typing import Any

import tensorflow as tf

from tf_xla_ops import _callbacks
from tf_xla_ops._compat import private
from tf_xla_ops._compat.private import AttrValue, NodeDef, OpDef
from tf_xla_ops._library import trait_table


class Effect(Enum):
    NONE = ""
    RANDOM = "random"
    READS = "reads"
    WRITES = "writes"
    STATE = "state"
    VISIBLE = "visible"


@dataclass(frozen=True)
class Traits:
    """An op's row in the table, which explains each field. A word that is no field is an error."""

    effect: Effect = Effect.NONE
    gathers: bool = False
    foreign: bool = False
    waits: bool = False
    python: str = ""
    control: str = ""
    check: str = ""
    route: str = ""
    sends: bool = False
    reduction: str = ""
    segments: str = ""
    change: str = ""
    unlisted: bool = False
    dynamic: bool = False
    mask: bool = False
    declared: bool = False
    sets_list_item: bool = False
    shape_query: bool = False
    padding: str = ""
    checks: str = ""
    better: str = ""
    step: str = ""
    plain: bool = False
    depthwise: bool = False
    kernel: str = ""
    slow: str = ""
    only: str = ""
    onednn: bool = False
    rows: str = ""
    own: bool = False
    for_host: bool = False
    moves: bool = False
    stays: bool = False
    wrong_for_complex: bool = False
    collective: bool = False
    unchecked: bool = False
    # These are not in the table; see cc/launch/op_descriptions.h.
    lowered: bool = False
    kept: bool = False
    constant: str = ""

    @property
    def is_control_flow(self) -> bool:
        return self.control in ("loop", "branch")

    @property
    def is_ordered(self) -> bool:
        """Whether the op has an effect, which must happen once and in program order."""
        return self.effect in (Effect.WRITES, Effect.STATE, Effect.VISIBLE)

    @property
    def may_touch_any_variable(self) -> bool:
        return self.foreign or self.waits


_FIELD_TYPES: dict[str, Any] = {field.name: field.type for field in fields(Traits)}


@cache
def of(op: str) -> Traits:
    words = (word.partition("=") for word in trait_table.describe(op).split())
    values: dict[str, Any] = {
        name: _FIELD_TYPES[name](value) if _FIELD_TYPES[name] is not bool else True
        for name, _, value in words
    }
    return Traits(**values)


def listed_ops() -> list[str]:
    return str(trait_table.listed()).split()


def has_cpu_kernel(node: NodeDef) -> bool:
    return _has_kernel(node, "CPU")


def needs_gpu_kernel(node: NodeDef) -> bool:
    """Whether nothing but TensorFlow's GPU kernel can run it, as for cuDNN's recurrent ops."""
    return _has_kernel(node, "GPU") and not (
        has_cpu_kernel(node) or has_lowering(node) or _has_kernel(node, "XLA_GPU_JIT")
    )


def has_lowering(node: NodeDef) -> bool:
    if of(node.op).lowered:
        types = (tf.as_dtype(value) for attr in node.attr for value in _types_in(node, attr))
        if all(dtype in _callbacks.DTYPES or dtype == tf.resource for dtype in types):
            return True
    return _has_kernel(node, "XLA_CPU_JIT")


def constant_inputs(node: NodeDef) -> list[int]:
    """The inputs whose values XLA wants at compile time."""
    if not of(node.op).constant:
        return []
    wanted = of(node.op).constant.split(",")
    names = [arg.name for arg, _ in _each(node, private.find_op(node.op).input_arg)]
    return [i for i, name in enumerate(names) if name in wanted]


def output_names(node: NodeDef) -> list[str]:
    """How a FunctionDef refers to each output."""
    args = private.find_op(node.op).output_arg
    return [f"{node.name}:{arg.name}:{i}" for arg, i in _each(node, args)]


def output_dtypes(node: NodeDef) -> list[tf.DType]:
    return [_dtype(node, *each) for each in _each(node, private.find_op(node.op).output_arg)]


def typed_inputs(node: NodeDef) -> list[tuple[OpDef, tf.DType]]:
    """For each input, the op's argument that it belongs to, and its dtype."""
    return [
        (arg, _dtype(node, arg, i)) for arg, i in _each(node, private.find_op(node.op).input_arg)
    ]


def _dtype(node: NodeDef, arg: OpDef, i: int) -> tf.DType:
    if arg.type_list_attr:
        return tf.as_dtype(node.attr[arg.type_list_attr].list.type[i])
    return tf.as_dtype(node.attr[arg.type_attr].type if arg.type_attr else arg.type)


def _each(node: NodeDef, args: Sequence[OpDef]) -> list[tuple[OpDef, int]]:
    """Each tensor of these arguments, some of which are lists, and its place in its own."""

    def length(arg: OpDef) -> int:
        if arg.number_attr:
            return int(node.attr[arg.number_attr].i)
        return len(node.attr[arg.type_list_attr].list.type) if arg.type_list_attr else 1

    return [(arg, i) for arg in args for i in range(length(arg))]


@cache
def _type_constraints(op: str, device_type: str) -> list[dict[str, frozenset[int]]]:
    return [
        {rule.name: frozenset(rule.allowed_values.list.type) for rule in kernel.constraint}
        for kernel in private.kernels_of(op, device_type)
        if not kernel.label
    ]


def _types_in(node: NodeDef, attr: str) -> list[int]:
    value = node.attr[attr] if attr in node.attr else AttrValue()
    return [value.type] if value.type else list(value.list.type)


def _has_kernel(node: NodeDef, device_type: str) -> bool:
    return any(
        all(allowed.issuperset(_types_in(node, attr)) for attr, allowed in constraints.items())
        for constraints in _type_constraints(node.op, device_type)
    )
