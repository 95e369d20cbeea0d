"""Gives TFLite's converter stock ops in place of the package's.

Every way to make a converter ends in one of two functions: for a SavedModel, or for a frozen graph.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from tensorflow.lite.python import lite

from tf_xla_ops._compat.model_files import GraphDef


def install(
    stock_folder: Callable[[str], AbstractContextManager[str]],
    stock_graph: Callable[[GraphDef], GraphDef],
) -> None:
    convert_folder, convert_graph = lite._convert_saved_model, lite._convert_graphdef

    def _convert_saved_model(*, saved_model_dir: str, **options: Any) -> Any:
        with stock_folder(saved_model_dir) as folder:
            return convert_folder(saved_model_dir=folder, **options)

    def _convert_graphdef(input_data: GraphDef, **options: Any) -> Any:
        return convert_graph(input_data=stock_graph(input_data), **options)

    lite._convert_saved_model, lite._convert_graphdef = _convert_saved_model, _convert_graphdef
