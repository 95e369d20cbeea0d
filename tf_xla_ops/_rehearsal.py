"""Goes through a launch without running the function, to show its plan and its programs."""

import contextlib
import hashlib
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import tensorflow as tf

from tf_xla_ops import _planner
from tf_xla_ops._compat import private
from tf_xla_ops._compat.private import CompilerIr, FunctionDefLibrary, NameAttrList
from tf_xla_ops._library import ops
from tf_xla_ops._planner import serialization
from tf_xla_ops._planner.graph import (
    DRIVER_ATTR,
    PART_ATTR,
    Function,
    Node,
    Value,
)
from tf_xla_ops._planner.message import Question, Refusal, RefusalKind
from tf_xla_ops._planner.passes.effects import Access

_TEXT_STAGES = ("hlo", "hlo_no_metadata", "optimized_hlo", "stablehlo")
_STAND_IN_SIZE = 8
_TABLE_READS = ("LookupTableFindV2", "LookupTableSizeV2")

# None where a value could only be had by running an effect.
type Rehearsed = tf.Tensor | None


def question_about(library: FunctionDefLibrary, library_folders: tuple[str, ...] = ()) -> Question:
    """With `library_folders`, each node has its innermost source line outside them."""
    traced = [library.function[0].signature.name] if library_folders else []
    with private.eager_mode():
        (question,) = ops.txo_question(
            library.SerializeToString(), list(library_folders), traced
        ).numpy()
    return Question.parse(question)


def compiler_ir(
    stock: CompilerIr,
    on_accelerator: bool,
    name: str,
    args: list[Any],
    captured: list[Any],
    stage: str,
) -> bytes:
    question = question_about(private.library_of(name))
    rehearsal, inputs = Rehearsal(stock, stage, on_accelerator), [*args, *captured]
    if not _planner.plan(question)[1] and rehearsal.program_of(question.functions) is None:
        try:
            return stock(name, args, captured, stage)
        except ValueError:
            if len(inputs) != len(question.functions.function[0].signature.input_arg):
                raise
    texts = rehearsal.compile(question, inputs)[1]
    if len(texts) != 1 and stage not in _TEXT_STAGES:
        raise ValueError(
            f"{name} has {len(texts)} compiled parts, which only a stage of text can show"
        )
    return b"\n".join(texts)


