"""Passes that let a check pass without leaving compiled code."""

import tensorflow as tf

from tf_xla_ops._planner.graph import OUTSIDE_ATTR, Function, Node
from tf_xla_ops._planner.passes.regions import outside_call
from tf_xla_ops._planner.passes.rewriting import Replacement, replace_nodes


def unwrap_asserts(entry: Function) -> bool:
    """`tf.Assert` puts its op into a branch, for which a GPU would have to wait for the host."""

    def unwrap(node: Node) -> Replacement | None:
        if not _only_asserts(node):
            return None
        (failing,) = node.functions["else_branch"]
        values = dict(zip((arg.output for arg in failing.args), node.body_inputs, strict=True))
        nodes: list[Node] = []
        for inner in failing.nodes:
            nodes.append(inner.copy([values[value] for value in inner.inputs]))
            values.update(zip(inner.outputs, nodes[-1].outputs, strict=True))
        return nodes, node.inputs[:1]

    replace_nodes(entry, unwrap)
    return False


def _only_asserts(node: Node) -> bool:
    """Whether it is a branch that passes its condition on, and asserts it if it is false."""
    if node.op != "If" or len(node.dtypes) != 1 or node.has(OUTSIDE_ATTR):
        return False
    (passing,), (failing,) = node.functions["then_branch"], node.functions["else_branch"]
    ops = [
        [n for n in body.nodes if n.op not in ("Const", "Identity")] for body in (passing, failing)
    ]
    if ops[0] or [inner.traits.check for inner in ops[1]] != ["condition"]:
        return False
    conditions = {
        arg.output
        for body in (passing, failing)
        for arg, value in zip(body.args, node.body_inputs, strict=True)
        if value == node.inputs[0]
    }
    return conditions.issuperset([*passing.results, *failing.results, ops[1][0].inputs[0]])


def guard_numeric_checks(entry: Function) -> bool:
    """The host runs a CheckNumerics, for its message, only if XLA has seen it fail."""

    def guard(node: Node) -> Replacement | None:
        if node.traits.check != "finite":
            return None
        (value,) = node.inputs
        finite = Node.make("IsFinite", f"{node.name}/finite", [value], [value.shape], T=value.dtype)
        args = [Node.argument(tf.bool), Node.argument(value.dtype)]
        check = Function(args, [node.copy([args[1].output])], [])
        return [finite, outside_call(check, [finite.output, value], guard=node)], [value]

    return replace_nodes(entry, guard)
