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
      spec: A nest of `tf.TensorSpec` or other type specs for one value.
      capacity: A send waits while this many values are waiting. None is unbounded.
      timeout: Seconds after which a wait raises DeadlineExceededError. None waits for ever.
      name: Makes this the host end of XlaSendToHost and XlaRecvFromHost with that `key`. Open
        channels with the same name and options are one queue.

    Raises:
      TypeError: `spec` is no nest of type specs, or has a resource or a quantized dtype.
      ValueError: `spec` holds no tensor, or an option is out of range.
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
        """Sends a copy of `value`, and waits for room if the channel is full.

        Args:
          value: A nest of tensors, arrays or Python values that fits `spec`.

        Raises:
          TypeError: `value` has another structure or dtype.
          ValueError: `value` has another shape, or a number that the dtype cannot hold.
          tf.errors.CancelledError: The channel is closed.
          tf.errors.DeadlineExceededError: `timeout` has passed.
        """
        self._send(value)

    def recv(self) -> Nest:
        """Takes the oldest value, and waits for one if there is none.

        Returns:
          The value, in the structure of `spec`.

        Raises:
          tf.errors.OutOfRangeError: The channel is closed and empty.
          tf.errors.DeadlineExceededError: `timeout` has passed.
        """
        return self._receive()

    def drain(self) -> Nest:
        """Takes all values that are waiting, and never waits itself.

        Returns:
          The structure of `spec`, with the values stacked along a new first axis.

        Raises:
          tf.errors.InvalidArgumentError: Dense tensors differ in shape. Then nothing is taken.
          TypeError: Values of this spec cannot be stacked.
        """
        return self._drain()

    def saved_children(self) -> dict[str, Any]:
        return self._as_functions("send", "recv")


class Outfeed(Endpoint):
    """A queue out of compiled code. It takes its structure and dtypes from the first value.

    Args:
      capacity: None is unbounded. A number makes `enqueue` wait for the reader.
      keep: "all", or "last" to drop the oldest value instead of waiting. Then `capacity` is the
        number of values kept, 1 by default.
      timeout: Seconds after which a wait raises DeadlineExceededError. None waits for ever.

    Raises:
      ValueError: An option is out of range.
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
        """Sends a copy of `value`, and waits for room if the outfeed is full.

        Args:
          value: A nest of tensors, arrays or Python values. Shapes may differ between values.

        Raises:
          TypeError: `value` has another structure or dtype than the first one.
          ValueError: `value` holds no tensor.
          tf.errors.CancelledError: The outfeed is closed.
          tf.errors.DeadlineExceededError: `timeout` has passed.
        """
        tensors = as_elements(value)
        signature = Signature.of(tensors, self._label)
        if not signature.specs:
            raise ValueError("The value holds no tensor")
        self._known.signature = (
            signature if self._known.signature is None else self._known.signature.merged(signature)
        )
        self._send(tensors)

    def dequeue(self) -> Nest:
        """Takes the oldest value, and waits for one if there is none.

        Returns:
          The value, in the structure of `spec`.

        Raises:
          tf.errors.OutOfRangeError: The outfeed is closed and empty.
          tf.errors.DeadlineExceededError: `timeout` has passed.
        """
        if tf.executing_eagerly() and not self._wait_for_signature():
            raise tf.errors.OutOfRangeError(
                None, None, "No value is left in an outfeed, which is closed"
            )
        return self._receive()

    def drain(self) -> Nest:
        """Takes all values that are waiting, and never waits itself.

        Returns:
          The structure of `spec`, with the values stacked along a new first axis. Before the
          first value, an empty vector.

        Raises:
          tf.errors.InvalidArgumentError: Dense tensors differ in shape. Then nothing is taken.
          TypeError: Values of this spec cannot be stacked.
        """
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
