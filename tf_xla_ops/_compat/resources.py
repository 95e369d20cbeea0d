"""Resources that can be saved, and passed to a `tf.function` as their handles."""

from typing import Any

import tensorflow as tf
from tensorflow.core.function import trace_type
from tensorflow.python.framework import composite_tensor


class SettledTypesOnly(trace_type.InternalTracingContext):
    """Asks for the types of arguments that learn nothing from being bound to a trace."""


class Resource(tf.saved_model.experimental.TrackableResource):
    """A trackable resource whose subclasses need none of the private names."""

    def create(self) -> tf.Tensor:
        raise NotImplementedError

    def initialize(self) -> None:
        """Runs when a SavedModel is loaded."""

    def saved_children(self) -> dict[str, Any]:
        """Attributes for the loaded object."""
        return {}

    def adopt(self, handle: tf.Tensor | None) -> None:
        self._resource_handle = handle

    def argument_type(self) -> ResourceType:
        raise NotImplementedError

    def handle_for_saved_function(self, spec: Any) -> tf.Tensor | None:
        """None if it does not fit an argument whose `saved_spec` was `spec`."""
        raise NotImplementedError

    @property
    def _type_spec(self) -> ResourceType:
        return self.argument_type()

    def __tf_tracing_type__(self, context: Any) -> ResourceType:
        kind = self.argument_type()
        if isinstance(context, SettledTypesOnly) and not kind.is_settled():
            raise LookupError(f"The type of {self!r} comes from the trace")
        return kind

    def _convert_variables_to_tensors(self) -> Resource:
        return self

    def _create_resource(self) -> tf.Tensor:
        return self.create()

    def _initialize(self) -> None:
        self.initialize()

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        children: dict[str, Any] = super()._trackable_children(save_type, **kwargs)
        return children | self.saved_children() if save_type == "savedmodel" else children


composite_tensor.CompositeTensor.register(Resource)


class ResourceType(tf.TypeSpec):
    """The type of a `Resource` as an argument of a function, which gets its handles."""

    value_type = Resource

    def __init__(self, handles: int) -> None:
        self._specs = [tf.TensorSpec([], tf.resource)] * handles

    def is_settled(self) -> bool:
        raise NotImplementedError

    def saved_spec(self) -> Any:
        """A nest of specs that a saved function keeps of this type."""
        raise NotImplementedError

    def handles_of(self, value: Any) -> list[tf.Tensor]:
        raise NotImplementedError

    def from_handles(self, handles: list[tf.Tensor]) -> Resource:
        raise NotImplementedError

    @property
    def _component_specs(self) -> list[tf.TensorSpec]:
        return self._specs

    def _to_components(self, value: Any) -> list[tf.Tensor]:
        return self.handles_of(value)

    def _from_components(self, components: list[tf.Tensor]) -> Resource:
        return self.from_handles(components)

    def _serialize(self) -> tuple[int]:
        return (len(self._specs),)

    def _without_tensor_names(self) -> ResourceType:
        return self
