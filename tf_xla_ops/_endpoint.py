"""What channels and feeds share: a queue in the op library, and its ways into a function."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import tensorflow as tf

from tf_xla_ops import _feed_loop
from tf_xla_ops._compat import autograph_rules, datasets, resources
from tf_xla_ops._library import bridge, ops
from tf_xla_ops._signature import Signature
from tf_xla_ops._tensors import Nest

for _op in ("TxoReceive", "TxoDrain"):
    tf.no_gradient(_op)


@dataclass
class _Cell:
    signature: Signature | None


class Endpoint(resources.Resource):
    """A first-in, first-out queue of nests of tensors."""

    def __init__(
        self,
        label: str,
        signature: Signature | None,
        capacity: int | None,
        timeout: float | None = None,
        name: str | None = None,
        drop_oldest: bool = False,
    ) -> None:
        if capacity is not None and (int(capacity) != capacity or capacity < 1):
            raise ValueError(f"capacity must be a positive integer or None, not {capacity!r}")
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout must be seconds or None, not {timeout!r}")
        if signature is not None and not signature.specs:
            raise ValueError(f"The spec of {label} holds no tensor")
        super().__init__(device="CPU")
        self._label = label
        # An outfeed learns its signature from what it is sent. Its stand-ins share this.
        self._known = _Cell(signature)
        self._attrs = {
            "dtypes": signature.dtypes if signature else [],
            "shapes": signature.shapes if signature else [],
            "key": name or "",
            "label": label,
            "capacity": int(capacity or 0),
            "drop_oldest": drop_oldest,
            "timeout": -1.0 if timeout is None else timeout,
        }
        with tf.init_scope(), tf.device("CPU"):
            self.adopt(self.create())

    @property
    def spec(self) -> Nest:
        """The nest of specs of one value; None until an outfeed has seen one."""
        return self._known.signature and self._known.signature.structure

    def close(self) -> None:
        """Ends all waits. What has been sent can still be received; further sends raise."""
        ops.txo_close(self._handle())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Nest]:
        """Yields values as they come, until the queue is closed and empty."""
        if not tf.executing_eagerly():
            raise TypeError(
                f"In a tf.function, loop over {self._label} with a plain `for` statement, "
                "or `for ... in enumerate(...)`, and with AutoGraph on"
            )
        try:
            while self._wait_for_signature():
                # Ctrl-C would otherwise strike most often between the queue and the loop's body.
                bridge.set_in_turn(True)
                received, tensors = self.try_receive()
                if not received:
                    return
                yield self.signature.pack(tensors)
        finally:
            bridge.set_in_turn(False)

    def __repr__(self) -> str:
        return f"<{self._label}>"

    def argument_type(self) -> _EndpointType:
        return _EndpointType(self)

    def handle_for_saved_function(self, spec: Nest) -> tf.Tensor | None:
        saved, known = None if spec is None else Signature(spec, self._label), self._known.signature
        if len(self.handles()) != 1 or (saved and known and not saved.may_fit(known)):
            return None
        self._known.signature = known or saved
        return self.handles()[0]

    def create(self) -> tf.Tensor:
        return ops.txo_channel(**self._attrs, anonymous=tf.executing_eagerly())

    @property
    def signature(self) -> Signature:
        if self._known.signature is None:
            raise ValueError(f"Nothing has been sent to {self._label}, so its structure is unknown")
        return self._known.signature

    def try_receive(
        self, wanted: Any = True, like: Sequence[tf.Tensor] = (), need: str = "value_or_end"
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Whether a value came, and its tensors. With `like`, takes only those shapes."""
        shapes = self._receive_shapes()
        received, tensors = ops.txo_receive(
            self._handle(),
            wanted,
            list(like),
            self.signature.dtypes,
            shapes,
            "same_shape" if like else need,
        )
        return received, tensors

    def is_known_to_be_empty(self) -> bool:
        return False

    def last_turn(self, with_collectives: bool) -> Self | None:
        """An endpoint that a loop goes on with when this one has ended."""
        return None

    def kind(self) -> Hashable:
        """What a trace depends on, beside the signature."""
        return type(self).__name__

    def handles(self) -> list[tf.Tensor]:
        return [self.resource_handle]

    def stand_in(self, handles: Sequence[tf.Tensor | None]) -> Self:
        """An endpoint like this one, for other handles."""
        other = copy.copy(self)
        other.adopt(handles[0])
        return other

    def _handle(self) -> tf.Tensor:
        return self.resource_handle

    def _receive_shapes(self) -> list[tf.TensorShape]:
        return self.signature.shapes

    def _wait_for_signature(self) -> bool:
        """False if no value will ever come."""
        return True

    def _send(self, value: Nest) -> None:
        ops.txo_send(self._handle(), self.signature.tensors_of(value))

    def _receive(self) -> Nest:
        _, tensors = self.try_receive(need="value")
        return self.signature.pack(tensors)

    def _drain(self) -> Nest:
        if not _can_be_stacked(self.signature):
            raise TypeError(f"Cannot stack the values of {self._label}; take them one at a time")
        # The components of a ragged tensor cannot be stacked, so those come one by one.
        signature, outputs = self.signature, []
        shapes = iter(self._receive_shapes())
        for leaf in signature.leaves:
            for spec in tf.nest.flatten(leaf, expand_composites=True):
                shape = next(shapes)
                outputs.append((spec.dtype, shape) if spec is leaf else None)
        stacks = iter(
            ops.txo_drain(
                self._handle(),
                [tf.string if output is None else output[0] for output in outputs],
                [[] if output is None else output[1] for output in outputs],
                [i for i, output in enumerate(outputs) if output is None],
            )
        )
        leaves = [_stacked(leaf, stacks) for leaf in signature.leaves]
        return tf.nest.pack_sequence_as(signature.structure, leaves)

    def _as_functions(self, send: str | None, receive: str) -> dict[str, Any]:
        """This object's methods for a SavedModel."""
        functions = {"close": tf.function(lambda: self.close(), input_signature=[])}
        if self._known.signature is not None:
            functions[receive] = tf.function(lambda: self._receive(), input_signature=[])
            if _can_be_stacked(self.signature):
                functions["drain"] = tf.function(lambda: self._drain(), input_signature=[])
            if send:
                functions[send] = tf.function(
                    lambda value: self._send(value), input_signature=[self.spec]
                )
        return functions


