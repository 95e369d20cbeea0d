"""Makes `MirroredStrategy` on CPUs add its replicas' values with plain ops, in a compiled function.

That function holds all replicas. Collectives between them could not be compiled.
"""

from typing import Any

import tensorflow as tf
from tensorflow.python.distribute.mirrored_strategy import MirroredExtended

from tf_xla_ops._compat import compiled_traces


def install() -> None:
    choose = MirroredExtended._get_cross_device_ops
    plain_ops = tf.distribute.ReductionToOneDevice()

    def _get_cross_device_ops(self: Any, value: Any) -> Any:
        is_compiled = compiled_traces.is_compiled(tf.compat.v1.get_default_graph())
        if is_compiled and has_only_cpus(self):
            return plain_ops
        return choose(self, value)

    MirroredExtended._get_cross_device_ops = _get_cross_device_ops


def has_only_cpus(strategy: tf.distribute.StrategyExtended) -> bool:
    devices = map(tf.DeviceSpec.from_string, strategy.worker_devices)
    return all(device.device_type == "CPU" for device in devices)
