"""Logs of checksums and non-finite counts, to find where a run goes wrong or two runs part."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import zip_longest
from threading import Lock
from typing import TextIO

import tensorflow as tf

from tf_xla_ops._compat import private
from tf_xla_ops._library import ops
from tf_xla_ops._tensors import Nest, map_arrays
from tf_xla_ops.channels import Channel

LogPath = str | os.PathLike[str]

_CHANNEL = "txo.watch"
_HEADER = {"format": "tf_xla_ops watch log", "version": 1}
_recording = Lock()


@dataclass(frozen=True)
class Record:
    """One watched tensor. `step` counts earlier records of the same name."""

    name: str
    step: int
    size: int
    nans: int
    infs: int
    checksum: str


@dataclass(frozen=True)
class Difference:
    """The first record on which two logs disagree. A side is None if its log has ended."""

    name: str
    step: int
    a: Record | None
    b: Record | None


def watch(x: Nest, name: str) -> Nest:
    """Returns `x`. While a `watch_log` is open, also logs a record for each tensor in it."""
    tensors = map_arrays(lambda tensor: tensor, x)
    for path, tensor in private.flatten_with_paths(tensors, expand_composites=True):
        label = tf.constant(list("/".join(map(str, (name, *path))).encode()), tf.uint8)
        ops.txo_send_if_open([label, _statistics(tf.stop_gradient(tensor))], key=_CHANNEL)
    return tensors


@contextmanager
def watch_log(path: LogPath) -> Iterator[None]:
    """Writes what any thread watches to `path`, a line of JSON each, until the block ends."""
    if not _recording.acquire(blocking=False):
        raise RuntimeError("A watch log is open already; only one can record at a time")
    try:
        spec = (tf.TensorSpec([None], tf.uint8), tf.TensorSpec([4], tf.int64))
        with (
            open(path, "w", encoding="utf-8", buffering=1) as file,
            ThreadPoolExecutor(1) as thread,
        ):
            with Channel(spec, capacity=4096, name=_CHANNEL) as channel:
                writing = thread.submit(_write, channel, file)
                yield
            writing.result()
    finally:
        _recording.release()


def read_log(path: LogPath) -> Iterator[Record]:
    """A log's records, in order. A last line that a crash cut short is left out."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        if _parse(next(lines, (0, ""))[1]) != _HEADER:
            raise ValueError(f"{path} is not a watch log of version {_HEADER['version']}")
        for number, line in lines:
            fields = _parse(line)
            if isinstance(fields, dict) and fields.keys() == Record.__annotations__.keys():
                yield Record(**fields)
            elif line.endswith("\n"):
                raise ValueError(f"Line {number} of {path} is not a record: {line.strip()[:80]!r}")


def first_nonfinite(path: LogPath) -> Record | None:
    """The first record with a NaN or an infinity."""
    return next((record for record in read_log(path) if record.nans or record.infs), None)


def compare_logs(a: LogPath, b: LogPath) -> Difference | None:
    """The first difference between two logs, or None if they agree."""
    for left, right in zip_longest(read_log(a), read_log(b)):
        if left != right:
            first = left or right
            return Difference(first.name, first.step, left, right)
    return None


def _parse(line: str) -> object:
    try:
        return json.loads(line)
    except ValueError:
        return None


def _write(channel: Channel, file: TextIO) -> None:
    steps: Counter[str] = Counter()
    # If writing fails, closing keeps the watched program from waiting for room.
    with channel:
        print(json.dumps(_HEADER), file=file)
        for label, statistics in channel:
            name = label.numpy().tobytes().decode()
            size, nans, infs, checksum = statistics.numpy().tolist()
            record = Record(name, steps[name], size, nans, infs, f"{checksum % 2**64:016x}")
            steps[name] += 1
            print(json.dumps(asdict(record)), file=file)


def _statistics(tensor: tf.Tensor) -> tf.Tensor:
    size, nans, infs = tf.size(tensor, tf.int64), tf.zeros([], tf.int64), tf.zeros([], tf.int64)
    if tensor.dtype.is_complex:
        tensor = tf.stack([tf.math.real(tensor), tf.math.imag(tensor)], -1)
    if tensor.dtype.is_floating:
        is_nan = tf.math.is_nan(tensor)
        nans, infs = tf.math.count_nonzero(is_nan), tf.math.count_nonzero(tf.math.is_inf(tensor))
        # Kernels differ in which NaN they make.
        bits = tf.bitcast(tensor, tf.as_dtype(f"int{8 * tensor.dtype.size}"))
        tensor = tf.where(is_nan, tf.constant(-1, bits.dtype), bits)
    elif not (tensor.dtype.is_integer or tensor.dtype.is_bool):
        raise TypeError(f"watch takes numbers and bools, not {tensor.dtype.name}")
    # Integer sums wrap and have no rounding, so the order of a reduction does not matter.
    words = tf.reshape(tf.cast(tensor, tf.int64), [-1])
    high = tf.bitwise.bitwise_and(tf.bitwise.right_shift(words, 32), 0xFFFFFFFF)
    mixed = tf.bitwise.bitwise_xor(words, high) + 1
    odd_numbers = 2 * tf.range(tf.size(words, tf.int64)) + 1
    return tf.stack([size, nans, infs, tf.reduce_sum(mixed * odd_numbers) * 0x2545F4914F6CDD1D])
