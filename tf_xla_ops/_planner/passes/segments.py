"""Passes that keep a segment op compiled although the number of its rows depends on data.

The host makes an empty tensor with that many rows. The number then travels as a size, which parts
can pad, and not as a value for each of which XLA would compile again.
"""

from itertools import compress

import tensorflow as tf

from tf_xla_ops._planner import traits
from tf_xla_ops._planner.graph import OUTSIDE_ATTR, Function, Node, Reason, Value
from tf_xla_ops._planner.passes.rewriting import Replacement, declare_loop_variable, replace_nodes


def count_rows_on_host(entry: Function) -> bool:
    """Tells each sorted segment op its number of rows, which the host reads off the ids."""
    row_counts: dict[Value, Value] = {}

    def with_row_count(node: Node) -> Replacement | None:
        if node.traits.segments != "sorted" or not traits.has_lowering(node.definition):
            return None
        data, *indices, ids = node.inputs
        if ids.node.op == "Const":
            return None
        added: list[Node] = []
        if ids not in row_counts:
            rows = Node.make(
                "TxoSegmentRows", f"{node.name}/rows", [ids], [[None, 0]], Tids=ids.dtype
            )
            added = [rows.standing_for(node), *_first_size_of(rows.output, node.name)]
            row_counts[ids] = added[-1].output
        index_type = indices[0].dtype if indices else tf.int32
        if index_type not in (tf.int32, tf.int64):
            cast = Node.make(
                "Cast",
                f"{node.name}/indices",
                indices,
                [indices[0].shape],
                SrcT=index_type,
                DstT=tf.int32,
            )
            added, indices, index_type = [*added, cast], cast.outputs, tf.int32
        reduce = Node.make(
            "TxoSegmentReduce", node.name, [data, ids, row_counts[ids], *indices], node.shapes,
            reduction=node.traits.reduction, sorted=True, has_indices=len(indices), has_weights=0,
            T=data.dtype, Tids=ids.dtype, Tnumsegments=tf.int32, Tindices=index_type,
        )  # fmt: skip
        return [*added, reduce.standing_for(node)], reduce.outputs

    return replace_nodes(entry, with_row_count)


def hoist_row_counts(entry: Function) -> bool:
    """Keeps a loop compiled as a whole if the ids of its sorted segment ops do not change."""
    changed = False
    for function in entry.planned_functions():
        nodes: list[Node] = []
        for node in function.nodes:
            if node.is_loop and not node.has(OUTSIDE_ATTR):
                hoisted = _hoist_from(node)
                nodes += hoisted
                changed |= bool(hoisted)
            nodes.append(node)
        function.nodes = nodes
    return changed


def _hoist_from(loop: Node) -> list[Node]:
    (body,), (condition,) = loop.functions["body"], loop.functions["cond"]
    counts = [node.output for node in body.nodes if node.op == "TxoSegmentRows"]
    if not counts:
        return []
    pairs = compress(zip(body.args, loop.inputs, strict=True), loop.passed_through)
    outside = {arg.output: value for arg, value in pairs}
    needed = body.ancestors(counts)
    hoisted: list[Node] = []
    for node in body.nodes:
        if node not in needed or not _cannot_fail(node) or not outside.keys() >= set(node.inputs):
            continue
        hoisted.append(node.copy([outside[value] for value in node.inputs]))
        outside.update(zip(node.outputs, hoisted[-1].outputs, strict=True))
        if node.op == "TxoSegmentRows":
            node.set_attr("checked", False)
            for function in (condition, body):
                function.args.append(Node.argument(tf.bool, node.shapes[0]))
            body.replace_uses({node.output: body.args[-1].output})
            body.results.append(body.args[-1].output)
            declare_loop_variable(loop, len(loop.inputs), hoisted[-1].output)
    return hoisted if any(node.op == "TxoSegmentRows" for node in hoisted) else []


def _cannot_fail(node: Node) -> bool:
    """Before the loop, a node runs even if the loop has no turns."""
    if node.op in ("Const", "Cast", "TxoSegmentRows"):
        return True
    if node.op not in ("StridedSlice", "Reshape", "Squeeze", "Unpack"):
        return False
    source, *settings = node.inputs
    if any(value.node.op != "Const" for value in settings) or node.output.shape.rank is None:
        return False
    if node.op == "Reshape" and settings[0].node.constant_value().tolist() == [-1]:
        return True
    # Shape inference has checked all that could go wrong, except along an open first axis.
    if source.shape.rank is None or not source.shape[1:].is_fully_defined():
        return False
    keeps_rows = node.op != "Reshape" and node.output.shape[:1].as_list() == [None]
    return bool(source.shape.is_fully_defined() or keeps_rows)


def pass_counts_as_sizes(entry: Function) -> bool:
    """For a `num_segments` such as `reduce_max(ids) + 1`, which would send its op to the host."""

    def with_size(node: Node) -> Replacement | None:
        if node.traits.segments != "unsorted" or node.host != Reason.NEEDS_CONSTANT:
            return None
        data, ids, count, *rest = node.inputs
        zero = Node.constant(f"{node.name}/zero", 0, count.dtype)
        false = Node.constant(f"{node.name}/false", False, tf.bool)
        sizes = Node.make(
            "Pack", f"{node.name}/sizes", [count, zero.output], [[2]], N=2, T=count.dtype
        )
        rows = Node.make(
            "Fill", f"{node.name}/rows", [sizes.output, false.output], [[None, 0]],
            T=tf.bool, index_type=count.dtype,
        )  # fmt: skip
        added = [
            zero,
            false,
            sizes,
            rows.standing_for(node),
            *_first_size_of(rows.output, node.name),
        ]
        reduce = node.copy([data, ids, added[-1].output, *rest])
        reduce.set_attr("Tnumsegments", tf.int32)
        return [*added, reduce], reduce.outputs

    return replace_nodes(entry, with_size)


def _first_size_of(rows: Value, name: str) -> list[Node]:
    """Nodes, the last of which gives the first dimension of `rows`."""
    shape = Node.make("Shape", f"{name}/shape", [rows], [[2]], T=rows.dtype)
    return [shape, Node.make("Unpack", f"{name}/size", shape.outputs, [[], []], T=tf.int32, num=2)]
