"""Makes `allow_jit` last: through a `.keras` file, and for layers that object to XLA only later.

An LSTM objects each time that it has used cuDNN, and a model may make layers when it is built.
"""

from contextvars import ContextVar
from typing import Any

import wrapt

# An attribute of a layer, and a key in a file's config.json. Keras ignores keys that it lacks.
_MARK = "tf_xla_ops_allow_jit"

# Loading compiles a model before anyone else could mark it.
_loads_marked_file = ContextVar("loads_marked_file", default=False)


def mark(model: Any) -> None:
    setattr(model, _MARK, True)
    for layer in model._flatten_layers():
        layer.supports_jit = True


def install() -> None:
    wrapt.register_post_import_hook(_patch, "keras")


def _renew_marks(model: Any) -> bool:
    """Returns whether there are any."""
    marked = [layer for layer in model._flatten_layers() if getattr(layer, _MARK, False)]
    for layer in marked:
        mark(layer)
    return bool(marked)


def _patch(_: Any) -> None:
    from keras.src.saving import saving_lib
    from keras.src.trainers import trainer

    supports_jit = trainer.model_supports_jit
    serialize, deserialize = saving_lib.serialize_keras_object, saving_lib.deserialize_keras_object

    def model_supports_jit(model: Any) -> Any:
        if _loads_marked_file.get():
            mark(model)
        _renew_marks(model)
        return supports_jit(model)

    def serialize_keras_object(model: Any) -> Any:
        config = serialize(model)
        is_layer = hasattr(model, "_flatten_layers")
        if (
            is_layer
            and _renew_marks(model)
            and all(x.supports_jit for x in model._flatten_layers())
        ):
            config[_MARK] = True
        return config

    def deserialize_keras_object(config: Any, *args: Any, **kwargs: Any) -> Any:
        if not config.get(_MARK):
            return deserialize(config, *args, **kwargs)
        with _loads_marked_file.set(True):
            model = deserialize(config, *args, **kwargs)
        mark(model)
        return model

    trainer.model_supports_jit = model_supports_jit
    saving_lib.serialize_keras_object = serialize_keras_object
    saving_lib.deserialize_keras_object = deserialize_keras_object
