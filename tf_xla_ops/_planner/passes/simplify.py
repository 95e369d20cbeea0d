"""Passes that drop nodes."""

from itertools import compress
from typing import Any

import tensorflow as tf

from tf_xla_ops._planner.graph import SHAPES_ATTR, SOURCE_ATTR, Function, Node, Value
from tf_xla_ops._planner.passes import effects
from tf_xla_ops._planner.traits import Effect


def skip_identities(entry: Function) -> bool:
    """Makes nodes use a value itself, not a copy of it from an Identity or a loop."""
    replacements: dict[Value, Value] = {}
    for node in entry.nodes:
        for body in node.bodies:
            skip_identities(body)
        if node.op == "EnsureShape":
            _learn_shape(replacements.get(node.inputs[0], node.inputs[0]), node.output.shape)
        elif node.op in ("Identity", "IdentityN") or node.is_loop:
            pairs = zip(node.outputs, node.inputs, strict=True)
            for output, source in compress(pairs, node.passed_through):
                replacements[output] = replacements.get(source, source)
    entry.replace_uses(replacements)
    return False


def _learn_shape(value: Value, shape: tf.TensorShape) -> None:
    """A callback whose result has another shape would fail there anyway."""
    is_given = value.node.traits.declared or value.node.traits.unlisted
    if is_given and value.shape.is_compatible_with(shape):
        value.node.shapes[value.port] = value.shape.merge_with(shape)


def prune(entry: Function) -> bool:
    """Drops the nodes that have no effect and whose results nothing uses."""
    changed = False
    for function in entry.planned_functions():
        roots = [Value(node, 0) for node in function.nodes if effects.must_run(node)]
        live = function.ancestors([*function.results, *roots])
        # Older versions of TensorFlow would lower an unused node, and so call or check it.
        changed |= any(
            node.traits.own or node.traits.segments for node in function.nodes if node not in live
        )
        function.nodes = [node for node in function.nodes if node in live]
    return changed


def share_masks(entry: Function) -> bool:
    """Computes equal masks once, so that their results are known to have one size."""
    changed = False
    for function in entry.planned_functions():
        masks = [n.output for n in function.nodes if n.traits.dynamic and n.traits.lowered]
        if len(masks) < 2:
            continue
        needed = function.ancestors(masks)
        first: dict[Any, Node] = {}
        replacements: dict[Value, Value] = {}
        for node in function.nodes:
            if node not in needed or not _is_repeatable(node):
                continue
            inputs = tuple(replacements.get(value, value) for value in node.inputs)
            twin = first.setdefault((node.op, inputs, _attrs_of(node)), node)
            if twin is not node:
                replacements.update(zip(node.outputs, twin.outputs, strict=True))
                changed |= node.traits.dynamic
        function.replace_uses(replacements)
    return changed


def _is_repeatable(node: Node) -> bool:
    row = node.traits
    return row.effect == Effect.NONE and not (row.foreign or row.control or row.change or row.kept)


def _attrs_of(node: Node) -> frozenset[tuple[str, bytes]]:
    return frozenset(
        (name, value.SerializeToString(deterministic=True))
        for name, value in node.definition.attr.items()
        if name not in (SHAPES_ATTR, SOURCE_ATTR)
    )
