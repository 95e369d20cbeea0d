"""Shows how the calls of a compiled function have run, and what was compiled for them."""

import html
import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf_xla_ops import _monitor, _tables
from tf_xla_ops._compat import private, trace_reports
from tf_xla_ops._compat.private import NameAttrList
from tf_xla_ops._library import ops
from tf_xla_ops._planner import diagnostics
from tf_xla_ops._tables import Table, plural

_KERAS_STEPS = {"fit": "train_function", "evaluate": "test_function", "predict": "predict_function"}
_FUNCTIONS = (tf.types.experimental.PolymorphicFunction, tf.types.experimental.ConcreteFunction)


@dataclass(frozen=True)
class Compilation:
    """One request to XLA. `refusal` is its answer, if it made no program."""

    part: str
    cause: str
    seconds: float
    from_cache: bool
    refusal: str


@dataclass(frozen=True)
class Counts:
    """A call that is no hit has compiled something, or has run `uncompiled` in whole or in part."""

    name: str
    calls: int
    hits: int  # All the compiled code that they needed was ready.
    padded: int
    uncompiled: int
    seconds: float  # Without those below.
    seconds_compiling: float  # And planning.


@dataclass(frozen=True, repr=False)
class Stats(Counts):
    """The totals. Print it, or leave it as a notebook cell's value.

    `parts` has each function, followed by the parts that it is split into, whose times are among
    its own. `compilations` has the last 200 of each trace.
    """

    traces: int
    parts: tuple[Counts, ...]
    compilations: tuple[Compilation, ...]

    def __repr__(self) -> str:
        return "\n\n".join([self._summary(), *map(_tables.as_text, self._tables())])

    def _repr_html_(self) -> str:
        tables = "".join(map(_tables.as_html, self._tables()))
        return f"<p><b>{html.escape(self._summary())}</b></p>{tables}"

    def _summary(self) -> str:
        return (
            f"{self.name}: {plural(self.calls, 'call')} of {plural(self.traces, 'trace')}, "
            f"{self.uncompiled:,} uncompiled, {plural(len(self.compilations), 'compilation')}"
        )

    def _tables(self) -> Iterator[Table]:
        if self.parts:
            heading = ["Part", "Calls", "Hits", "Padded", "Uncompiled", "Running", "Compiling"]
            yield [heading, *map(_row_of_part, self.parts)]
        if self.compilations:
            yield [["Compiled", "Time", "Cause"], *map(_row_of_compilation, self.compilations)]


def stats(fn: Any) -> Stats:
    """Shows how the calls of a function have run so far, and what was compiled for them.

    Args:
      fn: A `tf.function` with `jit_compile=True`, whose gradients count too. For any other
        `tf.function`, the compiled ones in it count. For a Keras model, the steps of `fit`,
        `evaluate` and `predict` since its last `compile` do.

    Returns:
      The `Stats`, to print or to inspect.

    Raises:
      TypeError: If `fn` is none of these.
    """
    labels = dict(_labelled_functions(fn))
    with private.eager_mode():
        serialized = ops.txo_records(tf.constant(list(labels), tf.string)).numpy()
    total: Counter[str] = Counter()
    parts: dict[str, Counter[str]] = defaultdict(Counter)
    compilations: dict[int, Compilation] = {}
    for (name, label), record in zip(
        labels.items(), map(NameAttrList.FromString, serialized), strict=True
    ):
        for part in record.attr["parts"].list.func:
            counts = {key: value.i for key, value in part.attr.items()}
            parts[_part_name(label, part)].update(counts)
            if not part.name:
                total.update(counts)
        for entry in record.attr["compilations"].list.func:
            compilations[entry.attr["number"].i] = _compilation(_part_name(label, entry), entry)
        total["traces"] += _monitor.with_gradients(name)[0] == name
    return Stats(
        **vars(_counts(getattr(fn, "__name__", None) or tf.compat.as_str(fn.name), total)),
        traces=total["traces"],
        parts=tuple(_counts(name, counts) for name, counts in sorted(parts.items())),
        compilations=tuple(compilations[number] for number in sorted(compilations)),
    )


def _labelled_functions(fn: Any) -> Iterator[tuple[str, str]]:
    """The name of each function that a launch may have run for `fn`, and what to call it."""
    if isinstance(fn, _FUNCTIONS):
        for traced in trace_reports.launched_by(fn):
            for name in _monitor.with_gradients(traced):
                yield name, diagnostics.python_name(name)
    elif all(hasattr(fn, attribute) for attribute in _KERAS_STEPS.values()):
        for label, attribute in _KERAS_STEPS.items():
            for function in _functions_behind(getattr(fn, attribute)):
                yield from ((name, label) for name in trace_reports.launched_by(function))
    else:
        raise TypeError(f"stats needs a tf.function or a Keras model, not {type(fn).__name__}")


def _functions_behind(step: Any) -> Iterator[Any]:
    """Keras keeps its `tf.function`s in the closures of plain functions."""
    pending, seen = [step], set()
    while pending:
        found = pending.pop()
        if isinstance(found, _FUNCTIONS):
            yield found
        elif inspect.isfunction(found) and found not in seen:
            seen.add(found)
            pending += inspect.getclosurevars(found).nonlocals.values()


def _part_name(label: str, message: NameAttrList) -> str:
    return f"{label}, part {message.name}" if message.name else label


def _counts(name: str, counts: Counter[str]) -> Counts:
    calls = {key: counts[key] for key in ("calls", "hits", "padded", "uncompiled")}
    compiling = counts["nanos_compiling"] / 1e9
    return Counts(
        name, **calls, seconds=counts["nanos"] / 1e9 - compiling, seconds_compiling=compiling
    )


def _compilation(part: str, message: NameAttrList) -> Compilation:
    fields = message.attr
    cause, refusal = (fields[key].s.decode(errors="replace") for key in ("cause", "refusal"))
    return Compilation(part, cause, fields["nanos"].i / 1e9, fields["from_cache"].b, refusal)


def _row_of_part(part: Counts) -> list[str]:
    counts = (part.calls, part.hits, part.padded, part.uncompiled)
    times = (part.seconds, part.seconds_compiling)
    return [part.name, *(f"{count:,}" for count in counts), *map(_milliseconds, times)]


def _row_of_compilation(compilation: Compilation) -> list[str]:
    cause = compilation.cause
    if compilation.from_cache:
        cause += " (found in the cache)"
    if compilation.refusal:
        cause += f" (refused: {compilation.refusal})"
    return [compilation.part, _milliseconds(compilation.seconds), cause]


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.1f} ms"
