"""Gives TFLite's converter stock ops in place of the package's.

Every way to make a converter ends in one of two functions, which read a SavedModel or a graph.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from tensorflow.lite.python import lite

from tf_xla_ops._compat.model_files import GraphDef


def install(
    stock_folder: Callable[[str], AbstractContextManager[str]],
    stock_graph: Callable[[GraphDef], GraphDef],
) -> None:
    def with_stock_ops(convert: Callable[..., Any], **options: Any) -> Any:
        if "input_data" in options:
            options["input_data"] = stock_graph(options["input_data"])
        if not options.get("saved_model_dir"):
            return convert(**options)
        with stock_folder(options["saved_model_dir"]) as folder:
            return convert(**options | {"saved_model_dir": folder})

    lite._convert_saved_model = partial(with_stock_ops, lite._convert_saved_model)
    lite._convert_graphdef = partial(with_stock_ops, lite._convert_graphdef)
