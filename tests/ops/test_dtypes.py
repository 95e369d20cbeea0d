"""Each op that the plugin lowers, on each dtype that its definition allows."""

import numpy as np
import pytest
import tensorflow as tf
from op_samples import sample_of
from support import SWEEP, assert_same, compiled, outcome

from tf_xla_ops._planner import traits

pytestmark = pytest.mark.arrays

OPS = [
    op
    for op in traits.listed_ops()
    if traits.of(op).lowered and traits.of(op).padding and any(sample_of(op, 2).type_choices())
]


def run(function, sample, arrays):
    tensors = [x.tensor(array) for x, array in zip(sample.operands, arrays, strict=True)]
    return outcome(
        lambda: [
            *function(tensors),
            *(x.read_value() for x in tensors if isinstance(x, tf.Variable)),
        ]
    )


@pytest.mark.parametrize("op", OPS)
def test_every_dtype(op):
    plain, compared = sample_of(op, 2), 0
    for number, (attr, dtype) in enumerate(plain.type_choices()):
        is_data = attr in ("T", "dtype")
        # Other tests go through the kernels' element types. Every type of index is always tried.
        is_usual = number == 0 or dtype == tf.float32
        if is_data and not SWEEP and (number + len(op)) % 4 and not is_usual:
            continue
        # TensorFlow's shape function for ArgMax reads such an axis past its end, compiled or not.
        if (op, attr, dtype) == ("ArgMax", "Tidx", tf.int16):
            continue
        sample = plain.with_type(attr, dtype)
        arrays = [operand.array(np.random.default_rng(0)) for operand in sample.operands]
        want = run(sample, sample, arrays)
        got = run(compiled(with_token(sample), autograph=False), sample, arrays)
        print(attr, dtype)
        if isinstance(want, Exception) and not is_data and not isinstance(got, Exception):
            # The CPU has no kernel for this type of index, but the result cannot depend on it.
            expected = run(
                plain,
                plain,
                [operand.array(np.random.default_rng(0)) for operand in plain.operands],
            )
            want = [tf.cast(value, like.dtype) for value, like in zip(expected, got, strict=True)]
        if not isinstance(want, Exception):
            assert not isinstance(got, Exception), got
            assert_same(got, want, 2e-2 if dtype.size == 2 else None)
            compared += 1
    assert compared


def with_token(sample):
    """Some lowerings take over only in a function that can fail."""

    def checked(tensors):
        tf.debugging.Assert(tf.reduce_all(tf.equal(tensors[0], tensors[0])), ["NaN"])
        return sample(tensors)

    return checked
