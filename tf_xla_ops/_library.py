"""Loads the op library and the bridge that lets it call Python."""

import importlib.util
from collections.abc import Callable
from types import ModuleType
from typing import Any

try:
    import tensorflow as tf
except ModuleNotFoundError as error:
    if error.name != "tensorflow":
        raise
    raise ImportError(
        "tf_xla_ops needs TensorFlow, which is not installed. Run `pip install tensorflow` (or "
        "tensorflow-cpu), or install this package with its [tensorflow] or [cpu] extra."
    ) from None

from tf_xla_ops import _binaries, _build


class Ops:
    """The Python functions of the library's ops."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self._prepare: Callable[[], None] = lambda: None

    def on_first_use(self, prepare: Callable[[], None]) -> None:
        self._prepare = prepare

    def prepare(self) -> None:
        """For a feature that needs what the ops need, but uses none itself."""
        self._prepare()

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, getattr(self._module, name))
        self.prepare()
        return getattr(self, name)

    def __dir__(self) -> list[str]:
        return dir(self._module)


def _load_extension(name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"tf_xla_ops.{name}", _folder / _build.BRIDGE)
    assert spec is not None
    return importlib.util.module_from_spec(spec)


_folder = _binaries.find_or_build()
ops = Ops(tf.load_op_library(str(_folder / _build.OP_LIBRARY)))
bridge, trait_table = _load_extension("_bridge"), _load_extension("_traits")


def library_path() -> str:
    """Returns the path of the op library for this TensorFlow, to pass to `tf.load_op_library`."""
    return str(_folder / _build.OP_LIBRARY)