class Rehearsal:
    """Goes through a call without its effects, to learn the shapes that reach each part."""

    def __init__(self, stock: CompilerIr, stage: str, on_accelerator: bool) -> None:
        self.stock, self.stage, self.on_accelerator = stock, stage, on_accelerator
        self.refusals: list[Refusal] = []  # Also those of parts.

    def compile(self, question: Question, inputs: list[Any]) -> tuple[Function, list[bytes]]:
        """The plan that XLA accepts, and the IR of each of its programs."""
        flat, with_token = question.functions, False
        function, _ = _planner.plan(question)
        while DRIVER_ATTR not in function.attrs:
            try:
                planned = serialization.serialize(function, flat)
                return function, [self._ir(planned, inputs, with_token)]
            except ValueError as error:
                text = str(error).removeprefix("Failed getting HLO text: '").removesuffix("'")
                (message,) = ops.txo_refusal(text).numpy()
                refusal = Refusal.from_message(NameAttrList.FromString(message))
                if refusal.kind == RefusalKind.NEEDS_TOKEN and not with_token:
                    with_token = True
                    continue
                question.refusals.append(refusal)
                self.refusals.append(refusal)
                function, is_new = _planner.plan(question)
                if not is_new:
                    raise
        texts: list[bytes] = []
        self._run(function, [_tensor_for(value) for value in inputs], flat, texts, [])
        return function, texts

    def program_of(
        self, flat: FunctionDefLibrary, with_token: bool = False
    ) -> FunctionDefLibrary | None:
        """None if the functions would go to XLA unchanged."""
        (program,) = ops.txo_make_program(
            flat.SerializeToString(), self.on_accelerator, with_token
        ).numpy()
        return FunctionDefLibrary.FromString(program) if program else None

    def _ir(self, flat: FunctionDefLibrary, inputs: list[Any], with_token: bool) -> bytes:
        program = _named_by_content(self.program_of(flat, with_token) or flat)
        signature = program.function[0].signature
        program.function[0].attr["_XlaMustCompile"].b = True
        tensors = [_tensor_for(value) for value in inputs]
        if len(signature.input_arg) > len(inputs):
            tensors = [*_with_placeholders(tensors), tf.zeros([], tf.int64)]
        with private.defined(program):
            return self.stock(signature.name, tensors, [], self.stage)

    def _run(
        self,
        function: Function,
        inputs: list[Rehearsed],
        flat: FunctionDefLibrary,
        texts: list[bytes],
        wanted: list[Value],
    ) -> list[Rehearsed]:
        """Runs only what the parts and the `wanted` values need, and gives those values."""
        values = dict(zip((arg.output for arg in function.args), inputs, strict=True))
        callers = [node for node in function.nodes if any(map(_is_part, node.walk()))]
        needed = function.ancestors([*wanted, *(v for node in callers for v in node.inputs)])
        for node in function.nodes:
            if node not in needed and node not in callers:
                continue
            given = [values[value] for value in node.inputs]
            if node.functions:
                outputs = self._run_bodies(node, given, flat, texts, node in needed)
            else:
                outputs = _run_op(node, given)
            for value, output in zip_longest(node.outputs, outputs):
                values[value] = _stand_in(value) if output is None else output
        return [values[value] for value in wanted]

    def _run_bodies(
        self,
        node: Node,
        inputs: list[Rehearsed],
        flat: FunctionDefLibrary,
        texts: list[bytes],
        is_needed: bool,
    ) -> list[Rehearsed]:
        """A loop's first turn and every branch stand for the rest."""
        args = inputs[len(inputs) - len(node.body_inputs) :]
        # In this order a loop's body comes last, and gives the results.
        for body in sorted(node.bodies, key=lambda body: body in node.functions.get("body", ())):
            results = self._run(body, args, flat, texts, body.results if is_needed else [])
            if _is_part(node):
                texts += self._part(node, args, flat)
        return results

    def _part(self, call: Node, inputs: list[Rehearsed], flat: FunctionDefLibrary) -> list[bytes]:
        """Gives the call the plan that XLA accepts for its part."""
        (part,) = call.bodies
        if all(value is not None for value in inputs):
            with contextlib.suppress(ValueError):
                question = question_about(serialization.serialize(part, flat))
                plan, texts = self.compile(question, inputs)
                if question.refusals:
                    call.functions["f"] = [plan]
                return texts
        names = ", ".join(dict.fromkeys(node.op for node in part.walk()))
        return [f"// A part of {names} gets its shapes only when the host has run.\n".encode()]


def _is_part(node: Node) -> bool:
    return any(PART_ATTR in body.attrs for body in node.bodies)


def _run_op(node: Node, inputs: list[Rehearsed]) -> list[Rehearsed]:
    has_effect = Access.of(node).ordered and node.op not in _TABLE_READS
    if has_effect or any(value is None for value in inputs):
        return []
    try:
        return private.run_node(node.definition, inputs, len(node.dtypes))
    except tf.errors.OpError, ValueError:  # Stand-ins need not fit together.
        return []


def _named_by_content(library: FunctionDefLibrary) -> FunctionDefLibrary:
    """TensorFlow remembers the graph of a name even after its function has been removed."""
    digest = hashlib.sha256(library.SerializeToString(deterministic=True)).hexdigest()[:12]
    # The others, such as those of datasets, are as they were traced.
    entry, *others = (function.signature.name for function in library.function)
    planned = {entry, *(name for name in others if name.startswith("txo_"))}
    for function in library.function:
        callees = (
            callee
            for node in function.node_def
            for value in node.attr.values()
            for callee in (value.func, *value.list.func)
        )
        for named in (function.signature, *callees):
            if named.name in planned:
                named.name += f"_{digest}"
    return library


def _stand_in(value: Value) -> Rehearsed:
    if value.shape.rank is None or not value.dtype.is_numpy_compatible:
        return None
    return _tensor_for(tf.TensorSpec(value.shape, value.dtype))


def _tensor_for(value: Any) -> tf.Tensor:
    if not isinstance(value, tf.TensorSpec):
        return value
    return tf.zeros([_STAND_IN_SIZE if size is None else size for size in value.shape], value.dtype)


def _with_placeholders(tensors: list[tf.Tensor]) -> Iterator[tf.Tensor]:
    """As the launch does, passes each resource under a name that says which input it is."""
    for i, tensor in enumerate(tensors):
        yield ops.txo_placeholder(tensor, input=i) if tensor.dtype == tf.resource else tensor
