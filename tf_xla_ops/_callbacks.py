"""Python callables that the op library can call, and the way back for their exceptions.

A callable takes NumPy arrays and returns a list of them; see cc/bridge.
"""

import atexit
import functools
import itertools
import re
import secrets
import threading
import traceback
import weakref
from collections.abc import Callable
from typing import Any, Never

import numpy as np
import tensorflow as tf

from tf_xla_ops._compat import private
from tf_xla_ops._library import bridge

Callback = Callable[..., list[Any]]

# As in cc/launch/message.cc.
_PLANNER_KEY, _LOG_KEY, _MONITOR_KEY = 0, 1, 2
DTYPES = frozenset(
    map(
        tf.as_dtype,
        [
            "bool",
            "int8",
            "int16",
            "int32",
            "int64",
            "uint8",
            "uint16",
            "uint32",
            "uint64",
            "float16",
            "bfloat16",
            "float32",
            "float64",
            "complex64",
            "complex128",
        ],
    )
)
_NUMPY_DTYPES = {dtype.name: np.dtype(dtype.as_numpy_dtype) for dtype in DTYPES}

_callables: dict[int, Callback] = {}
# A random start keeps a graph from another process from reaching one of our callables.
_numbers = itertools.count(3 + secrets.randbits(62))
_exceptions: dict[int, BaseException] = {}
_MOST_UNCLAIMED, _MOST_WITH_LOCALS = 64, 2
_MARK = re.compile(r"\[txo exception (\d+)\]")


class StatusError(Exception):
    """Makes the op fail with this code and message, as a TensorFlow error."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def register_weakly(callback: Callback) -> int:
    """The key for ops to call, for as long as someone else keeps `callback` alive."""
    key = next(_numbers)
    _callables[key] = weakref.proxy(callback)
    # Not at exit: other threads may still be calling.
    weakref.finalize(callback, _callables.pop, key, None).atexit = False
    return key


def contiguous(value: Any) -> np.ndarray:
    return np.asarray(value, order="C")


def with_results(
    function: Callable[..., Any],
    structure: Any,
    check: Callable[[Any], list[np.ndarray]],
    on_error: Callable[[Exception], Never] | None = None,
) -> Callback:
    """A callback that flattens what `function` returns, which should fit the specs in `structure`.

    `check` takes longer than a small call, so it sees only results that are not just right.
    `on_error` is for `tf.numpy_function`; see cc/bridge/results.h.
    """
    return functools.partial(
        bridge.call_and_flatten, function, _outline(structure), check, on_error
    )


def _outline(structure: Any) -> Any:
    if isinstance(structure, tf.TensorSpec):
        dtype = _NUMPY_DTYPES.get(structure.dtype.name)
        return None if dtype is None else (dtype, private.sizes_of(structure))
    if isinstance(structure, list | tuple):
        return [type(structure), *map(_outline, structure)]
    if type(structure) is dict:
        return {key: _outline(structure[key]) for key in sorted(structure)}
    return None


def _keep_until_claimed(exception: BaseException) -> int:
    """TensorFlow may drop an op's error, as `ignore_errors` does, and then nobody claims it."""
    number = next(_numbers)
    _exceptions[number] = exception
    unclaimed = list(_exceptions.items())
    for stale, _ in unclaimed[:-_MOST_UNCLAIMED]:
        _exceptions.pop(stale, None)
    # Frames hold the callback's arrays. A traceback needs them only for a debugger.
    for _, older in unclaimed[-_MOST_WITH_LOCALS - 1 : -_MOST_WITH_LOCALS]:
        _clear_frames(older, set())
    return number


def _clear_frames(exception: BaseException | None, seen: set[int]) -> None:
    if exception is not None and id(exception) not in seen:
        seen.add(id(exception))
        traceback.clear_frames(exception.__traceback__)
        _clear_frames(exception.__cause__, seen)
        _clear_frames(exception.__context__, seen)


def _describe(exception: BaseException) -> tuple[int, bytes]:
    if isinstance(exception, StatusError):
        code, text = exception.code, str(exception)
    else:
        number = _keep_until_claimed(exception)
        code = tf.errors.UNKNOWN
        text = f"{''.join(traceback.format_exception(exception))}[txo exception {number}]"
    return code, text.replace("\0", " ").encode(errors="replace")


def claim_exception(message: str) -> BaseException | None:
    """The callback's exception that an op's error stands for, if there is one."""
    marks = _MARK.findall(message)
    return _exceptions.pop(int(marks[-1]), None) if marks else None


class _Shutdown:
    """Python frees its exit handlers after the last has run, and any may still need callbacks."""

    def __call__(self) -> None:
        pass

    def __del__(self) -> None:
        bridge.shutdown()


def install(planner: Callback, log: Callback, monitor: Callback) -> None:
    _callables.update({_PLANNER_KEY: planner, _LOG_KEY: log, _MONITOR_KEY: monitor})
    bridge.install(_callables, _describe, _NUMPY_DTYPES, threading.main_thread().ident)
    atexit.register(_Shutdown())
