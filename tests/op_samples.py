"""A sample call of each op that the plugin lowers or pads, from which tests are generated."""

from dataclasses import dataclass, field, replace

import numpy as np
import tensorflow as tf

import tf_xla_ops as txo
from tf_xla_ops import _callbacks
from tf_xla_ops._compat import private
from tf_xla_ops._planner import traits

N = 4  # The size of every axis that may be masked.


@dataclass(frozen=True)
class Operand:
    """Random numbers of a shape, or given ones. `view` makes the op's input of the tensor."""

    shape: tuple
    given: object = None
    dtype: str = "float32"
    view: str = "tensor"  # Or "shape", "size" or "variable".

    def tensor(self, array):
        # The raw in-place ops would change the array.
        return (tf.Variable if self.view == "variable" else tf.constant)(array.copy())

    def array(self, rng):
        if self.given is not None:
            return np.asarray(self.given).astype(tf.as_dtype(self.dtype).as_numpy_dtype)
        dtype = tf.as_dtype(self.dtype)
        if dtype.is_bool:
            return np.asarray(rng.random(self.shape) < 0.6)
        if dtype.is_integer:
            return rng.integers(1, 4, self.shape).astype(dtype.as_numpy_dtype)
        # Few enough bits for any dtype, and inside the domain of almost any function.
        values = rng.integers(2, 15, self.shape) / 16
        if dtype.is_complex:
            values = values + 1j * rng.integers(2, 15, self.shape) / 16
        return np.asarray(values).astype(dtype.as_numpy_dtype)


def data(rank, dtype="float32"):
    return Operand((N,) * rank, dtype=dtype)


def given(values, dtype="int32"):
    return Operand(np.shape(values), values, dtype)


def shape(rank):
    return Operand((N,) * rank, dtype="int32", view="shape")


SIZE = Operand((N,), dtype="int32", view="size")
IDS, SORTED_IDS = given([0, 3, 1, 0]), given([0, 0, 1, 3])


def variable(rank):
    return Operand((N,) * rank, view="variable")


@dataclass(frozen=True)
class Sample:
    op: str
    arguments: dict = field(default_factory=dict)
    function: object = None  # In the place of the raw op.

    @property
    def operands(self):
        return [part for part in tf.nest.flatten(self.arguments) if isinstance(part, Operand)]

    def __call__(self, tensors):
        """`tensors` has a tensor or a variable for each operand."""
        remaining = iter(tensors)

        def input_for(part):
            if not isinstance(part, Operand):
                return part
            tensor = next(remaining)
            if part.view == "variable":
                return tensor.handle
            if part.view == "tensor":
                return tensor
            sizes = tf.cast(tf.shape(tensor), part.dtype)
            return sizes if part.view == "shape" else sizes[0]

        arguments = tf.nest.map_structure(input_for, self.arguments)
        results = (self.function or getattr(txo.raw_ops, self.op))(**arguments)
        return [result for result in tf.nest.flatten(results) if tf.is_tensor(result)]

    def type_choices(self):
        """Each type attribute of the op with each dtype that its definition allows."""
        for attr in () if self.function else private.find_op(self.op).attr:
            if attr.type == "type" and self.with_type(attr.name, tf.int32) is not None:
                allowed = (
                    map(tf.as_dtype, attr.allowed_values.list.type)
                    if attr.allowed_values.list.type
                    else _callbacks.DTYPES
                )
                for dtype in sorted(_callbacks.DTYPES.intersection(allowed), key=str):
                    yield attr.name, dtype

    def with_type(self, attr, dtype):
        """None if the sample does not say what that attribute is."""
        names = [arg.name for arg in private.find_op(self.op).input_arg if arg.type_attr == attr]
        is_data = attr in ("T", "dtype") or not names
        arguments = dict(self.arguments)
        for name, value in self.arguments.items():
            holds_data = is_data and getattr(value, "view", "") == "variable"
            if name in names or holds_data:
                arguments[name] = _retyped(value, dtype)
        if attr in arguments:
            arguments[attr] = dtype
        return replace(self, arguments=arguments) if names or attr in arguments else None


