"""Adds the control edges that keep effects in program order.

TensorFlow orders ops that share a resource, but not a send on one channel and a receive on another,
nor a print and a loop that writes a variable. Edges survive saving and graph optimisation.
"""

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import transform

from tf_xla_ops._compat import compiled_traces, private
from tf_xla_ops._planner import traits
from tf_xla_ops._planner.traits import Effect


def install() -> None:
    transform.FUNC_GRAPH_TRANSFORMS.append(_chain_effects)


def _chain_effects(graph: tf.Graph) -> None:
    """Orders each effect after the effects and writes before it, and each write after them."""
    compiled = compiled_traces.is_compiled(graph)
    ops = graph.get_operations()
    effects = {op for op in ops if _is_visible(op, compiled)}
    if not effects:
        return
    last_effect: list[tf.Operation] = []
    writes: list[tf.Operation] = []
    for op in ops:
        if op in effects:
            earlier, last_effect, writes = last_effect + writes, [op], []
        elif _may_write(op):
            earlier = last_effect
            writes.append(op)
        else:
            continue
        for other in earlier:
            op._add_control_input(other)
    if last_effect[0] not in graph.control_outputs:
        graph.control_outputs.append(last_effect[0])


def _is_visible(op: tf.Operation, compiled: bool) -> bool:
    row = traits.of(op.type)
    if not row.control:
        # Uncompiled functions that the plugin has no part in stay as they are.
        ours = row.own or bool(row.route) or (compiled and not row.kept)
        return row.effect == Effect.VISIBLE and ours
    callees = [
        f.name for value in op.node_def.attr.values() for f in (value.func, *value.list.func)
    ]
    functions = [op.graph._get_function(name) for name in callees if name]
    return any(_has_visible_effect(function.graph, compiled) for function in functions if function)


def _has_visible_effect(graph: tf.Graph, compiled: bool) -> bool:
    known: dict[bool, bool] = private.notes_on(graph).setdefault("has effect", {})
    if compiled not in known:
        known[compiled] = any(_is_visible(op, compiled) for op in graph.get_operations())
    return known[compiled]


def _may_write(op: tf.Operation) -> bool:
    return (
        op._is_stateful
        and traits.of(op.type).effect != Effect.READS
        and any(value.dtype == tf.resource for value in op.inputs)
    )
