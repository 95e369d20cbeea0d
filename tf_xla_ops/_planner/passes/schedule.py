"""Sorts a function's nodes into stages that alternate between the host and XLA."""

from collections.abc import Collection

from tf_xla_ops._planner import traits
from tf_xla_ops._planner.graph import Function, Known, Node, Value
from tf_xla_ops._planner.passes.effects import Access, Order
from tf_xla_ops._planner.traits import Effect


class Schedule:
    """Even stages run on the host, and odd ones are compiled.

    Host nodes run as early as they can and the others as late as they can, which gives few parts
    and keeps producers beside their consumers, for XLA to fuse. `floating` nodes have no stage:
    each stage that needs one gets a copy. They are constants, sizes and reads of variables, which
    should not become outputs of a part.
    """

    def __init__(self, function: Function, host: Collection[Node]) -> None:
        self._function, self._host = function, host
        self.floating = _repeatable_reads(function) | set(filter(_is_cheap_size, function.nodes))
        # For each node, those before it, and by how many stages at least.
        self._gaps: dict[Node, dict[Node, int]] = {}
        self._add_dependencies()
        self.stage: dict[Node, int] = {}
        self._assign()

    def stages(self) -> list[list[Node]]:
        stages: list[list[Node]] = [[] for _ in range(max(self.stage.values(), default=-1) + 1)]
        for node, stage in self.stage.items():
            stages[stage].append(node)
        return stages

    def _add_dependencies(self) -> None:
        order = Order()
        # The users of a floating node inherit what it waits for, and the variables that it reads.
        inherited: dict[Node, tuple[set[Node], set[Value]]] = {}
        for node in self._function.nodes:
            before: set[Node] = set()
            reads: set[Value] = set()
            for value in node.inputs:
                if value.node in inherited:
                    before |= inherited[value.node][0]
                    reads |= inherited[value.node][1]
                elif value.node.op != "_Arg":
                    before.add(value.node)
            if node in self.floating:
                inherited[node] = before, reads.union(Access.of(node).reads)
                continue
            before |= order.add(node, reads)
            self._gaps[node] = {n: int((n in self._host) != (node in self._host)) for n in before}
            for source in node.exact_after or ():
                if source in self._gaps and source not in self._host:
                    self._gaps[node][source] = 2

    def _assign(self) -> None:
        for node, gaps in self._gaps.items():
            stage = max((self.stage[other] + gap for other, gap in gaps.items()), default=0)
            self.stage[node] = stage + (stage % 2 != (node not in self._host))
        compiled = [node for node in self._gaps if node not in self._host]
        latest = dict.fromkeys(compiled, max((self.stage[node] for node in compiled), default=1))
        for node, gaps in reversed(self._gaps.items()):
            self.stage[node] = stage = latest.get(node, self.stage[node])
            for other in gaps.keys() & latest.keys():
                latest[other] = min(latest[other], stage - gaps[other])


def _is_cheap_size(node: Node) -> bool:
    if node.op == "Const":
        return True
    if node.host or node.exact_after is not None or node.functions or not node.dtypes:
        return False
    return (
        node.traits.effect == Effect.NONE
        and all(facts.known < Known.AT_RUN_TIME and not facts.varying for facts in node.facts)
        and all(dtype.is_integer or dtype.is_bool for dtype in node.dtypes)
        and traits.has_cpu_kernel(node.definition)
    )


def _repeatable_reads(function: Function) -> set[Node]:
    """The reads whose value is used up before the variable may next change."""
    users = function.users()
    position: dict[Node | None, int] = {node: i for i, node in enumerate(function.nodes)}
    position[None] = len(function.nodes)
    later_writes: list[tuple[int, Access]] = []
    reads = set()
    for i, node in reversed(list(enumerate(function.nodes))):
        if node.op == "ReadVariableOp" and not node.host:
            readers = users.get(node.output, [])
            last_use = max((position[user] for user in readers), default=i)
            # A size that floats would take the read along, to wherever that is used.
            stays_near = not any(user and _is_cheap_size(user) for user in readers)
            if (stays_near or _has_fixed_shape(node, readers)) and not any(
                at < last_use and access.changes(node.inputs[0]) for at, access in later_writes
            ):
                reads.add(node)
        elif (access := Access.of(node)).writes or access.writes_any:
            later_writes.append((i, access))
    return reads


def _has_fixed_shape(read: Node, readers: list[Node | None]) -> bool:
    """Whether the cheap sizes among the readers give the same whenever the variable is read."""
    only_shapes = all(u.traits.shape_query for u in readers if u and _is_cheap_size(u))
    return only_shapes and bool(read.output.shape.is_fully_defined())
