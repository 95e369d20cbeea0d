"""Each library's best ways to do each array benchmark. A way is a call without arguments."""

import importlib
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from array_cases import Case
from harness import digest, median_seconds

Call = Callable[[], Any]

# This process's ways to do the current case.
_calls: list[Call] = []


def prepare(contender: str, case: Case) -> list[np.ndarray]:
    """The digest of the result, for each way that the contender has."""
    _calls[:] = _WAYS[contender](case, case.arrays())
    digests = []
    for call in _calls:
        result = call()
        result = result[0] if isinstance(result, tuple) else result
        result = result.float() if str(getattr(result, "dtype", "")) == "torch.bfloat16" else result
        result = np.sort(np.asarray(result), None) if case.family == "unique" else result
        digests.append(digest([result]))
    return digests


def time_round() -> float:
    """The seconds of the fastest way. It returns once its threads have stopped spinning."""
    seconds = min(median_seconds(call, 0.02, warm_up=False, least=1) for call in _calls)
    time.sleep(0.01)
    return seconds


@cache
def empty_call_seconds(contender: str) -> float:
    return median_seconds(_WAYS[contender](Case("nothing", 1), [np.zeros(1, np.float32)])[0])


def _tensorflow(
    case: Case, arrays: list[np.ndarray], jit_compile: bool, plugin: bool
) -> list[Call]:
    import tensorflow as tf

    if plugin:
        importlib.import_module("tf_xla_ops")
    count, stock_xla = case.segments, jit_compile and not plugin
    # Stock XLA has no sorted or sparse segment ops, so there the unsorted one stands in.
    unsorted_sum = tf.math.unsorted_segment_sum
    functions: dict[str, Callable[..., Any]] = {
        "nothing": lambda x: x + 1,
        "unsorted sum": lambda x, ids: unsorted_sum(x, ids, count),
        "unsorted max": lambda x, ids: tf.math.unsorted_segment_max(x, ids, count),
        "sorted sum": lambda x, ids: (
            unsorted_sum(x, ids, count) if stock_xla else tf.math.segment_sum(x, ids)
        ),
        "embedding bag": lambda x, picks, ids: (
            unsorted_sum(tf.gather(x, picks), ids, count)
            if stock_xla
            else tf.sparse.segment_sum(x, picks, ids, count)
        ),
        "gather and sum": lambda x, picks, ids, w: unsorted_sum(
            tf.gather(x, picks) * w[:, None], ids, count
        ),
        "where": lambda flags: tf.where(flags),
        "argmax": lambda x: tf.argmax(x, case.options["axis"]),
        "unique": lambda x: tuple(tf.unique(x)),
    }
    function = tf.function(functions[case.family], jit_compile=jit_compile, autograph=False)
    tensors = [tf.constant(array) for array in arrays]
    return [lambda: function(*tensors)]


def _jax(case: Case, arrays: list[np.ndarray]) -> list[Call]:
    import jax
    import jax.numpy as jnp

    count, segment_sum = case.segments, jax.ops.segment_sum
    # JAX needs sizes up front, and is given the exact ones.
    hits = int(arrays[0].sum()) if case.family == "where" else 0
    distinct = len(np.unique(arrays[0])) if case.family == "unique" else 0
    functions: dict[str, Callable[..., Any]] = {
        "nothing": lambda x: x + 1,
        "unsorted sum": lambda x, ids: segment_sum(x, ids, count),
        "unsorted max": lambda x, ids: jax.ops.segment_max(x, ids, count),
        "sorted sum": lambda x, ids: segment_sum(x, ids, count, indices_are_sorted=True),
        "embedding bag": lambda x, picks, ids: segment_sum(
            x[picks], ids, count, indices_are_sorted=True
        ),
        "gather and sum": lambda x, picks, ids, w: segment_sum(x[picks] * w[:, None], ids, count),
        "where": lambda flags: jnp.argwhere(flags, size=hits),
        "argmax": lambda x: jnp.argmax(x, case.options["axis"]),
        "unique": lambda x: jnp.unique(x, return_inverse=True, size=distinct),
    }
    function, inputs = jax.jit(functions[case.family]), [jnp.asarray(array) for array in arrays]
    return [lambda: jax.block_until_ready(function(*inputs))]


