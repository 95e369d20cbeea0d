"""Decides, for each node, whether XLA can have it."""

import tensorflow as tf

from tf_xla_ops._planner import traits
from tf_xla_ops._planner.graph import OUTSIDE_ATTR, Facts, Function, Node, Reason
from tf_xla_ops._planner.passes import regions, sizes
from tf_xla_ops._planner.passes.constants import constant_inputs
from tf_xla_ops._planner.passes.lessons import Lessons, Remedy, Retreat, runs_well_on_host
from tf_xla_ops._planner.passes.schedule import Schedule


def place(entry: Function, lessons: Lessons) -> None:
    """Sets `host`, `exact_after` and `facts` on nodes, and `splits` and `regions` on functions."""
    signature = [arg.output for arg in entry.args] + entry.results
    placer = _Placer(lessons, entry)
    entry.splits = any(value.dtype == tf.variant for value in signature) or not placer.fits_xla(
        entry, sizes.of_arguments(entry, lessons, splits=False)
    )
    if entry.splits:
        placer.place_driver(entry, sizes.of_arguments(entry, lessons, splits=True))


def driver_nodes(function: Function) -> set[Node]:
    """The host nodes that compiled code cannot call."""
    called = {node for region in function.regions for node in region}
    return {node for node in function.nodes if node.host is not None and node not in called}


class _Placer:
    def __init__(self, lessons: Lessons, entry: Function) -> None:
        self.lessons = lessons
        self.forced: dict[Node, Reason] = {}
        # Compiled code can take back a variable's value from a callback, but not another shape.
        self.has_resizable_variable = any(
            arg.is_variable and not arg.shapes[0].is_fully_defined() for arg in entry.args
        )

    def fits_xla(self, function: Function, args: list[Facts]) -> bool:
        """Places the function as one program, and returns whether it can be one."""
        self._place_nodes(function, args, splits=False)
        signature = [arg.output for arg in function.args] + function.results
        own = set(function.nodes)
        return not (
            driver_nodes(function)
            or any(value.dtype == tf.string for value in signature)
            or any(own.intersection(node.exact_after or ()) for node in function.nodes)
        )

    def place_driver(self, function: Function, args: list[Facts]) -> None:
        self._place_nodes(function, args, splits=True)
        while crossing := _lists_across_parts(function):
            self.forced.update(dict.fromkeys(crossing, Reason.SHARED_HANDLE))
            self._place_nodes(function, args, splits=True)
        for node in function.nodes:
            if node.host and node.traits.is_control_flow and not node.has(OUTSIDE_ATTR):
                for body in node.bodies:
                    self.place_driver(body, sizes.of_body_arguments(node, on_host=True))

    def _place_nodes(self, function: Function, args: list[Facts], splits: bool) -> None:
        function.splits = splits
        for arg, facts in zip(function.args, args, strict=True):
            arg.facts = [facts]
        while True:
            for node in function.nodes:
                node.host = node.exact_after = None
                if node.traits.is_control_flow:
                    self._place_control_flow(node, splits)
                    node.facts = sizes.of_control_flow(node, self.lessons)
                else:
                    self._place_op(node, splits)
                    node.facts = sizes.of_outputs(node)
            if not (shared := _sharing_lists_with_host(function)):
                break
            self.forced.update(dict.fromkeys(shared, Reason.SHARED_HANDLE))
        function.regions = regions.find(function, self._must_split)

    def _must_split(self, node: Node) -> bool:
        lessons = self.lessons
        by_refusal = lessons.remedy_for(node) == Remedy.SPLIT or lessons.retreat != Retreat.NONE
        may_resize = node.traits.foreign and self.has_resizable_variable
        # Compiled code calls only CPU kernels, whereas a driver has the GPU's too.
        return by_refusal or may_resize or traits.needs_gpu_kernel(node.definition)

    def _place_op(self, node: Node, splits: bool) -> None:
        if node.op == "Const":
            return
        reason = self._objection(node) or self._objection_to_op(node)
        if reason is not None and _can_move(node, reason):
            node.host = reason
        elif self.lessons.remedy_for(node) == Remedy.EXACT_SIZES:
            # Whatever computes its inputs may have made them dynamic.
            producers = {value.node for value in node.inputs if value.node.inputs}
            node.exact_after = sizes.sources_of(node.inputs) | producers
        elif self._would_compile_per_value(node, splits):
            node.host = Reason.NEEDS_CONSTANT
        elif not (node.traits.padding or node.traits.kept) and sizes.meets_dynamic_size(node):
            if runs_well_on_host(node) and not any(value.facts.exact for value in node.inputs):
                node.host = Reason.DYNAMIC_INPUT
            else:
                node.exact_after = sizes.sources_of(node.inputs)

    def _objection(self, node: Node) -> Reason | None:
        """What holds for ops, loops and branches alike."""
        if node in self.forced:
            return self.forced[node]
        if node.has(OUTSIDE_ATTR):
            return Reason.ASKED
        if any(value.facts.unusable for value in node.inputs):
            return Reason.UNUSABLE_VARIABLE
        if self.lessons.remedy_for(node) >= Remedy.HOST:
            padding = node.name in self.lessons.padding_refused
            return Reason.DYNAMIC_INPUT if padding else Reason.REFUSED
        gives_up = Retreat.NO_CONTROL_FLOW if node.traits.control else Retreat.NOTHING_COMPILED
        return Reason.REFUSED if self.lessons.retreat >= gives_up else None

    def _objection_to_op(self, node: Node) -> Reason | None:
        row = node.traits
        if row.check == "condition":
            return Reason.CHECK
        if node.op == "TxoSegmentRows" or _awaits_open_shapes(node):
            return Reason.UNKNOWN_SHAPE
        has_strings = any(value.dtype == tf.string for value in [*node.inputs, *node.outputs])
        if not traits.has_lowering(node.definition):
            return Reason.STRINGS if has_strings else Reason.NO_KERNEL
        if row.control == "call":
            return None
        if has_strings:
            return Reason.STRINGS
        if row.wrong_for_complex and node.dtypes[0].is_complex:
            return Reason.WRONG_FOR_DTYPE
        # As in `tf.repeat`. Compiled, it would have room for the bounds of all its axes.
        follows_moved_op = self.lessons.varying_inputs and sizes.meets_dynamic_size(node)
        if node.name in self.lessons.large_masks or (row.mask and follows_moved_op):
            return Reason.LARGE_MASK
        if _grows_a_list(node):
            return Reason.GROWING_LIST
        if row.foreign and self.has_resizable_variable:
            return Reason.MAY_RESIZE
        if row.dynamic and self.lessons.retreat >= Retreat.NO_DYNAMIC_SIZES:
            return Reason.UNKNOWN_SHAPE
        return None

    def _would_compile_per_value(self, node: Node, splits: bool) -> bool:
        # A sparse matrix's shape is data in name only.
        return (
            (splits or bool(self.lessons.varying_inputs))
            and sizes.lacks_constant(node, constant_inputs(node))
            and node.op != "SparseTensorDenseMatMul"
            and runs_well_on_host(node)
        )

    def _place_control_flow(self, node: Node, splits: bool) -> None:
        if node.has(OUTSIDE_ATTR):
            node.host = Reason.ASKED
            return
        args = sizes.of_body_arguments(node, on_host=False)
        fit = [self.fits_xla(body, args) for body in node.bodies]
        reason = self._objection(node)
        if not all(fit) or tf.string in node.dtypes or _condition_writes(node):
            reason = Reason.HOST_INSIDE
        elif sizes.may_change_shape(node) if node.is_loop else _ranks_differ(node):
            reason = Reason.UNKNOWN_SHAPE
        elif self._would_compile_per_value(node, splits):
            reason = reason or Reason.NEEDS_CONSTANT
        if reason is not None and _can_move(node, reason):
            node.host = reason
            return
        inner = [n.exact_after for b in node.bodies for n in b.nodes if n.exact_after is not None]
        if inner:
            node.exact_after = frozenset().union(*inner)


