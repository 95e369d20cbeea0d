"""Gathers, scatters and permutations that are large enough for the plugin's kernels."""

import numpy as np
import pytest
import tensorflow as tf
from support import (
    PORTABLE,
    assert_same,
    check_compiles,
    check_lowered,
    compiled,
    hlo,
    outcome,
    random_array,
)

import tf_xla_ops as txo

pytestmark = pytest.mark.skipif(PORTABLE, reason="only a CPU has the plugin's kernels")

SHAPE = [3, 50, 7, 20]


def own_kernels(fn, *arrays):
    choices = txo.explain(fn, *map(tf.constant, arrays)).kernels
    return sorted(choice.op for choice in choices if choice.kernel == "the plugin's kernel")


def coordinates(rng, count):
    return rng.integers(SHAPE[:2], size=(count, 2, 2))


def test_gathers():
    def fn(x, ids, places):
        return (
            tf.gather(x, ids, axis=1),
            tf.gather(x, ids % 7, axis=2, batch_dims=1),
            tf.gather(x, ids, batch_dims=1),
            tf.gather_nd(x, places),
            tf.raw_ops.GatherNd(params=x, indices=places - 1, bad_indices_policy="IGNORE"),
        )

    rng = np.random.default_rng(0)
    args = random_array(rng, SHAPE), rng.integers(50, size=(3, 9, 11)), coordinates(rng, 150)
    check_lowered(fn, *args)
    assert own_kernels(fn, *args) == ["GatherNd"] * 2 + ["GatherV2"] * 3


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_scatters_with_repeated_indices(dtype):
    def fn(x, places, updates):
        kinds = ["add", "sub", "max", "min", "update"]
        return [
            *(getattr(tf, f"tensor_scatter_nd_{kind}")(x, places, updates) for kind in kinds),
            tf.scatter_nd(places, updates, SHAPE),
            tf.tensor_scatter_nd_add(x, places + 1, updates, bad_indices_policy="IGNORE"),
        ]

    rng = np.random.default_rng(0)
    x, updates = (random_array(rng, shape, dtype) for shape in (SHAPE, [2000, 2, 7, 20]))
    if dtype == "float32":
        x[0, :9, 0], updates[:9, 0, 1] = np.nan, np.nan
    args = x, coordinates(rng, 2000), updates
    check_lowered(fn, *args)
    assert len(own_kernels(fn, *args)) == 7


def test_scatters_after_a_mask_leave_out_its_padding():
    def fn(x, mask):
        places = tf.where(mask)
        rows = tf.gather_nd(x, places)
        return tf.tensor_scatter_nd_add(x, places, rows + 1), tf.scatter_nd(places, rows, x.shape)

    rng = np.random.default_rng(0)
    check_lowered(fn, random_array(rng, [40, 30, 32]), rng.random((40, 30)) < 0.3)


def test_a_bad_index_leaves_a_variable_as_it_was():
    def calls(wrap):
        rng = np.random.default_rng(0)
        table = tf.Variable(random_array(rng, [900, 64]))
        ids, rows = rng.permutation(900)[:600], tf.constant(random_array(rng, [600, 64]))

        @wrap
        def change(ids, rows):
            table.scatter_nd_add(ids[:, None], rows)
            table.scatter_max(tf.IndexedSlices(rows, ids[::-1]))
            table.scatter_update(tf.IndexedSlices(rows[1:], ids[1:] // 2 * 2 + ids[1:] % 2))

        change(tf.constant(ids), rows)
        return table, lambda: change(tf.constant(ids + 500), rows)

    (table, fail), (expected, _) = calls(compiled), calls(tf.function)
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
        fail()
    assert_same(table.numpy(), expected.numpy())


def test_repeat_makes_no_tiled_copy():
    def fn(x, counts):
        return tf.repeat(x, counts, axis=0)

    def picked(x, ids):
        return tf.gather(tf.reshape(tf.tile(x[:, None], [1, 3, 1, 1]), [-1, 4, 16]), ids)

    rng = np.random.default_rng(0)
    x, ids = random_array(rng, [500, 4, 16]), rng.integers(1500, size=700)
    check_compiles(fn, x, rng.integers(4, size=500))
    check_lowered(picked, x, ids)
    assert "f32[1500," not in hlo(picked, tf.constant(x), tf.constant(ids))


def test_permutations_and_their_errors():
    def fn(x, parts, order, flat):
        return (
            tf.dynamic_partition(x, parts, 3),
            tf.dynamic_stitch([tf.range(600) // 2, tf.range(600) // 3], [x[:, 0], x[:, 1]]),
            tf.math.invert_permutation(order),
            tf.unravel_index(flat, [46340, 3, 15447]),
        )

    rng = np.random.default_rng(0)
    flat = np.int32([0, 46340 * 3 * 15447 - 1, *rng.integers(2 * 10**9, size=99)])
    parts, order = np.int32(rng.integers(2, size=(600, 2))), np.int32(rng.permutation(999))
    args = [random_array(rng, [600, 2, 5]), parts, order, flat]
    check_lowered(fn, *args)
    assert len(own_kernels(fn, *args)) == 4
    fast = compiled(fn)
    for i, spoilt in ((1, parts + 2), (2, order // 2), (2, order - 1), (3, flat + 1)):
        tensors = [tf.constant(spoilt if j == i else arg) for j, arg in enumerate(args)]
        assert isinstance(outcome(lambda t=tensors: fast(*t)), tf.errors.InvalidArgumentError)


def test_counts_in_each_row():
    def fn(values, weights):
        return [
            tf.raw_ops.DenseBincount(input=values, size=7, weights=w, binary_output=binary)
            for w, binary in ((weights, False), ([], False), ([], True))
        ]

    rng = np.random.default_rng(0)
    values, weights = np.int32(rng.integers(9, size=(70, 300))), random_array(rng, [70, 300])
    check_lowered(fn, values, weights)
    values[5, 5] = -1
    with pytest.raises(tf.errors.InvalidArgumentError):
        compiled(fn)(tf.constant(values), tf.constant(weights))


def test_parallel_stack():
    def fn(x):
        return tf.parallel_stack([x, x + 1, -x]), tf.parallel_stack([x])

    check_lowered(fn, np.float32([[1, 2], [3, 4]]))
