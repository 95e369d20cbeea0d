"""Lets a callback's exception, and Ctrl-C, reach the caller as themselves."""

from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import core, execute


class _Status(core._NotOkStatusException):
    """What TensorFlow's C++ raises for a failed op, without a constructor written in Python.

    A pending Ctrl-C would fire inside one, and take the place of the op's error.
    """

    __init__ = Exception.__init__
    message = cached_property(lambda self: self.args[0])
    code = cached_property(lambda self: self.args[1])
    payloads = cached_property(lambda self: self.args[2])


def install(original: Callable[[str], BaseException | None], bridge: ModuleType) -> None:
    """Raises `original(message)`, if there is one, instead of the error of a failed op.

    Also prepares the calling thread for callbacks, and for Ctrl-C.
    """
    to_exception, quick_execute = core._status_to_exception, execute.quick_execute

    def status_to_exception(status: Any) -> BaseException:
        found = original(status.message)
        return to_exception(status) if found is None else found

    def execute_op(*args: Any, **kwargs: Any) -> Any:
        # A function call pauses this thread's tapes, but its callbacks may run here and use one.
        paused = pywrap_tfe.TFE_Py_TapeSetIsStopped()
        try:
            if paused:
                pywrap_tfe.TFE_Py_TapeSetRestartOnThread()
            return bridge.call_tensorflow(quick_execute, *args, **kwargs)
        except tf.errors.OpError as error:
            found = original(error.message)
            if found is None:
                raise
        finally:
            if paused:
                pywrap_tfe.TFE_Py_TapeSetStopOnThread()
        try:
            raise found
        finally:
            del found  # Or the exception and this frame would keep each other alive.

    core._status_to_exception = status_to_exception
    pywrap_tfe.TFE_Py_RegisterExceptionClass(_Status)
    if execute.execute is quick_execute:
        execute.execute = execute_op
    execute.quick_execute = execute_op
