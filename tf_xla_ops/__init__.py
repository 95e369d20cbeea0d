"""Makes whatever runs under `tf.function` run under `jit_compile=True`, and makes it fast.

The import is the whole set-up.
"""

from tf_xla_ops._library import library_path  # First: it says what to do without TensorFlow.

# isort: split
from tf_xla_ops import _hooks, raw_ops
from tf_xla_ops._version import __version__
from tf_xla_ops.call_stats import Stats, stats
from tf_xla_ops.channels import Channel, Outfeed
from tf_xla_ops.explanation import Explanation, explain
from tf_xla_ops.export import export_stock
from tf_xla_ops.host import host_compute, outside_compilation
from tf_xla_ops.indexing import get_item, inplace_add, inplace_sub, inplace_update, where
from tf_xla_ops.infeed import Infeed
from tf_xla_ops.keras_support import allow_jit
from tf_xla_ops.segments import (
    segment_argmax,
    segment_argmin,
    segment_logsumexp,
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_softmax,
    segment_sum,
)
from tf_xla_ops.settings import HostRegionError, set_strict
from tf_xla_ops.watching import compare_logs, first_nonfinite, read_log, watch, watch_log

__all__ = [
    "Channel",
    "Explanation",
    "HostRegionError",
    "Infeed",
    "Outfeed",
    "Stats",
    "__version__",
    "allow_jit",
    "compare_logs",
    "explain",
    "export_stock",
    "first_nonfinite",
    "get_item",
    "host_compute",
    "inplace_add",
    "inplace_sub",
    "inplace_update",
    "library_path",
    "outside_compilation",
    "raw_ops",
    "read_log",
    "segment_argmax",
    "segment_argmin",
    "segment_logsumexp",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_softmax",
    "segment_sum",
    "set_strict",
    "stats",
    "watch",
    "watch_log",
    "where",
]

_hooks.install()
