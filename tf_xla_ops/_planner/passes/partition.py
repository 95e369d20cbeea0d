"""Turns each function that must be split into a driver: host nodes and calls of compiled parts."""

from collections.abc import Collection

import tensorflow as tf

from tf_xla_ops._planner.graph import (
    DRIVER_ATTR,
    PART_ATTR,
    STOCK_OP_ATTR,
    VARYING_ATTR,
    Function,
    Node,
    Reason,
    Value,
    attr_value,
)
from tf_xla_ops._planner.passes import regions
from tf_xla_ops._planner.passes.constants import constant_args
from tf_xla_ops._planner.passes.lessons import runs_well_on_host
from tf_xla_ops._planner.passes.schedule import Schedule


def partition(entry: Function) -> bool:
    for function in [function for function in entry.planned_functions() if function.splits]:
        _DriverBuilder(function).build()
    if entry.splits:
        entry.attrs = {DRIVER_ATTR: attr_value(True)}
    return entry.splits


def _is_worth_compiling(nodes: Collection[Node]) -> bool:
    def computes(node: Node) -> bool:
        if node.op == "Const":
            return False
        if node.traits.is_control_flow or not runs_well_on_host(node):
            return True
        values = [*node.inputs, *node.outputs]
        real = any(value.dtype.is_floating or value.dtype.is_complex for value in values)
        bookkeeping = node.traits.moves or node.traits.for_host
        decision = node.dtypes == [tf.bool] and all(value.shape.rank == 0 for value in values)
        return (real or node.op == "TxoSegmentReduce") and not (bookkeeping or decision)

    return any(computes(node) for node in nodes)


class _DriverBuilder:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.schedule = Schedule(function, {node for node in function.nodes if node.host})
        self.position = {node: i for i, node in enumerate(function.nodes)}
        self.cut_off = {source for node in function.nodes for source in node.exact_after or ()}
        self.nodes: list[Node] = []
        # Where each of the function's values is in the driver.
        self.values = {arg.output: arg.output for arg in function.args}

    def build(self) -> None:
        stages = [self._with_floating(nodes) for nodes in self.schedule.stages()]
        stages.append(self._with_floating([], self.function.results))
        last_use = {v: i for i, nodes in enumerate(stages) for node in nodes for v in node.inputs}
        last_use.update(dict.fromkeys(self.function.results, len(stages)))
        for i, nodes in enumerate(stages):
            if i % 2 == 1 and i < len(stages) - 1 and _is_worth_compiling(nodes):
                fixed = (node for node in nodes if node not in self.schedule.floating)
                self._add_part(
                    nodes, {v for n in fixed for v in n.outputs if last_use.get(v, i) > i}
                )
            else:
                self._add_host_nodes(nodes)
        self.function.nodes = self.nodes
        self.function.results = [self.values[value] for value in self.function.results]

    def _with_floating(self, nodes: list[Node], values: Collection[Value] = ()) -> list[Node]:
        """`nodes` and the floating nodes that they or `values` need, in program order."""
        chosen = set(nodes)
        pending = [*values, *(value for node in nodes for value in node.inputs)]
        while pending:
            node = pending.pop().node
            if node in self.schedule.floating and node not in chosen:
                chosen.add(node)
                pending += node.inputs
        return sorted(chosen, key=self.position.__getitem__)

    def _add_host_nodes(self, nodes: list[Node]) -> None:
        for node in nodes:
            inputs = [self.values[value] for value in node.inputs]
            copy = node.copy(inputs)
            # The plugin's kernel is several times faster.
            if node.op == "Where" and inputs[0].dtype == tf.bool and not node.traits.kept:
                copy = Node.make("TxoWhere", node.name, inputs, node.shapes).standing_for(node)
                copy.set_attr(STOCK_OP_ATTR, node.op)
            is_cut_off = node in self.cut_off and node.traits.dynamic
            copy.host = node.host or (Reason.UNKNOWN_SHAPE if is_cut_off else None)
            self.nodes.append(copy)
            self.values.update(zip(node.outputs, copy.outputs, strict=True))

    def _add_part(self, nodes: list[Node], needed: set[Value]) -> None:
        part, inputs, outputs = regions.extract(nodes, needed)
        part.attrs[PART_ATTR] = attr_value(True)
        varying = [i for i, value in enumerate(inputs) if value.facts.varying]
        if varying and all(node.exact_after is None for node in nodes):
            constant = constant_args(part)
            part.attrs[VARYING_ATTR] = attr_value([i for i in varying if i not in constant])
        call = Node.make(
            "StatefulPartitionedCall", f"txo_part_{len(self.nodes)}",
            [self.values[value] for value in inputs], [value.shape for value in outputs],
            Tin=[value.dtype for value in inputs], Tout=[value.dtype for value in outputs],
            _XlaMustCompile=True,
        )  # fmt: skip
        call.functions["f"] = [part]
        self.nodes.append(call)
        self.values.update(zip(outputs, call.outputs, strict=True))
