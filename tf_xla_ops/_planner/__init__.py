"""Automatic outside compilation: decides what of a function runs on the host, and rewrites it so.

cc/launch asks when a function with jit_compile=True first runs, and again if XLA refuses the
result. Host nodes whose results have fixed sizes become calls from within the compiled program. If
others remain, the function becomes a driver that runs them between compiled parts.

The planner knows only what the question says. It may be called on any of TensorFlow's threads, so
it must run no op.
"""

from dataclasses import replace

import numpy as np

from tf_xla_ops import settings
from tf_xla_ops._planner import diagnostics, history, passes, serialization
from tf_xla_ops._planner.dump import Dump
from tf_xla_ops._planner.graph import OUTSIDE_ATTR, PART_ATTR, Function
from tf_xla_ops._planner.message import Answer, Question
from tf_xla_ops._planner.passes import lessons


def plan(question: Question) -> tuple[Function, bool]:
    """The function as it should run, and whether that is anything new to try."""
    function = serialization.parse(question.functions)
    if settings.keeps_all_stock() and not any(
        node.traits.own or node.has(OUTSIDE_ATTR) for node in function.walk()
    ):
        return function, False
    dump = Dump(question.name, function)

    def run(steps: tuple[passes.Pass, ...]) -> bool:
        changed = False
        for step in steps:
            changed |= step(function)
            dump.after(step.__name__)
        return changed

    changed = run(passes.REWRITES)
    learnt = lessons.learn(function, question.refusals)
    if learnt.retreat == lessons.Retreat.GIVE_UP:
        return function, False
    is_part = PART_ATTR in function.attrs
    changed |= run(passes.placing(learnt))
    if is_part and question.refusals and _only_calls_a_part(function):
        # That part would be the refused one again, without its lessons, and so on for ever.
        return plan(replace(question, refusals=[*question.refusals, question.refusals[-1]]))
    return function, changed or bool(question.refusals)


def _only_calls_a_part(function: Function) -> bool:
    nodes = [node for node in function.nodes if node.op != "Const"]
    return len(nodes) == 1 and any(PART_ATTR in body.attrs for body in nodes[0].bodies)


def answer(question: Question) -> Answer:
    if question.refusals:
        history.remember(question)
    function, changed = plan(question)
    if not changed:
        return Answer()
    if settings.is_strict() and diagnostics.automatic_nodes(function):
        if not question.has_sources:
            return Answer(library_folders=diagnostics.LIBRARY_FOLDERS)
        raise settings.HostRegionError(diagnostics.strict_error(question, function))
    functions = serialization.serialize(function, question.functions)
    return Answer(functions, diagnostics.notice(question, function))


def answer_launch(question: np.ndarray) -> list[np.ndarray]:
    return [np.frombuffer(answer(Question.parse(question.tobytes())).serialize(), np.uint8)]