def _retyped(value, dtype):
    if isinstance(value, Operand):
        return replace(value, dtype=dtype.name)
    if isinstance(value, list) and isinstance(value[0], Operand):
        return [_retyped(part, dtype) for part in value]
    return np.asarray(value).astype(dtype.as_numpy_dtype)


def _inputs_of(op):
    return [arg.name for arg in private.find_op(op).input_arg]


def _elementwise(op, rank):
    definition = private.find_op(op)
    allowed = {attr.name: attr.allowed_values.list.type for attr in definition.attr}

    def operand(arg):
        choices = [arg.type] if arg.type else allowed[arg.type_attr] or [tf.float32]
        dtype = next(t for t in (tf.float32, tf.int32, *choices) if t in choices)
        one = data(rank, tf.as_dtype(dtype).name)
        return [one, one] if arg.number_attr else one

    attrs = {"Cast": {"DstT": tf.float64}}.get(op, {})
    arguments = {arg.name: operand(arg) for arg in definition.input_arg}
    if op == "Select":
        arguments = dict(zip(("condition", "x", "y"), arguments.values(), strict=True))
    if op == "ClipByValue":
        arguments["clip_value_max"] = given(np.full((N,) * rank, 3), "float32")
    return arguments | attrs


def _reduction(op, rank):
    return {
        "input": data(rank, "bool" if op in ("Any", "All") else "float32"),
        "axis": [0, -1][: max(rank - 1, 1)],
        "keep_dims": rank == 2,
    }


def _matmul(op, rank):
    a, b = _inputs_of(op)
    flags = ("transpose_a", "transpose_b") if op == "MatMul" else ("adj_x", "adj_y")
    size = 2 if op == "MatMul" else rank + 1
    result = {"Tout": tf.float32} if op == "BatchMatMulV3" else {}
    return {a: data(size), b: data(size)} | result | dict.fromkeys(flags[: rank - 1], True)


def _scatter_nd(op, rank):
    indices, updates = given([[0], [3], [1], [2]]), data(rank)
    if op == "ScatterNd":
        return {"indices": indices, "updates": updates, "shape": shape(rank)}
    target = variable(rank) if traits.of(op).effect.value else data(rank)
    return {_inputs_of(op)[0]: target, "indices": indices, "updates": updates}


def _gather(op, rank):
    if op == "ResourceGather":
        return {"resource": variable(rank), "indices": IDS, "dtype": tf.float32}
    if rank < 3:
        return {"params": data(rank), "indices": IDS, "axis": rank - 1}
    return {"params": data(3), "indices": given(np.eye(N)), "axis": 1, "batch_dims": 1}


def _slice_of(rank):
    """x[1:-1], x[::-2, -1] and x[..., None, -3:]."""
    begin, end, strides, masks = [
        ([1], [-1], [1], {}),
        ([0, -1], [0, 0], [-2, 1], {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}),
        ([0, 0, -3], [0, 0, 0], [1, 1, 1], {"ellipsis_mask": 1, "new_axis_mask": 2, "end_mask": 4}),
    ][rank - 1]
    return {"begin": begin, "end": end, "strides": strides} | masks


def _cross_entropy(op, rank):
    return {"features": Operand((N, 5)), "labels": IDS if "Sparse" in op else Operand((N, 5))}


