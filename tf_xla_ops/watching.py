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
_HEADERS = [{"format": "tf_xla_ops watch log", "version": version} for version in (1, 2)]
_FIELDS_OF_VERSION_1 = {"name", "step", "size", "nans", "infs", "checksum"}
_recording = Lock()


@dataclass(frozen=True)
class Record:
    """One watched tensor. `step` counts earlier records of the same name.

    A record of version 1, from an old log or SavedModel, has no shape or dtype, and another kind of
    checksum.
    """

    name: str
    step: int
    size: int
    nans: int
    infs: int
    checksum: str
    shape: tuple[int, ...] | None = None
    dtype: str | None = None


@dataclass(frozen=True)
class Difference:
    """The first record on which two logs disagree. A side is None if its log has ended."""

    name: str
    step: int
    a: Record | None
    b: Record | None


def watch(x: Nest, name: str) -> Nest:
    """Logs a record for each tensor in `x`, while a `watch_log` is open.

    Args:
      x: An array, or a dict or tuple of arrays.
      name: The records' name. A tensor in a structure has its path appended, as in "state/rows/0".

    Returns:
      `x`, with its arrays as tensors. Gradients pass through.
    """
    tensors = map_arrays(lambda tensor: tensor, x)
    for path, tensor in private.flatten_with_paths(tensors, expand_composites=True):
        label = tf.constant(list("/".join(map(str, (name, *path))).encode()), tf.uint8)
        ops.txo_send_if_open([label, _statistics(tf.stop_gradient(tensor))], key=_CHANNEL)
    return tensors


@contextmanager
def watch_log(path: LogPath) -> Iterator[None]:
    """A context manager that logs what any thread watches until its block ends.

    Args:
      path: The file, which is overwritten. It gets a line of JSON for each record.

    Raises:
      RuntimeError: If another log is open.
      OSError: If the file cannot be written.
    """
    if not _recording.acquire(blocking=False):
        raise RuntimeError("A watch log is open already; only one can record at a time")
    try:
        spec = (tf.TensorSpec([None], tf.uint8), tf.TensorSpec([None], tf.int64))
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
    """Reads a watch log.

    Args:
      path: A file that `watch_log` wrote, in this release or an earlier one.

    Yields:
      Its records, in order. A last line that a crash cut short is left out.

    Raises:
      ValueError: If the file is no watch log, or if another line is damaged.
    """
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        if _parse(next(lines, (0, ""))[1]) not in _HEADERS:
            raise ValueError(f"{path} is not a watch log of version 1 or 2")
        for number, line in lines:
            if record := _record_of(_parse(line)):
                yield record
            elif line.endswith("\n"):
                raise ValueError(f"Line {number} of {path} is not a record: {line.strip()[:80]!r}")


def first_nonfinite(path: LogPath) -> Record | None:
    """Finds where a run first had a NaN or an infinity.

    Args:
      path: A file that `watch_log` wrote.

    Returns:
      The first record that counts one, or None.

    Raises:
      ValueError: As `read_log` does.
    """
    return next((record for record in read_log(path) if record.nans or record.infs), None)


def compare_logs(a: LogPath, b: LogPath) -> Difference | None:
    """Finds where two runs part.

    Args:
      a: A file that `watch_log` wrote.
      b: Another.

    Returns:
      The first difference, or None if the logs agree.

    Raises:
      ValueError: As `read_log` does, and where records of versions 1 and 2 differ in nothing but
        their checksums, which cannot be compared.
    """
    for left, right in zip_longest(read_log(a), read_log(b)):
        if left == right:
            continue
        first = left or right
        mixed = left and right and (left.dtype is None) != (right.dtype is None)
        if mixed and _counts(left) == _counts(right):
            raise ValueError(
                f"Cannot compare step {first.step} of {first.name!r}: "
                f"{a if left.dtype is None else b} has a checksum of version 1, and the other log "
                "one of version 2. Record it again with this release; a SavedModel must first be "
                "saved again from its source."
            )
        return Difference(first.name, first.step, left, right)
    return None


def _counts(record: Record) -> tuple[str, int, int, int, int]:
    return record.name, record.step, record.size, record.nans, record.infs


def _record_of(fields: object) -> Record | None:
    if not isinstance(fields, dict):
        return None
    if fields.keys() == Record.__annotations__.keys():
        if isinstance(fields["shape"], list):
            fields["shape"] = tuple(fields["shape"])
        return Record(**fields)
    return Record(**fields) if fields.keys() == _FIELDS_OF_VERSION_1 else None


def _parse(line: str) -> object:
    try:
        return json.loads(line)
    except ValueError:
        return None


def _write(channel: Channel, file: TextIO) -> None:
    steps: Counter[str] = Counter()
    # If writing fails, closing keeps the watched program from waiting for room.
    with channel:
        print(json.dumps(_HEADERS[-1]), file=file)
        for label, statistics in channel:
            name = label.numpy().tobytes().decode()
            size, nans, infs, checksum, *kind = statistics.numpy().tolist()
            # SavedModels of releases 0.1 and 0.2 end the message after their checksum.
            shape, dtype = (tuple(kind[1:]), tf.as_dtype(kind[0]).name) if kind else (None, None)
            digits = f"{checksum % 2**64:016x}"
            record = Record(name, steps[name], size, nans, infs, digits, shape, dtype)
            steps[name] += 1
            print(json.dumps(asdict(record)), file=file)


def _statistics(tensor: tf.Tensor) -> tf.Tensor:
    """The size, the counts of NaNs and infinities, the checksum, the dtype's number, the shape."""
    dtype, shape = tensor.dtype.as_datatype_enum, tf.shape(tensor, tf.int64)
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
    words = tf.reshape(tf.cast(tensor, tf.int64), [-1])
    salts = _mixed(tf.range(1, tf.size(words, tf.int64) + 1, dtype=tf.int64))
    # Integer sums wrap and have no rounding, so the order of a reduction does not matter.
    checksum = tf.reduce_sum(_mixed(words + salts))
    return tf.concat([tf.stack([size, nans, infs, checksum, dtype]), shape], 0)


def _mixed(words: tf.Tensor) -> tf.Tensor:
    """SplitMix64's output function: one to one, and each bit changes about half of the result's."""

    def folded(x: tf.Tensor, bits: int) -> tf.Tensor:
        # The mask drops the copies of the sign. Kernels for uint64 are missing on some devices.
        shifted = tf.bitwise.bitwise_and(tf.bitwise.right_shift(x, bits), 2 ** (64 - bits) - 1)
        return tf.bitwise.bitwise_xor(x, shifted)

    words = folded(words, 30) * (0xBF58476D1CE4E5B9 - 2**64)
    words = folded(words, 27) * (0x94D049BB133111EB - 2**64)
    return folded(words, 31)
