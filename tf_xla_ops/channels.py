"""Queues between compiled code and the host."""

from typing import Any, Literal

import tensorflow as tf

from tf_xla_ops._endpoint import Endpoint
from tf_xla_ops._library import ops
from tf_xla_ops._signature import Signature
from tf_xla_ops._tensors import Nest, as_elements


class Channel(Endpoint):
    """A queue that compiled code, uncompiled code and any thread can send to and receive from.

    Args:
      spec: A nest of `tf.TensorSpec` for one value.
      capacity: A send waits while this many values are waiting. None is unbounded.
      timeout: Seconds after which a wait raises DeadlineExceededError. None waits for ever.
      name: Makes this the host end of XlaSendToHost and XlaRecvFromHost with that `key`. Open
        channels with the same name and options are one queue.
    """

    def __init__(
        self,
        spec: Nest,
        capacity: int | None = None,
        timeout: float | None = None,
        name: str | None = None,
    ) -> None:
        label = f"channel '{name}'" if name else "an unnamed channel"
        super().__init__(label, Signature(spec, label), capacity, timeout, name)

    def send(self, value: Nest) -> None:
        """Sends a copy of `value`. Raises CancelledError if the channel is closed."""
        self._send(value)

    def recv(self) -> Nest:
        """The oldest value. Raises OutOfRangeError if the channel is closed and empty."""
        return self._receive()

    def drain(self) -> Nest:
        """Takes all waiting values, stacked along a new first axis, without waiting."""
        return self._drain()

    def saved_children(self) -> dict[str, Any]:
        return self._as_functions("send", "recv")


class Outfeed(Endpoint):
    """A queue out of compiled code. It takes its structure and dtypes from the first value.

    Args:
      capacity: None is unbounded. A number makes `enqueue` wait for the reader.
      keep: "all", or "last" to drop the oldest value instead of waiting. Then `capacity` is the
        number of values kept, 1 by default.
      timeout: Seconds after which a wait raises DeadlineExceededError.
    """

    def __init__(
        self,
        capacity: int | None = None,
        keep: Literal["all", "last"] = "all",
        timeout: float | None = None,
    ) -> None:
        if keep not in ("all", "last"):
            raise ValueError(f"keep must be 'all' or 'last', not {keep!r}")
        if keep == "last" and capacity is None:
            capacity = 1
        super().__init__("an outfeed", None, capacity, timeout, drop_oldest=keep == "last")

    def enqueue(self, value: Nest) -> None:
        """Sends a copy of `value`."""
        tensors = as_elements(value)
        signature = Signature.of(tensors, self._label)
        if not signature.specs:
            raise ValueError("The value holds no tensor")
        self._known.signature = (
            signature if self._known.signature is None else self._known.signature.merged(signature)
        )
        self._send(tensors)

    def dequeue(self) -> Nest:
        """The oldest value. Raises OutOfRangeError if the outfeed is closed and empty."""
        if tf.executing_eagerly() and not self._wait_for_signature():
            raise tf.errors.OutOfRangeError(
                None, None, "No value is left in an outfeed, which is closed"
            )
        return self._receive()

    def drain(self) -> Nest:
        """Takes all values that have come, stacked along a new first axis, without waiting."""
        if self._known.signature is None and tf.executing_eagerly():
            return tf.zeros([0])
        return self._drain()

    def saved_children(self) -> dict[str, Any]:
        return self._as_functions("enqueue", "dequeue")

    def _receive_shapes(self) -> list[tf.TensorShape]:
        # A reader may be waiting before a value of a new shape has been traced.
        if tf.executing_eagerly():
            return [tf.TensorShape(None)] * len(self.signature.shapes)
        return self.signature.shapes

    def _wait_for_signature(self) -> bool:
        if self._known.signature is None:
            # No value has this dtype and shape, so this waits for the first and takes nothing.
            nothing = tf.zeros([0] * 7, tf.bool)
            ops.txo_receive(self._handle(), True, [nothing], [tf.bool], [None], "same_shape")
        return self._known.signature is not None