def _torch(case: Case, arrays: list[np.ndarray]) -> list[Call]:
    import torch
    from torch.nn.functional import embedding_bag

    def tensor(array: np.ndarray) -> Any:
        half = array.dtype.name == "bfloat16"
        return torch.tensor(array.astype(np.float32)).bfloat16() if half else torch.tensor(array)

    x, *rest = map(tensor, arrays)
    if not rest:
        simple: dict[str, Call] = {
            "nothing": lambda: x + 1,
            "where": lambda: torch.nonzero(x),
            "argmax": lambda: torch.argmax(x, case.options["axis"]),
            "unique": lambda: torch.unique(x, sorted=False, return_inverse=True),
        }
        return [simple[case.family]]

    ids = rest[0 if len(rest) == 1 else 1].long()
    spread, shape = ids[:, None].expand(-1, case.width), (case.segments, case.width)
    if case.family == "unsorted max":
        return [lambda: x.new_full(shape, -torch.inf).scatter_reduce_(0, spread, x, "amax")]
    if case.family in ("sorted sum", "embedding bag"):
        offsets = torch.searchsorted(ids, torch.arange(case.segments)).int()
        picks = rest[0] if len(rest) > 1 else torch.arange(case.rows, dtype=torch.int32)
        return [lambda: embedding_bag(picks, x, offsets, mode="sum")]
    ways: list[Call] = []
    rows: Call = (
        (lambda: x) if len(rest) == 1 else lambda: x.index_select(0, rest[0]) * rest[2][:, None]
    )
    if len(rest) > 1:

        def sort_and_bag() -> Any:
            ordered, order = torch.sort(ids, stable=True)
            offsets = torch.searchsorted(ordered, torch.arange(case.segments)).int()
            return embedding_bag(
                rest[0][order], x, offsets, mode="sum", per_sample_weights=rest[2][order]
            )

        ways.append(sort_and_bag)
    return [
        *ways,
        lambda: x.new_zeros(shape).index_add_(0, ids, rows()),
        lambda: x.new_zeros(shape).scatter_add_(0, spread, rows()),
    ]


def _numpy(case: Case, arrays: list[np.ndarray]) -> list[Call]:
    x, *rest = arrays
    simple: dict[str, Call] = {
        "nothing": lambda: x + 1,
        "where": lambda: np.argwhere(x),
        "argmax": lambda: np.argmax(x, case.options["axis"]),
        "unique": lambda: np.unique(x, return_inverse=True),
    }
    if case.family in ("unsorted sum", "sorted sum") and case.width == 1:
        return [lambda: np.bincount(rest[0], x[:, 0], case.segments)]
    return [simple[case.family]] if case.family in simple else []


def _memory(case: Case, arrays: list[np.ndarray]) -> list[Call]:
    """Not a contender: reads as many bytes as the op must, and writes as many, on all cores."""
    import torch

    row_bytes = case.width * arrays[0].itemsize
    read, written = sum(array.nbytes for array in arrays), case.segments * row_bytes
    if "table" in case.options:
        read += len(np.unique(arrays[1])) * row_bytes - arrays[0].nbytes
    elif case.family == "where":
        written = int(arrays[0].sum()) * 16
    elif case.family == "argmax":
        written = 8 * (case.rows if case.options["axis"] else case.width)
    elif case.family == "unique":
        written = 4 * (case.rows + len(np.unique(arrays[0])))
    source, target = torch.ones(read // 4), torch.ones(written // 4)
    return [lambda: (source.sum(), target.fill_(1))]


_WAYS: dict[str, Callable[[Case, list[np.ndarray]], list[Call]]] = {
    "tf_xla_ops": lambda case, arrays: _tensorflow(case, arrays, True, True),
    "TF graph": lambda case, arrays: _tensorflow(case, arrays, False, False),
    "TF XLA": lambda case, arrays: _tensorflow(case, arrays, True, False),
    "JAX": _jax,
    "PyTorch": _torch,
    "NumPy": _numpy,
    "memory": _memory,
}
CONTENDERS = tuple(_WAYS)
