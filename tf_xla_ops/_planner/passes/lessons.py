"""Turns XLA's refusals into decisions about nodes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from tf_xla_ops import settings
from tf_xla_ops._planner import traits
from tf_xla_ops._planner.graph import KEEPS_PADDING_ATTR, Function, Node
from tf_xla_ops._planner.message import Refusal, RefusalKind


class Remedy(IntEnum):
    """What is tried for a node, each when the one before has been refused too."""

    NONE = 0
    EXACT_SIZES = 1  # Only for a node that should stay compiled.
    HOST = 2
    SPLIT = 3  # On the host, and not called from compiled code.


class Retreat(IntEnum):
    """What is tried for the whole function, after refusals that no node can answer for."""

    NONE = 0
    NO_DYNAMIC_SIZES = 1
    NO_CONTROL_FLOW = 2
    NOTHING_COMPILED = 3
    GIVE_UP = 4


@dataclass
class Lessons:
    remedies: Counter[str] = field(default_factory=Counter)  # By node name.
    padding_refused: set[str] = field(default_factory=set)
    large_masks: set[str] = field(default_factory=set)
    unusable_inputs: set[int] = field(default_factory=set)
    varying_inputs: set[int] = field(default_factory=set)  # Their values keep changing.
    retreat: Retreat = Retreat.NONE

    def remedy_for(self, node: Node) -> Remedy:
        return Remedy(self.remedies[node.name])


def learn(function: Function, refusals: Sequence[Refusal]) -> Lessons:
    lessons = Lessons()
    nodes = {node.name: node for node in function.walk()} if refusals else {}
    for refusal in refusals:
        if refusal.kind == RefusalKind.UNUSABLE_VARIABLE:
            repeated = lessons.unusable_inputs.issuperset(refusal.inputs)
            lessons.unusable_inputs.update(refusal.inputs)
            if repeated:
                lessons.retreat = Retreat.GIVE_UP
            continue
        if refusal.kind == RefusalKind.VARYING_VALUES:
            if lessons.varying_inputs:
                lessons.retreat = max(lessons.retreat, Retreat.NOTHING_COMPILED)
            lessons.varying_inputs.update(refusal.inputs)
            continue
        # An error names a node and the loops around it: blame the innermost with a remedy left.
        named = [nodes[name] for name in refusal.nodes if name in nodes]
        if refusal.kind == RefusalKind.TOO_MUCH_PADDING:
            _learn_of_masks([node for node in named if node.traits.mask], lessons)
            continue
        # A CPU's compiler has no collectives, and does not say which it has met.
        collectives = [node.name for node in nodes.values() if node.traits.collective]
        if not all(map(lessons.remedies.get, collectives)) and (
            not named or any(node.traits.collective for node in named)
        ):
            lessons.remedies |= Counter(dict.fromkeys(collectives, Remedy.HOST))
            continue
        named.sort(key=lambda node: sum(1 for _ in node.walk()))
        blamed = next((node for node in named if _next_remedy(node, lessons)), None)
        if named and named[0].traits.kept:
            lessons.retreat = Retreat.GIVE_UP
        elif blamed is None:
            lessons.retreat = Retreat(min(lessons.retreat + 1, Retreat.GIVE_UP))
        else:
            lessons.remedies[blamed.name] = _next_remedy(blamed, lessons)
            if refusal.kind == RefusalKind.NEEDS_EXACT_SIZES:
                lessons.padding_refused.add(blamed.name)
    return lessons


def _learn_of_masks(masks: list[Node], lessons: Lessons) -> None:
    for mask in masks:
        # Strict mode wants one program, and a mask that is blamed twice could not be moved.
        if settings.is_strict() or mask.name in lessons.large_masks:
            mask.set_attr(KEEPS_PADDING_ATTR, True)
        else:
            lessons.large_masks.add(mask.name)


def runs_well_on_host(node: Node) -> bool:
    """Whether it may move there without need. CPU kernels mostly lack the other image layouts."""
    layout = node.attr("data_format").s
    ordinary = not (node.traits.stays or node.traits.kept) and layout in (b"", b"NHWC", b"NDHWC")
    return ordinary and traits.has_cpu_kernel(node.definition)


def _next_remedy(node: Node, lessons: Lessons) -> Remedy:
    tried = lessons.remedy_for(node)
    if tried == Remedy.NONE and not runs_well_on_host(node):
        return Remedy.EXACT_SIZES
    if tried == Remedy.SPLIT or node.op == "Const" or not traits.has_cpu_kernel(node.definition):
        return Remedy.NONE
    return max(Remedy.HOST, Remedy(tried + 1))
