"""What the passes that replace nodes share."""

from collections.abc import Callable

from tf_xla_ops._planner.graph import Function, Node, Value

# The nodes that take a node's place, and the values that take those of its outputs.
Replacement = tuple[list[Node], list[Value]]


def replace_nodes(entry: Function, replace: Callable[[Node], Replacement | None]) -> bool:
    """Offers `replace` each node that TF_XLA_OPS_KEEP_STOCK does not name."""
    changed = False
    for function in entry.planned_functions():
        nodes: list[Node] = []
        values: dict[Value, Value] = {}
        for node in function.nodes:
            replacement = None if node.traits.kept else replace(node)
            nodes += replacement[0] if replacement else [node]
            if replacement:
                values.update(zip(node.outputs, replacement[1], strict=True))
                changed = True
        function.nodes = nodes
        if values:
            function.replace_uses(values)
    return changed


def declare_loop_variable(loop: Node, index: int, value: Value) -> None:
    """Makes `value` the loop's variable number `index`, which may be a new last one."""
    del loop.attr("T").list.type[index : index + 1]
    loop.attr("T").list.type.insert(index, value.dtype.as_datatype_enum)
    for shapes in (loop.attr(name).list.shape for name in ("output_shapes", "_output_shapes")):
        if shapes:
            del shapes[index : index + 1]
            shapes.insert(index, value.shape.as_proto())
    loop.shapes[index : index + 1] = [value.shape]
    loop.inputs[index : index + 1] = [value]
    loop.dtypes[index : index + 1] = [value.dtype]