BY_RULE = {
    "elementwise": _elementwise,
    "same_shape": _elementwise,
    "reduce": _reduction,
    "mean": _reduction,
    "matmul": _matmul,
    "scatter_nd": _scatter_nd,
    "gather": _gather,
    "cross_entropy": _cross_entropy,
    "einsum": lambda op, r: {"inputs": [data(r), data(2)], "equation": ["i,ij->j", "ij,kj->ki", "...i,...i->..."][r - 1]},
    "random": lambda op, r: {"shape": shape(r), "key": np.uint64([7]), "counter": np.uint64([1, 2]), "alg": 1},
    "bias_add": lambda op, r: {"value": data(r + 1), "bias": data(1)},
    "bias_add_grad": lambda op, r: {"out_backprop": data(r + 1)},
    "l2_loss": lambda op, r: {"t": data(r)},
    "scan": lambda op, r: {"x": data(r), "axis": 0, "reverse": r != 2, "exclusive": r == 3},
    "softmax": lambda op, r: {"logits": data(r)},
    "broadcast_args": lambda op, r: {"s0": shape(r), "s1": shape(1)},
    "broadcast_to": lambda op, r: {"input": data(1), "shape": shape(r)},
    "concat": lambda op, r: {"values": [data(r)] * 3, "axis": 0},
    "concat_offset": lambda op, r: {"concat_dim": 0, "shape": [shape(1)] * 3},
    "ensure_shape": lambda op, r: {"input": data(r), "shape": tf.TensorShape([N, None, None][:r])},
    "expand_dims": lambda op, r: {"input": data(r), "axis": -2},
    "fill": lambda op, r: {"dims": shape(r), "value": data(0)},
    "pack": lambda op, r: {"values": [data(r)] * 2, "axis": r - 2},
    "range": lambda op, r: [{"start": 0, "limit": SIZE, "delta": 1}, {"start": 1, "limit": SIZE, "delta": 2}, {"start": SIZE, "limit": 0, "delta": -1}][r - 1],
    "reshape": lambda op, r: {"tensor": data(r), "shape": [[2, -1], shape(2), [-1, 2, 2]][r - 1]},
    "squeeze": lambda op, r: {"input": Operand((N,) * (r - 1) + (1,)), "axis": [r - 1]} if r > 1 else {"input": data(1), "axis": [0]},
    "tile": lambda op, r: {"input": data(r), "multiples": shape(1) if r == 1 else [2, 1, 3][:r]},
    "transpose": lambda op, r: {"x": data(r), "perm": [*range(1, r), 0]},
    "unpack": lambda op, r: {"value": data(r), "num": N, "axis": -1},
    "slice": lambda op, r: {"input": data(r), "begin": [1, 0, 0][:r], "size": [[2], [-1, -1], [-1, 1, -1]][r - 1]},
    "strided_slice": lambda op, r: {"input": data(r)} | _slice_of(r),
    "strided_slice_grad": lambda op, r: {"shape": shape(r), "dy": Operand([(2,), (2,), (N, N, 1, 3)][r - 1])} | _slice_of(r),
    "gather_nd": lambda op, r: {"params": data(r), "indices": given(np.array([[0, 0], [3, 0], [1, 2], [0, 1]])[:, :r])},
    "one_hot": lambda op, r: {"indices": given(np.broadcast_to([0, 3, 1, 5], (N,) * r)), "depth": SIZE, "on_value": data(0), "off_value": data(0), "axis": r - 2},
    "scatter_rows": lambda op, r: {"resource": variable(r), "indices": given([0, 3, 1, 2]), "updates": data(r)},
}  # fmt: skip


def _by_input_names(op, rank):
    """The plugin's lowerings, and XLA's own, whose inputs have names that say what they are."""
    row = traits.of(op)
    in_order = row.segments == "sorted" or op.startswith("SparseSegment")
    known = {
        "segment_ids": SORTED_IDS if in_order else IDS,
        "dimension": rank - 1,
        "axis": [0],
        "index": given(2),
        **dict.fromkeys(["indices", "i", "left_indices", "right_indices"], given([0, 3, 1, 2])),
        **dict.fromkeys(["num_segments", "output_dim0", "dense_output_dim0"], SIZE),
        "x": data(1 if op.startswith("Unique") else rank),
        **dict.fromkeys(["left", "right"], data(3)),
    }
    attrs = {attr.name for attr in private.find_op(op).attr} & {"output_type", "out_idx"}
    names = ["condition"] if op == "Where" else _inputs_of(op)
    return {name: known.get(name, data(rank)) for name in names} | dict.fromkeys(attrs, tf.int32)


def _unbroadcast(a, b):
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        product = tf.sin(a * b)
    return tape.gradient(product, [a, b])


def _through_channel(x):
    channel = _endpoints.setdefault(x.dtype, txo.Channel(tf.TensorSpec(None, x.dtype)))
    channel.send(x)
    channel.send(x)
    return channel.try_receive(like=[x])[1], _sum_on_host(channel.recv)


