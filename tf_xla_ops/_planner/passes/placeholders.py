"""Replaces ops that have no kernel, as TensorFlow's own graph passes do in an uncompiled graph."""

import tensorflow as tf

from tf_xla_ops._planner.graph import Function, Node
from tf_xla_ops._planner.passes.rewriting import Replacement, replace_nodes


def concatenate_plainly(entry: Function) -> bool:
    """For `tf.parallel_stack`."""
    return replace_nodes(entry, _concatenation)


def _concatenation(node: Node) -> Replacement | None:
    if node.op != "ParallelConcat":
        return None
    if len(node.inputs) == 1:
        return [], node.inputs
    axis = Node.constant(f"{node.name}/axis", 0, tf.int32)
    operands, dtype = [*node.inputs, axis.output], node.output.dtype
    joined = Node.make("ConcatV2", node.name, operands, node.shapes, N=len(node.inputs), T=dtype)
    return [axis, joined.standing_for(node)], joined.outputs
