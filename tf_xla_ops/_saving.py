"""Stores plans in a SavedModel, for programs that load only the op library and so have no planner.

A compiled function gets its first plan, and fallbacks: for each refusal that it has met in this
process, and for those that other shapes or values may bring. cc/launch/message.cc picks among them.
"""

from collections.abc import Iterator
from dataclasses import replace

from tf_xla_ops import _planner
from tf_xla_ops._compat import private
from tf_xla_ops._compat.private import FunctionDef, FunctionDefLibrary, NodeDef
from tf_xla_ops._planner import history, serialization, traits
from tf_xla_ops._planner.graph import DRIVER_ATTR, PART_ATTR, SAVED_ANSWER_ATTR, Function
from tf_xla_ops._planner.history import Refusals
from tf_xla_ops._planner.message import Answer, Fallback, Question, Refusal, RefusalKind
from tf_xla_ops._planner.passes.constants import constant_args
from tf_xla_ops._rehearsal import question_about

# Every fallback is a copy of its function, so parts of parts of parts get none.
_DEEPEST_PART = 2
_CARRIER = "txo_plan"


def attach_plans(library: FunctionDefLibrary) -> None:
    drop_plans(library)
    _drop_repeated_shapes(library)
    by_name = {function.signature.name: function for function in library.function}
    answers = {
        name: _saved_answer(question_about(private.library_of(name, by_name.__getitem__)))
        for name, function in by_name.items()
        if private.must_compile(function) and not _only_calls_compiled(function)
    }
    for name, answer in answers.items():
        if answer.functions or answer.fallbacks:
            _carrier(by_name[name]).attr[SAVED_ANSWER_ATTR].s = answer.serialize()


def drop_plans(library: FunctionDefLibrary) -> None:
    """A model that was loaded has those of its last saving."""
    for function in library.function:
        for node in function.node_def:
            node.attr.pop(SAVED_ANSWER_ATTR, None)


def _drop_repeated_shapes(library: FunctionDefLibrary) -> None:
    """Saving appends a node's shapes to those that it had declared, and loading warns of both."""
    for function in library.function:
        for node in function.node_def:
            if "_output_shapes" in node.attr and private.find_op(node.op):
                del node.attr["_output_shapes"].list.shape[: -len(traits.output_names(node))]


def _carrier(function: FunctionDef) -> NodeDef:
    """A node to hold the plan, as TensorFlow refuses to load a function with an unknown attribute.

    It is a control output, because a session's optimiser may remove any other node.
    """
    for node in function.node_def:
        if node.name == _CARRIER:
            return node
    function.signature.control_output.append(_CARRIER)
    function.control_ret[_CARRIER] = _CARRIER
    return function.node_def.add(name=_CARRIER, op="NoOp")


def _only_calls_compiled(function: FunctionDef) -> bool:
    """A signature's wrapper, say. cc/launch/plan.cc runs it as it is, so it needs no plan."""
    return all(
        node.op in ("Identity", "NoOp") or private.must_compile(node) for node in function.node_def
    )


def _saved_answer(question: Question) -> Answer:
    function, changed = _planner.plan(question)
    if any(node.traits.python for node in function.walk()):
        return Answer()
    return _Foresight(question, depth=0).answer((), function, changed)


class _Foresight:
    """Plans one function, or one part, for the refusals that it may meet."""

    def __init__(self, question: Question, depth: int) -> None:
        self.question, self.depth = question, depth
        self.met = history.recall(question)

    def answer(self, refusals: Refusals, plan: Function, changed: bool) -> Answer:
        """For the `plan` that follows `refusals`."""
        functions = serialization.serialize(plan, self.question.functions)
        is_program = DRIVER_ATTR not in plan.attrs
        fallbacks = self._fallbacks(refusals, plan, functions) if is_program else []
        if changed and self.depth < _DEEPEST_PART:
            self._prepare_parts(functions)
        return Answer(functions if changed else None, fallbacks=tuple(fallbacks))

    def _fallbacks(
        self, refusals: Refusals, plan: Function, refused: FunctionDefLibrary
    ) -> list[Fallback]:
        general = []
        for kinds, guesses in _foreseen(plan, {refusal.kind for refusal in refusals}):
            answers = (self._after((*refusals, *guess), refused) for guess in guesses)
            if answer := next(filter(None, answers), None):
                general.append(Fallback(kinds, answer))
        exact = []
        for *earlier, last in self.met:
            if tuple(earlier) != refusals or not (answer := self._after((*earlier, last), refused)):
                continue
            if not any(last.kind in other.kinds and other.answer == answer for other in general):
                exact.append(Fallback((last.kind,), answer, last.nodes, last.inputs))
        return exact + general

    def _after(self, refusals: Refusals, refused: FunctionDefLibrary) -> Answer | None:
        """None if the planner gives up, or comes back to the `refused` plan."""
        plan, is_new = _planner.plan(replace(self.question, refusals=list(refusals)))
        if not is_new or serialization.serialize(plan, self.question.functions) == refused:
            return None
        return self.answer(refusals, plan, changed=True)

    def _prepare_parts(self, functions: FunctionDefLibrary) -> None:
        """Each part is a launch of its own, which XLA may refuse."""
        by_name = {function.signature.name: function for function in functions.function}
        for part in functions.function[1:]:
            if PART_ATTR not in part.attr:
                continue
            question = question_about(private.library_of(part.signature.name, by_name.__getitem__))
            as_planned = serialization.parse(question.functions)
            answer = _Foresight(question, self.depth + 1).answer((), as_planned, changed=False)
            if answer.fallbacks:
                part.attr[SAVED_ANSWER_ATTR].s = answer.serialize()


def _foreseen(
    program: Function, had: set[RefusalKind]
) -> Iterator[tuple[tuple[RefusalKind, ...], list[Refusals]]]:
    """Kinds of refusal that a program may meet, each with refusals to plan for in their place."""
    compiled = [node for node in program.walk() if node.host is None]
    kind = RefusalKind.TOO_MUCH_PADDING
    if kind not in had and (masks := tuple(node.name for node in compiled if node.traits.mask)):
        yield (kind,), [(Refusal(kind, nodes=masks),)]
    kind = RefusalKind.VARYING_VALUES
    if kind not in had and (constants := tuple(constant_args(program))):
        yield (kind,), [(Refusal(kind, inputs=constants),)]
    if any(node.traits.dynamic or node.traits.is_control_flow for node in compiled):
        # A refusal that names no node makes the planner retreat: first from sizes that depend on
        # data, and then from compiled loops and branches.
        vague = Refusal(RefusalKind.OTHER)
        yield (RefusalKind.OTHER, RefusalKind.NEEDS_EXACT_SIZES), [(vague,), (vague, vague)]
