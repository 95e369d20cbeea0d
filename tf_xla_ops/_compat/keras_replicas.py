"""Lets Keras fit a compiled model under a strategy with several replicas on CPUs.

Keras turns `jit_compile=True` off there, as stock XLA cannot reach the variables of the other
replicas. And with several workers, `fit` asks for two reductions that TensorFlow refuses.
"""

from typing import Any

import tensorflow as tf
import wrapt

from tf_xla_ops._compat.local_reductions import has_only_cpus


def install() -> None:
    wrapt.register_post_import_hook(_keep_jit, "keras.src.trainers.trainer")
    wrapt.register_post_import_hook(_mend_reductions, "keras.src.backend.tensorflow.trainer")


def _keep_jit(trainer: Any) -> None:
    # Releases of Keras without this function have no objection.
    objects = getattr(trainer, "_uses_multi_replica_tf_distribute", None)

    def objects_off_cpus(model: Any) -> bool:
        if not (objects and objects(model)):
            return False
        return not has_only_cpus(model.distribute_strategy.extended)

    trainer._uses_multi_replica_tf_distribute = objects_off_cpus


def _mend_reductions(trainer: Any) -> None:
    # Another name marks a release of Keras that this has not been tested with.
    if not hasattr(trainer, "Trainer"):
        return
    build, reduce = trainer.Trainer._maybe_symbolic_build, trainer.reduce_per_replica
    has_workers = trainer._collective_all_reduce_multi_worker

    def _maybe_symbolic_build(model: Any, iterator: Any = None, data_batch: Any = None) -> None:
        """Keras would average a nest of batches, of which it needs only the shapes."""
        strategy = model.distribute_strategy
        if iterator is not None and has_workers(strategy):
            *_, batches = next(iter(iterator))
            iterator, data_batch = None, strategy.experimental_local_results(next(batches))[0]
        build(model, iterator, data_batch)

    def reduce_per_replica(values: Any, strategy: Any, reduction: str) -> Any:
        """Keras would average each metric over an axis that a scalar lacks."""
        if reduction not in ("auto", "mean") or not has_workers(strategy):
            return reduce(values, strategy, reduction)

        def mean(value: Any) -> Any:
            is_scalar = strategy.experimental_local_results(value)[0].shape.rank == 0
            return strategy.reduce("MEAN", value, axis=None if is_scalar else 0)

        return tf.nest.map_structure(mean, values)

    trainer.Trainer._maybe_symbolic_build = _maybe_symbolic_build
    trainer.reduce_per_replica = reduce_per_replica
