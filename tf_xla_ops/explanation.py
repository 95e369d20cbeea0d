"""Shows what of a function is compiled, what runs on the host, and why."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf_xla_ops._compat import private
from tf_xla_ops._library import ops
from tf_xla_ops._planner import diagnostics
from tf_xla_ops._planner.diagnostics import HostRegion
from tf_xla_ops._planner.graph import DRIVER_ATTR, PART_ATTR
from tf_xla_ops._rehearsal import Rehearsal, question_about
from tf_xla_ops._tables import as_html, plural

# The attribute that `CustomCall::Explain` in cc/lowering gives a custom call.
_CHOICE = re.compile(r'choice = "(\S+) (\w+) (.*?): (.*?)"')


@dataclass(frozen=True)
class KernelChoice:
    """A compiled op that runs another kernel than XLA's."""

    op: str
    kernel: str
    why: str


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` has found. Print it, or leave it as a notebook cell's value.

    Attributes:
      name: The function's name.
      parts: How many programs XLA compiles for it.
      compiled_ops: The name of each op in those programs.
      host_regions: The groups of ops that run uncompiled, with their reasons and source lines.
      hlo: The text of the programs, as XLA is given them.
      refusals: What XLA said of the plans before this one.
    """

    name: str
    parts: int
    compiled_ops: tuple[str, ...]
    host_regions: tuple[HostRegion, ...]
    hlo: str
    refusals: tuple[str, ...] = ()

    @property
    def kernels(self) -> tuple[KernelChoice, ...]:
        """The compiled ops that run another kernel than XLA's."""
        # Each op that fuses into a call leaves a copy of that call behind.
        by_node = {node: KernelChoice(*parts) for node, *parts in _CHOICE.findall(self.hlo)}
        return tuple(by_node.values())

    def __repr__(self) -> str:
        lines = [self._summary(), f"Compiled: {_counted(self.compiled_ops)}", *self._kernel_lines()]
        lines += self._refusal_lines()
        for number, region in enumerate(self.host_regions, 1):
            lines += ["", f"Host region {number}, {_placement(region)}"]
            for label, entries in _details(region).items():
                lines += [
                    f"  {label if i == 0 else '':<7}{entry}" for i, entry in enumerate(entries)
                ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = [
            [_placement(region), *map("\n".join, _details(region).values())]
            for region in self.host_regions
        ]
        heading = ["Host region", "Ops", "Why", "Source", "Moves"]
        summary, compiled = html.escape(self._summary()), html.escape(_counted(self.compiled_ops))
        table = as_html([heading, *rows]) if rows else ""
        lines = [*self._kernel_lines(), *self._refusal_lines()]
        notes = "".join(f"<br>{html.escape(line)}" for line in lines)
        return f"<p><b>{summary}</b><br>Compiled: {compiled}{notes}</p>{table}"

    def _kernel_lines(self) -> list[str]:
        ops: dict[tuple[str, str], list[str]] = {}
        for choice in self.kernels:
            ops.setdefault((choice.kernel, choice.why), []).append(choice.op)
        return [f"  {_counted(names)}: {kernel}, as {why}" for (kernel, why), names in ops.items()]

    def _refusal_lines(self) -> list[str]:
        return [f"XLA refused: {text}" for text in self.refusals]

    def _summary(self) -> str:
        ops, parts = plural(len(self.compiled_ops), "op"), plural(self.parts, "compiled part")
        return f"{self.name}: {ops} in {parts}, {plural(len(self.host_regions), 'host region')}"


def explain(fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Explanation:
    """Shows how a call would run under `jit_compile=True`. None of its effects happen.

    Args:
      fn: A Python function, a `tf.function` or a Keras model.
      *args: The call's arguments. A `tf.TensorSpec` may stand for a tensor.
      **kwargs: Its keyword arguments.

    Returns:
      An `Explanation`, to print or to inspect.

    Raises:
      ValueError: If no plan compiles for these arguments. Errors of tracing `fn` pass through.
    """
    function = tf.function(
        getattr(fn, "python_function", fn), getattr(fn, "input_signature", None), jit_compile=True
    )
    concrete = function.get_concrete_function(*args, **kwargs)
    inputs = private.flat_inputs(concrete, args, kwargs)
    library = private.library_of(tf.compat.as_str(concrete.name))
    private.note_variables(library, concrete.graph)
    # Where a call would run: like other ops, it prefers a GPU.
    device = tf.identity(0.0).device
    on_accelerator = tf.DeviceSpec.from_string(device).device_type != "CPU"
    rehearsal = Rehearsal(private.stock_compiler_ir(device), "hlo", on_accelerator)
    plan, texts = rehearsal.compile(question_about(library, diagnostics.LIBRARY_FOLDERS), inputs)
    if not on_accelerator:
        with private.eager_mode():
            texts = [ops.txo_fuse(text).numpy() for text in texts]
    parts = sum(PART_ATTR in body.attrs for node in plan.walk() for body in node.bodies)
    return Explanation(
        name=getattr(fn, "__name__", type(fn).__name__),
        parts=parts if DRIVER_ATTR in plan.attrs else 1,
        compiled_ops=tuple(node.op for node in diagnostics.compiled_nodes(plan)),
        host_regions=tuple(diagnostics.host_regions(plan)),
        hlo=b"\n".join(texts).decode(),
        refusals=tuple(diagnostics.refusal_texts(rehearsal.refusals)),
    )


def _counted(ops: Iterable[str]) -> str:
    return (
        ", ".join(op if count == 1 else f"{op} x{count}" for op, count in Counter(ops).items())
        or "nothing"
    )


def _placement(region: HostRegion) -> str:
    return "outside the compiled parts" if region.splits else "called from compiled code"


def _details(region: HostRegion) -> dict[str, list[str]]:
    sizes = [
        "as many bytes as the data has" if n is None else f"{n:,} bytes"
        for n in (region.bytes_in, region.bytes_out)
    ]
    return {
        "ops": [_counted(region.ops)],
        "why": list(region.reasons),
        "at": list(region.source_lines),
        "moves": [f"{sizes[0]} in, {sizes[1]} out"],
    }