def _can_move(node: Node, reason: Reason) -> bool:
    allowed = reason in (Reason.ASKED, Reason.SHARED_HANDLE, Reason.HOST_INSIDE)
    has_kernel = traits.has_cpu_kernel(node.definition) or traits.needs_gpu_kernel(node.definition)
    return (allowed or not node.traits.kept) and has_kernel


def _awaits_open_shapes(node: Node) -> bool:
    """Whether an op that takes its results from the host lacks shapes for them."""
    if node.attr("need").s == b"same_shape" or node.op == "XlaHostCompute":
        return False
    from_host = node.traits.python == "own" or node.traits.route
    return bool(from_host) and any(value.has_open_shape for value in node.outputs)


def _grows_a_list(node: Node) -> bool:
    if node.op == "EmptyTensorList":
        most = node.inputs[1].node.constant_value()
        return most is not None and bool(most < 0)
    return node.op == "TensorListResize" or bool(node.attr("resize_if_index_out_of_bounds").b)


def _condition_writes(node: Node) -> bool:
    """XLA drops what a loop's condition writes."""
    conditions = node.functions.get("cond", [])
    return any(n.traits.effect == traits.Effect.WRITES for c in conditions for n in c.walk())


def _ranks_differ(branch: Node) -> bool:
    columns = zip(*(body.results for body in branch.bodies), strict=True)
    return any(len({value.shape.rank for value in column} - {None}) > 1 for column in columns)


def _list_groups(function: Function) -> list[set[Node]]:
    """The sets of nodes that lists, and other variant tensors, connect."""
    pairs = [(v.node, n) for n in function.nodes for v in n.inputs if v.dtype == tf.variant]
    pairs += [(v.node, v.node) for v in function.results if v.dtype == tf.variant]
    return regions.components(pairs)


def _sharing_lists_with_host(function: Function) -> list[Node]:
    """A list cannot cross between XLA and the host, so one side has all its ops."""
    returned = {value.node for value in function.results if value.dtype == tf.variant}

    def is_on_host(node: Node) -> bool:
        at_the_edge = node.op == "_Arg" or node in returned
        return node.host is not None or (function.splits and at_the_edge)

    groups = [group for group in _list_groups(function) if any(map(is_on_host, group))]
    return _movable_nodes(groups)


def _lists_across_parts(function: Function) -> list[Node]:
    groups = [group for group in _list_groups(function) if _movable_nodes([group])]
    stage = Schedule(function, driver_nodes(function)).stage if groups else {}
    return _movable_nodes([g for g in groups if len({stage.get(node) for node in g}) > 1])


def _movable_nodes(groups: list[set[Node]]) -> list[Node]:
    compiled = (
        n for group in groups for n in group if n.op not in ("_Arg", "Const") and not n.host
    )
    return [node for node in compiled if traits.has_cpu_kernel(node.definition)]
