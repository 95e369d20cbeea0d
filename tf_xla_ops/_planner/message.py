"""What the launch and the planner tell each other; cc/launch/message.h is the other side.

Each message is a NameAttrList, with these fields as its attributes.
"""

from dataclasses import dataclass, field
from enum import Enum

from tf_xla_ops._compat.private import AttrValue, FunctionDefLibrary, NameAttrList

VERSION = 2


class RefusalKind(Enum):
    OTHER = "other"
    NEEDS_EXACT_SIZES = "needs_exact_sizes"
    NEEDS_TOKEN = "needs_token"  # The launch deals with this one itself.
    UNUSABLE_VARIABLE = "unusable_variable"
    TOO_MUCH_PADDING = "too_much_padding"
    VARYING_VALUES = "varying_values"


@dataclass(frozen=True)
class Refusal:
    """Why XLA could not compile an earlier plan; see cc/lowering/refusal.h."""

    kind: RefusalKind
    text: str = ""
    nodes: tuple[str, ...] = ()
    inputs: tuple[int, ...] = ()
    summary: str = ""  # One line of the text.

    @classmethod
    def from_message(cls, message: NameAttrList) -> Refusal:
        return cls(
            RefusalKind(message.name),
            message.attr["text"].s.decode(errors="replace"),
            tuple(name.decode(errors="replace") for name in message.attr["nodes"].list.s),
            tuple(message.attr["inputs"].list.i),
            message.attr["summary"].s.decode(errors="replace"),
        )


@dataclass
class Question:
    """`functions` are flat (cc/passes/flatten.h), and have shapes (cc/passes/infer_shapes.h)."""

    functions: FunctionDefLibrary
    refusals: list[Refusal] = field(default_factory=list)
    has_sources: bool = False

    @property
    def name(self) -> str:
        return str(self.functions.function[0].signature.name)

    @classmethod
    def parse(cls, serialized: bytes) -> Question:
        attrs = NameAttrList.FromString(serialized).attr
        if attrs["version"].i != VERSION:
            raise RuntimeError(
                f"The op library sends messages of version {attrs['version'].i}, but this package "
                f"reads version {VERSION}. Load only the library of the installed package"
            )
        return cls(
            FunctionDefLibrary.FromString(attrs["functions"].s),
            [Refusal.from_message(message) for message in attrs["refusals"].list.func],
            attrs["has_sources"].b,
        )


@dataclass(frozen=True)
class Fallback:
    """The answer to a refusal of one of these kinds. With no nodes or no inputs, it is for any."""

    kinds: tuple[RefusalKind, ...]
    answer: Answer
    nodes: tuple[str, ...] = ()
    inputs: tuple[int, ...] = ()

    def to_message(self) -> NameAttrList:
        attrs = {
            "kinds": AttrValue(list={"s": [kind.value.encode() for kind in self.kinds]}),
            "answer": AttrValue(s=self.answer.serialize()),
            "nodes": AttrValue(list={"s": [name.encode() for name in self.nodes]}),
            "inputs": AttrValue(list={"i": self.inputs}),
        }
        return NameAttrList(name="fallback", attr=attrs)


@dataclass(frozen=True)
class Answer:
    functions: FunctionDefLibrary | None = None  # None if there is nothing to change.
    notice: str = ""  # A line for the user's log.
    # To be asked again, with each node's innermost source line outside these folders.
    library_folders: tuple[str, ...] = ()
    # Only in an answer that is saved. A launch takes the first that fits its refusal.
    fallbacks: tuple[Fallback, ...] = ()

    def serialize(self) -> bytes:
        functions = self.functions or FunctionDefLibrary()
        attrs = {
            "version": AttrValue(i=VERSION),
            "functions": AttrValue(s=functions.SerializeToString(deterministic=True)),
            "fallbacks": AttrValue(list={"func": [f.to_message() for f in self.fallbacks]}),
            "notice": AttrValue(s=self.notice.encode()),
            "library_folders": AttrValue(list={"s": [f.encode() for f in self.library_folders]}),
        }
        return bytes(NameAttrList(name="answer", attr=attrs).SerializeToString(deterministic=True))
