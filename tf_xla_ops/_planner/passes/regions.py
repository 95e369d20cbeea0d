"""Finds host nodes that compiled code can call without being split, and folds them into calls."""

from collections.abc import Callable, Collection, Iterable

import tensorflow as tf

from tf_xla_ops import _callbacks
from tf_xla_ops._planner.graph import OUTSIDE_ATTR, SHOWN_ATTR, STOCK_OP_ATTR, Function, Node, Value
from tf_xla_ops._planner.passes.effects import Access
from tf_xla_ops._planner.traits import Effect


def components(pairs: Iterable[tuple[Node, Node]]) -> list[set[Node]]:
    groups: dict[Node, set[Node]] = {}
    for a, b in pairs:
        small, large = sorted((groups.setdefault(a, {a}), groups.setdefault(b, {b})), key=len)
        if small is not large:
            large |= small
            groups.update(dict.fromkeys(small, large))
    return list({id(group): group for group in groups.values()}.values())


def find(function: Function, must_split: Callable[[Node], bool]) -> list[list[Node]]:
    """Groups of host nodes, in program order, that take and give only what XLA can hold."""
    host = dict.fromkeys(node for node in function.nodes if node.host is not None)
    if not host:
        return []
    finder = _Finder(function, must_split)
    found: list[list[Node]] = []
    for whole in _connected(host, lambda value: True):
        # Failing that, settle for the smallest groups that keep strings and open sizes inside.
        pieces = (
            [whole]
            if finder.is_callable(whole)
            else _connected(whole, lambda v: not _can_return(v))
        )
        found += [
            sorted(piece, key=finder.position.__getitem__)
            for piece in pieces
            if finder.is_callable(piece)
        ]
    return found


def extract(
    nodes: list[Node], used_outside: Collection[Value]
) -> tuple[Function, list[Value], list[Value]]:
    """A function of copies of `nodes`, the values that it takes, and those that it gives."""
    function = Function([], [], [])
    copies: dict[Value, Value] = {}
    inputs: list[Value] = []

    def add(node: Node) -> None:
        for value in node.inputs:
            if value not in copies and value.node.op == "Const":
                add(value.node)
            elif value not in copies:
                inputs.append(value)
                function.args.append(Node.argument(value.dtype, value.shape))
                copies[value] = function.args[-1].output
        function.nodes.append(node.copy([copies[value] for value in node.inputs]))
        copies.update(zip(node.outputs, function.nodes[-1].outputs, strict=True))

    for node in nodes:
        add(node)
    outputs = [value for node in nodes for value in node.outputs if value in used_outside]
    function.results = [copies[value] for value in outputs]
    return function, inputs, outputs


def fold_regions(entry: Function) -> bool:
    """Replaces each region that placement has found by a call, in the place of its last node."""
    functions = [function for function in entry.planned_functions() if function.regions]
    for function in functions:
        _fold(function)
    return bool(functions)


def outside_call(function: Function, inputs: list[Value], guard: Node | None = None) -> Node:
    """A node that runs `function` on the host. For a `guard`, only if inputs[0] has a False."""
    last, shapes = function.nodes[-1], [value.shape for value in function.results]
    call = Node.make(
        "TxoOutsideCall", last.name, inputs, shapes, shapes=shapes, skip_if_first=guard is not None,
        Tin=[value.dtype for value in inputs], Tout=[value.dtype for value in function.results],
    )  # fmt: skip
    call.functions["f"] = [function]
    if guard is not None:
        call.set_attr(STOCK_OP_ATTR, guard.op)
        if [node.traits.check for node in function.nodes if node.op != "Const"] == ["condition"]:
            shown = guard.attr("summarize").i
            call.set_attr(SHOWN_ATTR, shown if shown >= 0 else tf.int32.max)
    return call


def _fold(function: Function) -> None:
    regions, function.regions = function.regions, []
    users = function.users()
    calls: dict[Node, Node] = {}
    moved: dict[Value, Value] = {}
    for region in regions:
        members = set(region)
        used = {
            value
            for node in region
            for value in node.outputs
            if not members.issuperset(users.get(value, []))
        }
        body, inputs, outputs = extract(region, used)
        guard = _lone_assert(region, inputs) if not outputs else None
        if guard is not None:
            first = inputs.index(guard.inputs[0])
            inputs.insert(0, inputs.pop(first))
            body.args.insert(0, body.args.pop(first))
        calls[region[-1]] = outside_call(body, inputs, guard)
        moved.update(zip(outputs, calls[region[-1]].outputs, strict=True))
    folded = {node for region in regions for node in region[:-1]}
    function.nodes = [calls.get(node, node) for node in function.nodes if node not in folded]
    function.replace_uses(moved)


def _lone_assert(region: list[Node], inputs: list[Value]) -> Node | None:
    effects = [node for node in region if Access.of(node).ordered]
    is_lone = [node.traits.check for node in effects] == ["condition"]
    return effects[0] if is_lone and effects[0].inputs[0] in inputs else None


def _can_return(value: Value) -> bool:
    return value.dtype in _callbacks.DTYPES and value.shape.is_fully_defined()


def _connected(nodes: Collection[Node], joins: Callable[[Value], bool]) -> list[set[Node]]:
    pairs = [(v.node, node) for node in nodes for v in node.inputs if v.node in nodes and joins(v)]
    return components([(node, node) for node in nodes] + pairs)


def _cannot_be_called(node: Node) -> bool:
    """Code that uses variables is faster between parts, and callbacks on tensors often do."""
    row = node.traits
    uses_variables = row.effect in (Effect.READS, Effect.WRITES)
    return uses_variables or row.python in ("eager", "own") or row.control == "call"


class _Finder:
    def __init__(self, function: Function, must_split: Callable[[Node], bool]) -> None:
        self.nodes, self.must_split = function.nodes, must_split
        self.position = {node: i for i, node in enumerate(function.nodes)}
        self.users = function.users()

    def is_callable(self, group: set[Node]) -> bool:
        last = max(self.position[node] for node in group)
        for node in group:
            if any(_cannot_be_called(inner) or self.must_split(inner) for inner in node.walk()):
                return False
            if node.functions and not node.has(OUTSIDE_ATTR):
                return False
            if not all(value.node in group or self._can_pass(value) for value in node.inputs):
                return False
            for value in node.outputs:
                outside = [user for user in self.users.get(value, []) if user not in group]
                if outside and not _can_return(value):
                    return False
                if any(user is not None and self.position[user] < last for user in outside):
                    return False
        # Moving the group's effects to its end must not take them past another, nor past a read
        # of a variable that they may write.
        effects = {self.position[node]: Access.of(node) for node in group}
        first = min((i for i, access in effects.items() if access.ordered), default=last)
        writes = any(access.writes_any for access in effects.values())
        between = (Access.of(node) for node in self.nodes[first:last] if node not in group)
        return not any(access.ordered or (writes and access.reads) for access in between)

    @staticmethod
    def _can_pass(value: Value) -> bool:
        if value.dtype == tf.resource:
            return value.node.op == "_Arg" and not value.facts.variable
        return value.dtype in _callbacks.DTYPES or value.node.op == "Const"
