"""Writes the graph after each pass, if TF_XLA_OPS_DUMP names a folder."""

import itertools
import os
import re
from collections.abc import Iterator

from tf_xla_ops import settings
from tf_xla_ops._planner.graph import Function, Node, Value

_plans = itertools.count(1)


class Dump:
    """One folder for each time that a function is planned, with a file for each pass."""

    def __init__(self, name: str, function: Function) -> None:
        self._function, self._steps = function, itertools.count()
        self._folder = settings.dump_folder()
        if self._folder is not None:
            self._folder /= (
                f"{os.getpid()}_{next(_plans)}_{re.sub(r'[^A-Za-z0-9_]', '', name)[:100]}"
            )
            self._folder.mkdir(parents=True, exist_ok=True)
        self.after("question")

    def after(self, step: str) -> None:
        if self._folder is not None:
            path = self._folder / f"{next(self._steps):02}_{step}.txt"
            path.write_text("".join(f"{line}\n" for line in lines_of(self._function)), "utf-8")


def lines_of(function: Function) -> Iterator[str]:
    names = {arg.output: f"arg{i}" for i, arg in enumerate(function.args)}
    yield f"takes {', '.join(f'{name}: {_type_of(value)}' for value, name in names.items())}"
    for node in function.nodes:
        names.update({v: f"{node.name}:{v.port}" if v.port else node.name for v in node.outputs})
        inputs = ", ".join(names[value] for value in node.inputs)
        types = ", ".join(map(_type_of, node.outputs))
        yield f"{node.name} = {node.op}({inputs}) -> ({types}){_placement_of(node)}"
        for attr, bodies in node.functions.items():
            for body in bodies:
                yield f"  {attr}:"
                yield from (f"    {line}" for line in lines_of(body))
    yield f"gives {', '.join(names[value] for value in function.results)}"


def _type_of(value: Value) -> str:
    return f"{value.dtype.name}{value.shape}{' varying' * value.facts.varying}"


def _placement_of(node: Node) -> str:
    if node.host is not None:
        return f"  # on the host: {node.host.value}"
    return "" if node.exact_after is None else "  # needs exact sizes"
