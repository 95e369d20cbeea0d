"""Shows that a list which may grow never does, so that its loop can stay compiled."""

from collections.abc import Iterator

from tf_xla_ops._planner.graph import Function, Node, Value

_MAY_GROW = "resize_if_index_out_of_bounds"


def fix_sizes(entry: Function) -> bool:
    changed = False
    for loop in entry.walk():
        if loop.op in ("While", "StatelessWhile"):
            for write in _writes_in_range(loop):
                write.set_attr(_MAY_GROW, False)
                changed = True
    return changed


def _writes_in_range(loop: Node) -> Iterator[Node]:
    (body,), (condition,) = loop.functions["body"], loop.functions["cond"]
    places = {arg.output: i for i, arg in enumerate(body.args)}
    for place, start in enumerate(loop.inputs):
        # The body must do nothing to the list but set items, or it might shrink.
        writes, value = [], body.results[place]
        while value.node.traits.sets_list_item:
            writes.append(value.node)
            value = value.node.inputs[0]
        if start.node.op != "TensorListReserve" or places.get(value) != place:
            continue
        for write in writes:
            if write.attr(_MAY_GROW).b and write.inputs[1] in places:
                counter = condition.args[places[write.inputs[1]]].output
                limits = (_outside(limit, loop) for limit in _limits(counter, condition.results[0]))
                if any(_is_at_most(limit, start.node.inputs[1]) for limit in limits):
                    yield write


def _limits(counter: Value, proceed: Value) -> Iterator[Value]:
    """What the counter is below whenever `proceed` is true."""
    node = proceed.node
    if node.op == "LogicalAnd":
        for part in node.inputs:
            yield from _limits(counter, part)
    elif node.op == "Less" and node.inputs[0] == counter:
        yield node.inputs[1]


def _outside(value: Value, loop: Node) -> Value:
    """The loop's input, if `value` is an argument of its condition that no turn changes."""
    (body,), (condition,) = loop.functions["body"], loop.functions["cond"]
    for i, arg in enumerate(condition.args):
        if arg.output == value and body.results[i] == body.args[i].output:
            return loop.inputs[i]
    return value


def _is_at_most(limit: Value, size: Value) -> bool:
    known = limit.node.constant_value(), size.node.constant_value()
    return limit == size if known[0] is None or known[1] is None else bool(known[0] <= known[1])