def _sum_on_host(take):
    return txo.host_compute(lambda: take().numpy().sum(), output_signature=tf.TensorSpec([]))


def _sent(send, receive):
    def function(x):
        send(x)
        return _sum_on_host(receive)

    return function


def _host_sum(pure):
    spec = tf.TensorSpec([])
    return lambda x: txo.host_compute(np.sum, x, output_signature=spec, pure=pure)


def _dequeue():
    return tf.raw_ops.OutfeedDequeue(dtype=tf.float32, shape=None, device_ordinal=0)


def _set_size(x):
    sized = txo.raw_ops.XlaSetDynamicDimensionSize
    return (
        x[:1]
        if tf.executing_eagerly()
        else sized(input=x, dim_index=0, size=tf.minimum(tf.shape(x)[0], 1))
    )


def _remove_size(x):
    whole = (
        x
        if tf.executing_eagerly()
        else txo.raw_ops.XlaRemoveDynamicDimensionSize(input=x, dim_index=0)
    )
    return whole[: tf.shape(x)[0]]


_endpoints = {}
_named = txo.Channel(tf.TensorSpec(None), name="op samples")

FUNCTIONS = {
    "BroadcastGradientArgs": lambda r: (_unbroadcast, {"a": data(r), "b": data(1)}),
    **{
        op: lambda r, function=function: (function, {"x": data(r)})
        for op, function in {
            "TxoHostCompute": _host_sum(pure=False),
            "TxoPureHostCompute": _host_sum(pure=True),
            "TxoOutsideCall": lambda x: txo.outside_compilation(tf.reduce_sum, x),
            "TxoSend": _through_channel,
            "TxoReceive": _through_channel,
            "TxoSendIfOpen": _sent(lambda x: txo.raw_ops.TxoSendIfOpen(values=[x], key="op samples"), _named.recv),
            "XlaSendToHost": _sent(lambda x: txo.raw_ops.XlaSendToHost(input=x, key="op samples"), _named.recv),
            "OutfeedEnqueue": _sent(lambda x: tf.raw_ops.OutfeedEnqueue(input=x), _dequeue),
            "OutfeedEnqueueTuple": _sent(lambda x: tf.raw_ops.OutfeedEnqueueTuple(inputs=[x]), _dequeue),
            "XlaSetDynamicDimensionSize": _set_size,
            "XlaRemoveDynamicDimensionSize": _remove_size,
        }.items()
    },
}  # fmt: skip

BY_OP = {
    "IdentityN": lambda r: {"input": [data(r), data(1)]},
    "ShapeN": lambda r: {"input": [data(r), data(1)]},
    "TxoWhere": lambda r: {"condition": data(r, "bool")},
    "TxoWherePadded": lambda r: {"condition": data(r, "bool"), "size": 300, "fill_value": -1},
    "TxoInplace": lambda r: {"x": data(r), "indices": IDS, "values": data(r), "change": ["update", "add", "sub"][r - 1]},
    "TxoSegmentSoftmax": lambda r: {"logits": data(r), "segment_ids": IDS, "num_segments": SIZE},
    "TxoRowIds": lambda r: {"row_splits": given([0, 1, 1, N]), "rows": SIZE},
    "TxoSegmentReduce": lambda r: {
        "data": data(r), "segment_ids": IDS, "num_segments": SIZE, "indices": [SORTED_IDS], "weights": [data(1)],
        "reduction": ["sum", "mean", "prod"][r - 1],
    },
    "SparseTensorDenseMatMul": lambda r: {
        "a_indices": given([[0, 1], [1, 0], [1, 3], [3, 2]], "int64"), "a_values": data(1), "a_shape": [N, N],
        "b": data(2), "adjoint_a": r == 2, "adjoint_b": r == 3,
    },
}  # fmt: skip


def sample_of(op, rank):
    """`rank`, from 1 to 3, also picks among the op's attributes."""
    if op in FUNCTIONS:
        function, arguments = FUNCTIONS[op](rank)
        return Sample(op, arguments, function)
    if op in BY_OP:
        return Sample(op, BY_OP[op](rank))
    return Sample(op, BY_RULE.get(traits.of(op).padding, _by_input_names)(op, rank))
