"""Keeps a branch from being handed a whole table, of which it only gathers some rows.

Keras divides a sparse gradient by `sqrt(accumulator + epsilon)` in such a branch. The branch gets
the variable instead, and takes the root of the rows that it has gathered.
"""

import tensorflow as tf

from tf_xla_ops._planner.graph import OUTSIDE_ATTR, Function, Node, Value
from tf_xla_ops._planner.passes import effects

# None of these can fail on floats.
_ELEMENTWISE = {"AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "Sqrt", "Rsqrt", "Square"}


def gather_in_branches(entry: Function) -> bool:
    changed = False
    for function in entry.planned_functions():
        for position, node in enumerate(function.nodes):
            if node.op != "StatelessIf" or node.has(OUTSIDE_ATTR):
                continue
            for index, value in enumerate(node.body_inputs):
                steps = _steps_from_variable(value)
                if not steps or not all(_only_gathers(body, index) for body in node.bodies):
                    continue
                between = function.nodes[function.nodes.index(steps[0]) : position]
                variable = steps[0].inputs[0]
                if not any(effects.Access.of(other).changes(variable) for other in between):
                    function.nodes[position] = _given_variable(function, node, index, steps)
                    changed = True
                    break
    return changed


def _steps_from_variable(value: Value) -> list[Node]:
    """A read of a variable, and the nodes that take it to `value` element by element."""
    node = value.node
    if node.traits.kept or node.has(OUTSIDE_ATTR) or not value.dtype.is_floating:
        return []
    if node.op == "ReadVariableOp":
        return [node] if node.inputs[0].node.op == "_Arg" and value.shape.rank else []
    if node.op not in _ELEMENTWISE:
        return []
    first, *others = node.inputs
    if any(other.node.op != "Const" or other.shape.rank != 0 for other in others):
        return []
    earlier = _steps_from_variable(first)
    return [*earlier, node] if earlier else []


def _only_gathers(body: Function, index: int) -> bool:
    return all(
        user is not None
        and user.op == "GatherV2"
        and not (user.traits.kept or user.has(OUTSIDE_ATTR) or user.attr("batch_dims").i)
        and user.inputs[1].dtype in (tf.int32, tf.int64)
        and user.inputs[2].node.constant_value() == 0
        for user in body.users().get(body.args[index].output, [])
    )


def _given_variable(function: Function, branch: Node, index: int, steps: list[Node]) -> Node:
    """The branch with the variable as its input number `index`."""
    variable = steps[0].inputs[0]
    for body in branch.bodies:
        table, nodes, results = body.args[index].output, [], {}
        body.args[index] = Node.argument(tf.resource, variable.shape)
        body.args[index].is_variable = True
        for node in body.nodes:
            if table not in node.inputs:
                nodes.append(node)
                continue
            nodes += _gathered_first(node, body.args[index].output, steps[1:])
            results[node.output] = nodes[-1].output
        body.nodes = nodes
        body.replace_uses(results)
    branch.definition.op = "If"
    branch.attr("Tin").list.type[index] = tf.resource.as_datatype_enum
    reading = Node(branch.definition, branch.inputs, branch.dtypes, branch.shapes)
    reading.inputs[1 + index], reading.functions = variable, branch.functions
    function.replace_uses(dict(zip(branch.outputs, reading.outputs, strict=True)))
    return reading


def _gathered_first(gather: Node, variable: Value, steps: list[Node]) -> list[Node]:
    indices, dtype = gather.inputs[1], gather.output.dtype
    rows = Node.make(
        "ResourceGather", gather.name, [variable, indices], gather.shapes,
        dtype=dtype, Tindices=indices.dtype,
    )  # fmt: skip
    nodes = [rows.standing_for(gather)]
    for step in steps:
        constants = [other.node.copy([]) for other in step.inputs[1:]]
        inputs = [nodes[-1].output, *(constant.output for constant in constants)]
        again = Node.make(step.op, step.name, inputs, gather.shapes, T=dtype)
        nodes += [*constants, again.standing_for(step)]
    return nodes
