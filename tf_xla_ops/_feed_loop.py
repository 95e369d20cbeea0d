"""AutoGraph's `for value in feed`: a loop that ends with the data, and never by an error."""

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tf_xla_ops._compat import autograph_rules, private


class Enumerated:
    """What `enumerate(feed)` gives in a `tf.function`."""

    def __init__(self, feed: Any, start: int = 0) -> None:
        self.feed, self.start = feed, start

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        return enumerate(self.feed, self.start)


def for_stmt(
    source: Any,
    extra_test: Callable[[], Any] | None,
    body: Callable[[Any], None],
    get_state: Callable[[], tuple[Any, ...]],
    set_state: Callable[[tuple[Any, ...]], None],
    names: tuple[str, ...],
    options: dict[str, Any],
) -> None:
    """The arguments are those of AutoGraph's `for_stmt`."""
    feed = source.feed if isinstance(source, Enumerated) else source
    if tf.executing_eagerly():
        private.python_for_stmt(source, extra_test, body, None, None)
        return
    if feed.is_known_to_be_empty():
        return

    # Each turn ends by receiving the next value, unless the loop would stop and lose it.
    turn = tf.constant(0, tf.int64)
    with_collectives = False

    def wanted() -> tf.Tensor:
        limit = options.get("maximum_iterations")
        proceed = tf.convert_to_tensor(True if extra_test is None else extra_test())
        return proceed if limit is None else proceed & (turn < tf.cast(limit, tf.int64))

    received, tensors = feed.try_receive(wanted())

    def get_all() -> tuple[Any, ...]:
        return (turn, received, tuple(tensors), *get_state())

    def set_all(state: tuple[Any, ...]) -> None:
        nonlocal turn, received, tensors
        turn, received, tensors, *others = state
        set_state(tuple(others))

    def loop(step: Callable[[], None]) -> None:
        all_names = ("<turn>", "<received>", "<next value>", *names)
        private.while_stmt(lambda: received, step, get_all, set_all, all_names, dict(options))

    def one_value() -> None:
        nonlocal turn, received, tensors, with_collectives
        value = feed.signature.pack(tensors)
        body((turn + source.start, value) if isinstance(source, Enumerated) else value)
        ops = private.op_types_in(tf.compat.v1.get_default_graph())
        with_collectives = any(op.startswith("Collective") for op in ops)
        turn += 1
        received, tensors = feed.try_receive(wanted(), like=tensors if in_runs else ())

    def values_of_one_shape() -> None:
        # XLA needs fixed shapes, so a run of equal ones is one compiled loop, and only a change of
        # shape, such as a short last batch, goes back to the host.
        nonlocal received, tensors
        loop(one_value)
        received, tensors = feed.try_receive(wanted())

    # Strings keep the loop on the host anyway, and ragged values seldom come in runs of one shape.
    in_runs = (
        feed.signature.is_dense
        and all(tensor.dtype.is_numeric or tensor.dtype.is_bool for tensor in tensors)
        and not all(tensor.shape.is_fully_defined() for tensor in tensors)
    )
    loop(values_of_one_shape if in_runs else one_value)
    if (feed := feed.last_turn(with_collectives)) is not None:
        received, tensors = feed.try_receive(wanted())
        loop(values_of_one_shape if in_runs else one_value)


autograph_rules.overload_for_loop(Enumerated, for_stmt, Enumerated)