def _can_be_stacked(signature: Signature) -> bool:
    return tf.variant not in signature.dtypes and all(map(datasets.can_batch, signature.leaves))


def _stacked(leaf: tf.TypeSpec, stacks: Iterator[tf.Tensor]) -> Any:
    """All drained values of `leaf`, from as many of TxoDrain's results as it has components."""
    if isinstance(leaf, tf.TensorSpec):
        return next(stacks)
    one = Signature(leaf, "a drained value")
    if not one.specs:
        return None

    def parse(texts: list[tf.Tensor]) -> Any:
        tensors = map(tf.io.parse_tensor, texts, one.dtypes, strict=True)
        return one.pack(list(map(tf.ensure_shape, tensors, one.shapes, strict=True)))

    texts = [next(stacks) for _ in one.specs]
    stack = partial(tf.map_fn, parse, texts, fn_output_signature=leaf)
    if not isinstance(leaf, tf.SparseTensorSpec) or leaf.shape.rank is None:
        return stack()
    # TensorFlow cannot stack no sparse tensors.
    batches = tf.SparseTensorSpec([None, *leaf.shape], leaf.dtype)
    return tf.cond(tf.size(texts[0]) > 0, stack, lambda: datasets.empty_batch(batches))


class _EndpointType(resources.ResourceType):
    """Makes an endpoint a run-time argument, so that another of its kind needs no new trace."""

    def __init__(self, endpoint: Endpoint) -> None:
        count = len(endpoint.handles())
        super().__init__(count)
        self._model = endpoint.stand_in([None] * count)
        self._kind = endpoint.kind()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _EndpointType) or other._kind != self._kind:
            return False
        mine, theirs = self._model._known.signature, other._model._known.signature
        return mine is None or theirs is None or mine == theirs

    def __hash__(self) -> int:
        return hash(self._kind)

    def __repr__(self) -> str:
        return f"{type(self._model).__name__}({self._model.spec})"

    def is_subtype_of(self, other: Any) -> bool:
        return self == other

    def most_specific_common_supertype(self, others: Sequence[Any]) -> _EndpointType | None:
        return self if all(self == other for other in others) else None

    def cast(self, value: Endpoint, context: Any) -> Endpoint:
        return value

    def is_settled(self) -> bool:
        return self._model._known.signature is not None

    def saved_spec(self) -> Nest:
        return self._model.spec

    def handles_of(self, value: Endpoint) -> list[tf.Tensor]:
        # The trace has seen what this function sends, and a new outfeed has not.
        value._known.signature = value._known.signature or self._model._known.signature
        return value.handles()

    def from_handles(self, handles: list[tf.Tensor]) -> Endpoint:
        return self._model.stand_in(handles)


autograph_rules.overload_for_loop(Endpoint, _feed_loop.for_stmt, _feed_loop.Enumerated)
