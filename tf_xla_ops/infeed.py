"""Feeding compiled code from a dataset or an iterable."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tf_xla_ops import _callbacks
from tf_xla_ops._compat import private
from tf_xla_ops._endpoint import Endpoint
from tf_xla_ops._library import ops
from tf_xla_ops._signature import Signature
from tf_xla_ops._tensors import Nest, map_arrays

_LABEL = "an infeed"


class Infeed(Endpoint):
    """Reads ahead from `dataset` on a thread of its own.

    `for batch in feed` ends with the data, compiled or not. The source's error is raised after the
    elements before it.

    Args:
      dataset: A `tf.data.Dataset`, or any iterable of nests of arrays.
      prefetch: The most elements that are read ahead.
      spec: For an iterable, a nest of `tf.TensorSpec` for one element. By default it is that of all
        elements of a list, or of the first of any other iterable, which is then read at once.
      timeout: Seconds after which a wait raises DeadlineExceededError.
      strategy: Gives each replica of this `tf.distribute.Strategy` a feed of its own, with every
        n-th element of `dataset`. A replica's `dequeue` reads from that.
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
        self._dataset = dataset if isinstance(dataset, tf.data.Dataset) else None
        if strategy is not None and self._dataset is None:
            raise TypeError("Only a tf.data.Dataset can be sharded over replicas")
        elements: Iterator[Nest] = iter(())
        signature: Signature | None
        if self._dataset is not None:
            signature = Signature(self._dataset.element_spec if spec is None else spec, _LABEL)
        elif spec is not None:
            signature, elements = Signature(spec, _LABEL), iter(dataset)
        else:
            signature, elements = _inspect(dataset)
        super().__init__(_LABEL, signature, prefetch, timeout)

        self._replicas: list[Infeed] = []
        with tf.init_scope():
            if strategy is not None:
                self._replicas = _shards(self._dataset, strategy, prefetch, timeout)
            elif self._dataset is not None:
                self.initialize()
            else:
                self._pump(elements)

    def dequeue(self) -> Nest:
        """The next element. Raises OutOfRangeError after the last."""
        if self.is_known_to_be_empty():
            raise tf.errors.OutOfRangeError(
                None, None, "No value is left in an infeed of no elements"
            )
        return self._receive()

    def close(self) -> None:
        """Stops reading. Elements that were read ahead can still be dequeued."""
        for feed in self._replicas or [self]:
            Endpoint.close(feed)

    def is_known_to_be_empty(self) -> bool:
        return self._known.signature is None

    def initialize(self) -> None:
        if self._dataset is None or self._replicas:
            raise ValueError(
                "Only an infeed from a tf.data.Dataset, without a strategy, can be saved: "
                "a SavedModel cannot hold a Python iterable"
            )
        ops.txo_pump_dataset(self.resource_handle, private.dataset_handle(self._dataset))

    def saved_children(self) -> dict[str, Any]:
        return (
            {"_dataset": self._dataset, **self._as_functions(None, "dequeue")}
            if self._dataset is not None
            else {}
        )

    def handles(self) -> list[tf.Tensor]:
        return [feed.resource_handle for feed in self._replicas or [self]]

    def stand_in(self, handles: Sequence[tf.Tensor | None]) -> Self:
        other = super().stand_in(handles)
        other._dataset = None
        other._replicas = [
            feed.stand_in([h]) for feed, h in zip(self._replicas, handles, strict=False)
        ]
        return other

    def _handle(self) -> tf.Tensor:
        if not self._replicas:
            return self.resource_handle
        replica = tf.distribute.get_replica_context() if tf.distribute.has_strategy() else None
        if replica is None:
            raise RuntimeError("An infeed with a strategy can only be read inside strategy.run")
        number = int(tf.get_static_value(replica.replica_id_in_sync_group))
        return self._replicas[number % len(self._replicas)].resource_handle

    def _wait_for_signature(self) -> bool:
        return not self.is_known_to_be_empty()

    def _pump(self, elements: Iterator[Nest]) -> None:
        signature, end = self._known.signature, object()

        def read() -> list[np.ndarray]:
            element = next(elements, end)
            if element is end or signature is None:
                return []
            try:
                return signature.arrays_of(element, narrow=True)
            except ValueError as error:
                raise ValueError(
                    f"{error}. If shapes vary, give spec= with None for those sizes"
                ) from None

        key = _callbacks.register(read)
        # Functions that capture the handle may outlive this object.
        _callbacks.release_with(self.resource_handle, key)
        ops.txo_pump_python(self.resource_handle, key)


def _inspect(iterable: Iterable[Nest]) -> tuple[Signature | None, Iterator[Nest]]:
    """The elements' signature, which is None if there are none, and all elements."""
    elements = iter(iterable)
    seen = list(
        elements
        if isinstance(iterable, Sequence) and not isinstance(iterable, range)
        else itertools.islice(elements, 1)
    )
    signature = None
    for element in seen:
        with tf.init_scope():
            found = Signature(map_arrays(tf.type_spec_from_value, element), _LABEL)
        signature = found if signature is None else signature.merged(found)
    return signature, itertools.chain(seen, elements)


def _shards(
    dataset: tf.data.Dataset, strategy: tf.distribute.Strategy, prefetch: int, timeout: float | None
) -> list[Infeed]:
    """The feeds of this worker's replicas."""
    numbers = strategy.run(lambda: tf.distribute.get_replica_context().replica_id_in_sync_group)
    local = [int(number) for number in strategy.experimental_local_results(numbers)]
    return [
        Infeed(dataset.shard(strategy.num_replicas_in_sync, n), prefetch, timeout=timeout)
        for n in local
    ]
