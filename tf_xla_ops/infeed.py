"""Feeding compiled code from a dataset or an iterable."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tf_xla_ops import _callbacks, _shared_order
from tf_xla_ops._compat import datasets, private
from tf_xla_ops._endpoint import Endpoint
from tf_xla_ops._library import ops
from tf_xla_ops._signature import Signature
from tf_xla_ops._tensors import Nest, as_elements

_LABEL = "an infeed"


class Infeed(Endpoint):
    """A queue that a thread of its own fills from `dataset`.

    `for batch in feed` ends with the data, compiled or not. If the source fails, its error is
    raised after the elements before it.

    Args:
      dataset: A `tf.data.Dataset`, or any iterable of nests of arrays. Elements may hold strings,
        and ragged, sparse and other composite tensors.
      prefetch: The most elements that are read ahead.
      spec: A nest of `tf.TensorSpec` or other type specs for one element. By default it is that of
        the dataset, of all elements of a list, or of the first element of any other iterable,
        which is then read at once.
      timeout: Seconds after which a wait raises DeadlineExceededError. None waits for ever.
      strategy: A `tf.distribute.Strategy`, to whose replicas the elements are dealt in turn. Each
        replica reads its own inside `strategy.run`. With several workers, all must make the feed.

    Raises:
      TypeError: `spec` has another structure or dtype than the dataset, or `strategy` is given
        with a source that is no `tf.data.Dataset`.
      ValueError: `spec` has other shapes than the dataset, or an option is out of range.
    """

    def __init__(
        self,
        dataset: tf.data.Dataset | Iterable[Nest],
        prefetch: int = 8,
        *,
        spec: Nest = None,
        timeout: float | None = None,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        if prefetch is None or int(prefetch) != prefetch or prefetch < 1:
            raise ValueError(f"prefetch must be a positive integer, not {prefetch!r}")
        self._dataset: tf.data.Dataset | None = None
        self._reader: _Reader | None = None
        signature: Signature | None
        if isinstance(dataset, tf.data.Dataset):
            signature = Signature(dataset.element_spec if spec is None else spec, _LABEL)
        elif strategy is not None:
            raise TypeError("Only a tf.data.Dataset can be dealt to replicas")
        else:
            self._reader = _Reader(dataset, spec)
            signature = self._reader.signature
        super().__init__(_LABEL, signature, prefetch, timeout)

        # With a strategy: a queue for each replica of this worker, and maybe one for its leftover.
        self._shares: tuple[tf.Tensor, ...] = ()
        self._leftovers: tuple[tf.Tensor, ...] = ()
        with tf.init_scope():
            if self._reader is not None:
                ops.txo_pump_python(self.resource_handle, _callbacks.register_weakly(self._reader))
            elif strategy is not None:
                self._deal(dataset, strategy, check=spec is not None)
            else:
                self._dataset = _as_tensors(dataset, self.signature, check=spec is not None)
                self.initialize()

    def dequeue(self) -> Nest:
        """Takes the next element, and waits for it if need be.

        Returns:
          The element, in the structure of `spec`.

        Raises:
          tf.errors.OutOfRangeError: The last element has been taken.
          tf.errors.DeadlineExceededError: `timeout` has passed.
          RuntimeError: The feed has a strategy, and this is outside `strategy.run`.
        """
        if self.is_known_to_be_empty():
            raise tf.errors.OutOfRangeError(
                None, None, "No value is left in an infeed of no elements"
            )
        return self._receive()

    def leftovers(self) -> list[Nest]:
        """Takes the last elements of a feed with a strategy, if they were too few to go round.

        Call it eagerly, after the replicas have reached the end of the feed.

        Returns:
          The elements that were left for this worker's replicas, at most one for each.
        """
        if not tf.executing_eagerly():
            raise TypeError("Infeed.leftovers cannot be called in a tf.function")
        queues = [self._reading(handle) for handle in self._leftovers]
        return [element for queue in queues for element in queue]

    def close(self) -> None:
        """Stops reading. Elements that were read ahead can still be dequeued."""
        for handle in self.handles():
            ops.txo_close(handle)
        if self._reader is not None and tf.executing_eagerly():
            self._reader.stop()

    def is_known_to_be_empty(self) -> bool:
        return self._known.signature is None

    def last_turn(self, with_collectives: bool) -> Self | None:
        if not self._leftovers:
            return None
        if not with_collectives:
            return self._reading(self._of_this_replica(self._leftovers))
        tf.get_logger().warning(
            "tf_xla_ops: this loop over an infeed waits for other replicas, so it ends when the "
            "elements no longer go round. Infeed.leftovers() then has the rest. Batches of unknown "
            "size, as from dataset.batch(n), leave no rest."
        )
        return None

    def initialize(self) -> None:
        if self._dataset is None:
            raise ValueError(
                "Only an infeed from a tf.data.Dataset, without a strategy, can be saved: "
                "a SavedModel cannot hold a Python iterable"
            )
        ops.txo_pump_dataset(self.resource_handle, datasets.handle_of(self._dataset))

    def saved_children(self) -> dict[str, Any]:
        return (
            {"_dataset": self._dataset, **self._as_functions(None, "dequeue")}
            if self._dataset is not None
            else {}
        )

    def kind(self) -> Hashable:
        return Infeed, len(self._shares), len(self._leftovers)

    def handles(self) -> list[tf.Tensor]:
        # A function that captures the handle may outlive this object, and still needs the source.
        if self._reader is not None and not tf.executing_eagerly():
            private.notes_on(private.outermost_function())[self._reader] = None
        return [*self._shares, *self._leftovers] or [self.resource_handle]

    def stand_in(self, handles: Sequence[tf.Tensor | None]) -> Self:
        other = super().stand_in(handles)
        other._dataset = other._reader = None
        if count := len(self._shares):
            other._shares, other._leftovers = tuple(handles[:count]), tuple(handles[count:])
        return other

    def _reading(self, handle: tf.Tensor) -> Self:
        """A feed without a strategy, of one of this one's queues."""
        other = self.stand_in([handle])
        other._shares = ()
        return other

    def _handle(self) -> tf.Tensor:
        return self._of_this_replica(self._shares) if self._shares else self.handles()[0]

    def _of_this_replica(self, handles: Sequence[tf.Tensor]) -> tf.Tensor:
        replica = tf.distribute.get_replica_context() if tf.distribute.has_strategy() else None
        if replica is None:
            raise RuntimeError("An infeed with a strategy can only be read inside strategy.run")
        return handles[int(tf.get_static_value(replica.replica_id_in_sync_group)) % len(handles)]

    def _wait_for_signature(self) -> bool:
        return not self.is_known_to_be_empty()

    def _deal(
        self, dataset: tf.data.Dataset, strategy: tf.distribute.Strategy, check: bool
    ) -> None:
        ids = strategy.run(lambda: tf.distribute.get_replica_context().replica_id_in_sync_group)
        numbers = [int(number) for number in strategy.experimental_local_results(ids)]
        count = strategy.num_replicas_in_sync
        if len(numbers) < count:
            dataset = _shared_order.in_one_order(dataset, strategy)
        empty = datasets.empty_batch(self.spec)
        with tf.device("CPU"):
            self._shares = tuple(self.create() for _ in numbers)
            leftovers = tuple(self.create() for _ in numbers)
            self._leftovers = leftovers if empty is None and count > 1 else ()
            ops.txo_deal_dataset(
                datasets.handle_of(_as_tensors(dataset, self.signature, check)),
                self._shares,
                leftovers,
                [] if empty is None else self.signature.tensors_of(empty),
                numbers,
                count,
            )


