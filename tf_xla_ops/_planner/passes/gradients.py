"""Repairs what TensorFlow traces for the gradient of a branch."""

import tensorflow as tf

from tf_xla_ops._compat import private
from tf_xla_ops._planner.graph import SHAPES_ATTR, Function, Node, Value
from tf_xla_ops._planner.passes import effects
from tf_xla_ops._planner.passes.rewriting import Replacement, replace_nodes


def repair_stand_ins(entry: Function) -> bool:
    """A branch hands its intermediate values to its gradient, and the other gives a FakeParam in
    the place of each. XLA never looks at those, but TensorFlow's kernels do.
    """
    return replace_nodes(entry, _repaired)


def _repaired(node: Node) -> Replacement | None:
    # A tape makes zeros like each result of a function, which needs a real list.
    if node.op == "FakeParam" and node.dtypes == [tf.variant]:
        return _list_of_any_shape(node, tf.float32)
    # A loop's list of such values gets the FakeParam's shape, which has 0 for each open size.
    if node.op == "EmptyTensorList":
        shape = node.inputs[0].node.constant_value()
        if shape is not None and 0 in shape.flat:
            return _list_of_any_shape(node, tf.as_dtype(node.attr("element_dtype").type))
    return None


def _list_of_any_shape(node: Node, dtype: tf.DType) -> Replacement:
    unknown = Node.constant(f"{node.name}/unknown", -1, tf.int32)
    most = node.inputs[1] if node.inputs else unknown.output
    empty = Node.make(
        "EmptyTensorList",
        node.name,
        [unknown.output, most],
        element_dtype=dtype,
        shape_type=tf.int32,
    )
    return [unknown, empty.standing_for(node)], empty.outputs


def drop_unused_python_gradients(entry: Function) -> bool:
    """A branch's gradient covers all its inputs, wanted or not. That of a `py_function` runs only
    once, so an unwanted one would take it from the tape that needs it.
    """
    changed = False
    for function in reversed(list(entry.planned_functions())):
        for node in reversed(function.nodes):
            if node.traits.control == "branch" and any(map(_is_python_gradient, node.walk())):
                _drop_unused_results(node, function.users())
                changed = True
    return changed


def _is_python_gradient(node: Node) -> bool:
    return node.traits.python == "eager" and private.is_gradient(node.attr("token").s.decode())


def _drop_unused_results(branch: Node, users: dict[Value, list[Node | None]]) -> None:
    for i, value in enumerate(branch.outputs):
        if value not in users and (value.dtype.is_floating or value.dtype.is_complex):
            branch.shapes[i] = tf.TensorShape([])
            for body in branch.bodies:
                body.nodes.append(Node.constant(f"{branch.name}/unused", 0, value.dtype))
                body.results[i] = body.nodes[-1].output
    for attr in (SHAPES_ATTR, "output_shapes"):
        branch.set_attr(attr, branch.shapes)
    for body in branch.bodies:
        needed = (n for n in body.nodes if effects.must_run(n) and not _is_python_gradient(n))
        live = body.ancestors([*body.results, *(Value(node, 0) for node in needed)])
        body.nodes = [node for node in body.nodes if node in live]
