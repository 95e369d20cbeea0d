"""The structure, dtypes and shapes of the values that cross between compiled code and the host."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from tf_xla_ops import _callbacks
from tf_xla_ops._compat import private
from tf_xla_ops._tensors import Nest, converted

# A variant is an element such as a window of a dataset.
_CARRIED = _callbacks.DTYPES | {tf.string, tf.variant}


def describe(dtype: Any, shape: Any) -> str:
    """As in the op library's errors: "float32[2,?]"."""
    shape = tf.TensorShape(shape)
    sizes = (
        "..."
        if shape.rank is None
        else ",".join("?" if size is None else str(size) for size in shape)
    )
    return f"{getattr(dtype, 'name', dtype)}[{sizes}]"


def packer(structure: Nest) -> Callable[[Iterator[Any]], Nest]:
    """Fills `structure` with the next tensors, many times faster than `pack_sequence_as` does."""
    kind = type(structure)
    if isinstance(structure, tf.TensorSpec):
        return next
    if kind in (tuple, list):
        parts = [packer(part) for part in structure]
        return lambda tensors: kind([part(tensors) for part in parts])
    if kind is dict:
        in_order = dict.fromkeys(structure)
        items = [(key, packer(structure[key])) for key in sorted(structure)]
        return lambda tensors: in_order | {key: part(tensors) for key, part in items}
    if not isinstance(structure, tf.TypeSpec):
        leaves = [packer(leaf) for leaf in tf.nest.flatten(structure)]
        return lambda tensors: tf.nest.pack_sequence_as(structure, [p(tensors) for p in leaves])
    # A composite holds tensors, also where it is made from a callback's arrays.
    dtypes = [spec.dtype for spec in tf.nest.flatten(structure, expand_composites=True)]
    return lambda tensors: tf.nest.pack_sequence_as(
        structure,
        [tf.convert_to_tensor(next(tensors), dtype) for dtype in dtypes],
        expand_composites=True,
    )