def _as_tensors(dataset: tf.data.Dataset, signature: Signature, check: bool) -> tf.data.Dataset:
    """A dataset holds a ragged or sparse tensor as one variant, and a queue as its components."""
    if signature.is_dense and not check:
        return dataset
    # `map` would pass the parts of a tuple as arguments, and so drop the names of its fields.
    return tf.data.Dataset.zip((dataset,)).map(lambda element: tuple(signature.tensors_of(element)))


class _Reader:
    """The callback that gives the next element of an iterable, as a list of arrays."""

    def __init__(self, iterable: Iterable[Nest], spec: Nest) -> None:
        self._elements: Iterator[Nest] = iter(iterable)
        self.signature = None if spec is None else Signature(spec, _LABEL)
        if spec is None:
            is_list = isinstance(iterable, Sequence) and not isinstance(iterable, range)
            seen = list(itertools.islice(self._elements, None if is_list else 1))
            for element in seen:
                with tf.init_scope():
                    found = Signature.of(as_elements(element), _LABEL)
                self.signature = found if self.signature is None else self.signature.merged(found)
            self._elements = itertools.chain(seen, self._elements)
        if self.signature is not None:
            self.signature.require_numpy()

    def __call__(self) -> list[np.ndarray]:
        element = next(self._elements, self)
        if element is self or self.signature is None:
            return []
        try:
            return self.signature.arrays_of(element, narrow=True)
        except ValueError as error:
            raise ValueError(
                f"{error}. If shapes vary, give spec= with None for those sizes"
            ) from None

    def stop(self) -> None:
        """Lets go of the iterable, so that a generator ends now."""
        self._elements = iter(())
