"""The values that XLA needs at compile time."""

import tensorflow as tf

from tf_xla_ops._planner import traits
from tf_xla_ops._planner.graph import OUTSIDE_ATTR, Function, Node
from tf_xla_ops._planner.passes.rewriting import declare_loop_variable


def constant_inputs(node: Node) -> list[int]:
    """The inputs whose values XLA wants at compile time, also for a loop's or branch's bodies."""
    if not node.traits.is_control_flow:
        return traits.constant_inputs(node.definition)
    first, fixed = len(node.inputs) - len(node.body_inputs), node.passed_through
    needed = {i for body in node.bodies for i in constant_args(body)}
    return [first + i for i in sorted(needed) if fixed[i]]


def constant_args(function: Function) -> list[int]:
    """The arguments for each value of which XLA would compile the function again."""
    needed: set[Node] = set()
    for node in reversed(function.nodes):
        if not node.traits.shape_query:
            wanted = range(len(node.inputs)) if node in needed else constant_inputs(node)
            needed.update(node.inputs[i].node for i in wanted)
    return [i for i, arg in enumerate(function.args) if arg in needed]


def move_strings_into_bodies(function: Function) -> bool:
    """XLA passes no strings, so each body gets a copy of a constant one, and a dummy number."""
    changed = False
    nodes: list[Node] = []
    for node in function.nodes:
        if node.traits.is_control_flow and not node.has(OUTSIDE_ATTR):
            dummies = [_move_string_in(node, i) for i in _constant_strings(node)]
            nodes += dummies
            changed |= any([*dummies, *map(move_strings_into_bodies, node.bodies)])
        nodes.append(node)
    function.nodes = nodes
    return changed


def _constant_strings(node: Node) -> list[int]:
    return [
        i
        for i, (value, fixed) in enumerate(zip(node.body_inputs, node.passed_through, strict=True))
        if fixed and value.dtype == tf.string and value.node.op == "Const"
    ]


def _move_string_in(node: Node, index: int) -> Node:
    text = node.body_inputs[index].node
    dummy = Node.constant(f"{text.name}/unused", 0, tf.int32)
    for body in node.bodies:
        body.nodes.insert(0, text.copy([]))
        body.replace_uses({body.args[index].output: body.nodes[0].output})
        body.args[index] = Node.argument(tf.int32, [])
    if node.is_loop:
        (body,) = node.functions["body"]
        body.results[index] = body.args[index].output
        declare_loop_variable(node, index, dummy.output)
    else:
        node.inputs[1 + index] = dummy.output
        node.attr("Tin").list.type[index] = tf.int32.as_datatype_enum
    return dummy