class Signature:
    """A nest of specs. Ragged, sparse and other composite specs stand for their components."""

    def __init__(self, structure: Nest, owner: str) -> None:
        self.structure, self.owner = structure, owner
        self.leaves: list[tf.TypeSpec] = tf.nest.flatten(structure)
        for leaf in self.leaves:
            if not isinstance(leaf, tf.TypeSpec):
                raise TypeError(f"{owner} needs a nest of tf.TensorSpec, but got {leaf!r}")
        self.is_dense = all(isinstance(leaf, tf.TensorSpec) for leaf in self.leaves)
        self.specs: list[tf.TensorSpec] = (
            self.leaves if self.is_dense else tf.nest.flatten(structure, expand_composites=True)
        )
        self.dtypes = [spec.dtype for spec in self.specs]
        self.shapes = [spec.shape for spec in self.specs]
        for dtype in self.dtypes:
            if dtype not in _CARRIED:
                raise TypeError(f"{owner} carries numbers, bools and strings, not {dtype.name}")

    @classmethod
    def of(cls, value: Nest, owner: str) -> Signature:
        """For what `as_elements` gives."""
        return cls(tf.nest.map_structure(tf.type_spec_from_value, value), owner)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Signature)
            and self.shapes == other.shapes
            and self._layout == other._layout
            and (self.is_dense or self.leaves == other.leaves)
        )

    def __hash__(self) -> int:
        return hash(tuple(self.dtypes))

    @cached_property
    def _layout(self) -> Any:
        return tf.nest.map_structure(type, self.structure), self.dtypes

    @cached_property
    def _pack(self) -> Callable[[Iterator[Any]], Nest]:
        return packer(self.structure)

    def require_numpy(self) -> None:
        """Raises unless Python can take and give the tensors as arrays."""
        if tf.variant in self.dtypes:
            raise TypeError(f"{self.owner} works on NumPy arrays, which cannot hold {self._text()}")

    def may_fit(self, other: Signature) -> bool:
        """Whether some value has both signatures."""
        return self._layout == other._layout and all(
            a.is_compatible_with(b) for a, b in zip(self.leaves, other.leaves, strict=True)
        )

    def merged(self, other: Signature) -> Signature:
        """The signature that allows the values of both. They may differ in shapes only."""
        if self == other:
            return self
        pairs = zip(self.leaves, other.leaves, strict=False)
        leaves = [a.most_specific_common_supertype([b]) for a, b in pairs]
        if self._layout != other._layout or any(leaf is None for leaf in leaves):
            raise TypeError(f"{self.owner} expected {self._text()} but got {other._text()}")
        return Signature(tf.nest.pack_sequence_as(self.structure, leaves), self.owner)

    def pack(self, tensors: Sequence[Any]) -> Nest:
        return self._pack(iter(tensors))

    def tensors_of(self, value: Nest) -> list[tf.Tensor]:
        """Checks `value` and flattens it."""
        tensors = []
        for spec, part in zip(self.specs, self._parts(value), strict=True):
            tensor = part if tf.is_tensor(part) else self._array(spec, part, narrow=True)
            self._check(spec, tensor)
            tensors.append(tf.convert_to_tensor(tensor, spec.dtype))
        return tensors

    def arrays_of(self, value: Nest, *, narrow: bool) -> list[np.ndarray]:
        """The same in NumPy. `narrow` lets arrays change width, as from float64 to float32."""
        arrays = [
            self._array(s, part, narrow)
            for s, part in zip(self.specs, self._parts(value), strict=True)
        ]
        for spec, array in zip(self.specs, arrays, strict=True):
            self._check(spec, array)
        return arrays

    def _text(self) -> str:
        def text(leaf: tf.TypeSpec) -> str:
            is_dense = isinstance(leaf, tf.TensorSpec)
            return describe(leaf.dtype, leaf.shape) if is_dense else repr(leaf)

        return str(tf.nest.map_structure(text, self.structure)).replace("'", "")

    def _parts(self, value: Nest) -> list[Any]:
        """A value for each of `specs`. Dicts and named tuples are matched by their names."""
        if isinstance(self.structure, tf.TensorSpec):
            return [value]
        try:
            parts: list[Any] = private.flatten_up_to(self.structure, value, check_types=False)
        except (KeyError, TypeError, ValueError) as error:
            raise self._wrong_structure(value) from error
        if self.is_dense:
            return parts
        pairs = zip(self.leaves, parts, strict=True)
        return [component for leaf, part in pairs for component in self._components(leaf, part)]

    def _components(self, leaf: tf.TypeSpec, value: Any) -> list[Any]:
        if isinstance(leaf, tf.TensorSpec):
            return [value]
        if isinstance(leaf, tf.RaggedTensorSpec) and isinstance(value, list):
            value = tf.ragged.constant(
                value, leaf.dtype, leaf.ragged_rank, row_splits_dtype=leaf.row_splits_dtype
            )
        found = tf.type_spec_from_value(value)
        if not leaf.is_compatible_with(found):
            only_shapes = leaf.most_specific_common_supertype([found]) is not None
            error = ValueError if only_shapes else TypeError
            raise error(f"{self.owner} expected {leaf} but got {found}")
        return private.components_of(leaf, value)

    def _wrong_structure(self, value: Nest) -> TypeError:
        outline = tf.nest.map_structure(lambda part: type(part).__name__, value)
        return TypeError(f"{self.owner} expected the structure {self._text()} but got {outline}")

    def _array(self, spec: tf.TensorSpec, value: Any, narrow: bool) -> np.ndarray:
        if spec.dtype == tf.string:
            return self._strings(spec, value)
        try:
            array = _callbacks.contiguous(value)
        except ValueError as error:
            raise self._wrong_structure(value) from error
        if array.dtype == object:
            raise self._wrong_structure(value)
        if array.dtype == spec.dtype.as_numpy_dtype:
            return array
        # Python's numbers have no width of their own, and its ints are floats too.
        typed = hasattr(value, "dtype")
        kind = (
            "f"
            if spec.dtype.is_floating
            else "c"
            if spec.dtype.is_complex
            else "b"
            if spec.dtype.is_bool
            else "iu"
        )
        allowed = (kind if narrow else "") if typed else {"f": "iuf", "c": "iufc"}.get(kind, kind)
        if array.dtype.kind not in allowed and (typed or array.size > 0):
            return array
        return converted(array, spec.dtype, f"{self.owner} expected {spec.dtype.name} but got")

    def _strings(self, spec: tf.TensorSpec, value: Any) -> np.ndarray:
        # NumPy's own strings would lose the zeros at their ends.
        array = np.array(value.numpy() if tf.is_tensor(value) else value, object, order="C")
        items = array.reshape(-1)
        for i, item in enumerate(items):
            if isinstance(item, str):
                items[i] = item.encode()
            elif not isinstance(item, bytes):
                expected = describe(spec.dtype, spec.shape)
                raise TypeError(f"{self.owner} expected {expected} but got {type(item).__name__}")
        return array

    def _check(self, spec: tf.TensorSpec, value: Any) -> None:
        dtype = spec.dtype if tf.is_tensor(value) else spec.dtype.as_numpy_dtype
        if private.has_components(value):
            raise self._wrong_structure(value)
        if value.dtype == dtype and spec.shape.is_compatible_with(value.shape):
            return
        error = TypeError if value.dtype != dtype else ValueError
        found = "string" if value.dtype == np.object_ else value.dtype
        raise error(
            f"{self.owner} expected {describe(spec.dtype, spec.shape)} "
            f"but got {describe(found, value.shape)}"
        )
