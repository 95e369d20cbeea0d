"""Gives a ragged reduction its row splits, in place of the ids that TensorFlow makes from them.

Those ids are `tf.repeat(tf.range(n), lengths)`, which masks an array of n x the longest row. Their
number depends on data, unless one knows that it has to be the number of rows to reduce.
"""

from typing import Any

import tensorflow as tf

from tf_xla_ops._planner.graph import Function, Node, Value

_IDS = ("GatherV2", "Reshape", "Tile", "ExpandDims", "Range")
_MASK = ("Squeeze", "Where", "Reshape", "Less")


def reduce_by_splits(entry: Function) -> bool:
    changed = False
    for function in entry.planned_functions():
        nodes: list[Node] = []
        # Only later nodes get the new ids, since the rows may be computed from the old ones.
        better: dict[Value, Value] = {}
        for node in function.nodes:
            node.inputs = [better.get(value, value) for value in node.inputs]
            if lengths := _is_plain_reduction(node) and _repeat_counts(node.inputs[1]):
                added = _ids_for(node, lengths)
                nodes += added
                better[node.inputs[1]] = node.inputs[1] = added[-1].output
                changed = True
            nodes.append(node)
        function.nodes = nodes
    return changed


def _is_plain_reduction(node: Node) -> bool:
    """Whether it is a stock one, whose first input has a row for each id."""
    row = node.traits
    return (
        row.segments == "unsorted" and not (row.own or row.kept) and bool(node.inputs[0].shape.rank)
    )


def _chain(value: Value, ops: tuple[str, ...]) -> list[Node]:
    """The nodes that lead to the value through their first inputs, if they have these ops."""
    nodes = []
    for op in ops:
        while value.node.op == "Cast" and value.node.inputs[0].dtype == value.dtype:
            value = value.node.inputs[0]
        if value.node.op != op or value.node.traits.kept:
            return []
        nodes.append(value.node)
        value = value.node.inputs[0]
    return nodes


def _number(value: Value) -> Any:
    while value.node.op == "Cast":
        value = value.node.inputs[0]
    number = value.node.constant_value()
    return None if number is None else number.tolist()


def _counts_from_zero(numbers: Node) -> bool:
    return numbers.op == "Range" and [_number(value) for value in numbers.inputs[::2]] == [0, 1]


def _repeat_counts(ids: Value) -> Value | None:
    """The lengths, if the ids repeat 0, 1, 2 ... as `tf.repeat` does."""
    values = _chain(ids, _IDS)
    mask = values and _chain(values[0].inputs[1], _MASK)
    if not mask or not _counts_from_zero(values[-1]):
        return None
    positions, limits = mask[-1].inputs
    lengths = _chain(limits, ("ExpandDims", "BroadcastTo"))
    # The scope vouches for the sizes of the tiles and of the mask.
    if not lengths or not _counts_from_zero(positions.node) or lengths[-1].output.shape.rank != 1:
        return None
    return lengths[-1].output if lengths[-1].name.split("/")[-2:-1] == ["Repeat"] else None


def _ids_for(reduction: Node, lengths: Value) -> list[Node]:
    """Nodes, the last of which gives the ids. `tf.repeat` takes a negative length for 0."""
    data, ids = reduction.inputs[:2]
    nodes: list[Node] = []

    def add(op: str, inputs: list[Value], shape: Any, **attrs: Any) -> Value:
        name = f"{reduction.name}/splits_{len(nodes)}"
        nodes.append(Node.make(op, name, inputs, [shape], **attrs).standing_for(reduction))
        return nodes[-1].output

    def constant(value: Any, dtype: tf.DType = tf.int32) -> Value:
        nodes.append(Node.constant(f"{reduction.name}/splits_{len(nodes)}", value, dtype))
        return nodes[-1].output

    kind, zero = ids.dtype, constant(0)
    lengths = add("Cast", [lengths], lengths.shape, SrcT=lengths.dtype, DstT=kind)
    lengths = add("Maximum", [lengths, constant(0, kind)], lengths.shape, T=kind)
    ends = add("Cumsum", [lengths, zero], lengths.shape, T=kind)
    count = None if ends.shape[0] is None else ends.shape[0] + 1
    splits = add("Pad", [ends, constant([[1, 0]])], [count], T=kind)
    sizes = add("Shape", [data], [data.shape.rank], T=data.dtype)
    first = [sizes, constant([0]), constant([1]), constant([1])]
    rows = add("StridedSlice", first, [], T=tf.int32, Index=tf.int32, shrink_axis_mask=1)
    add("TxoRowIds", [splits, rows], data.shape[:1], T=kind)
    return nodes
