"""Makes `experimental_get_compiler_ir` show the programs that a call would compile."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from tf_xla_ops._compat.private import stock_compiler_ir


def install(intercept: Callable[..., bytes]) -> None:
    """Sends `experimental_get_compiler_ir` to `intercept(stock, on_accelerator, *arguments)`."""

    def get_compiler_ir(
        self: Any,
        device_name: str | None,
        platform_name: str | None,
        function_name: Any,
        flat_args: list[Any],
        captured_inputs: list[Any],
        stage: str = "hlo",
    ) -> bytes:
        stock = stock_compiler_ir(device_name, platform_name)
        arguments = (tf.compat.as_str(function_name), list(flat_args), list(captured_inputs), stage)
        kind = (platform_name or tf.DeviceSpec.from_string(device_name).device_type or "").upper()
        if kind in ("CPU", "GPU", "XLA_CPU", "XLA_GPU"):
            return intercept(stock, kind != "CPU", *arguments)
        return stock(*arguments)

    context.Context.get_compiler_ir = get_compiler_ir
