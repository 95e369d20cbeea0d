"""Message passing and embeddings, with enough edges for cc/fusion/edges to rewrite them."""

import re

import numpy as np
import pytest
import tensorflow as tf
from support import PORTABLE, assert_same, check_lowered, compiled, strict, with_gradients

import tf_xla_ops as txo

pytestmark = pytest.mark.skipif(PORTABLE, reason="only a CPU's own kernels are fused")

NODES, EDGES = 150, 4201
segment_sum, segment_max = tf.math.unsorted_segment_sum, tf.math.unsorted_segment_max


def graph(width, index_type=np.int32, seed=0):
    """Features, weights, senders and receivers. The last node has no edges, and the first most."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(NODES - 1, size=(2, EDGES)).astype(index_type)
    ends[1, rng.random(EDGES) < 0.3] = 0
    x, w = (rng.standard_normal((rows, width), np.float32) / 8 for rows in (NODES, 2 * width))
    return [tf.constant(array) for array in (x, w, *ends)]


def calls(fn, *args):
    return txo.explain(fn, *args).hlo


def stores_edge_rows(text, width):
    """Whether an instruction gives all edges' rows."""
    shapes = re.findall(rf"(?:f32|pred)\[({EDGES}[\d,]*)\]", text)
    return any(np.prod(list(map(int, shape.split(",")))) >= EDGES * width for shape in shapes)


def dense_on_both_ends(x, w, senders, receivers):
    ends = tf.concat([tf.gather(x, senders), tf.gather(x, receivers)], 1)
    messages = tf.nn.relu(tf.nn.bias_add(ends @ w, w[0]))
    return tf.math.unsorted_segment_mean(messages, receivers, NODES)


def dense_and_max(x, w, senders, receivers):
    messages = tf.tanh(tf.gather(x, senders) @ w[::2])
    return tf.maximum(segment_max(messages, receivers, NODES), -1)


def max_of_differences(x, w, senders, receivers):
    differences = (tf.gather(x, senders) - tf.gather(x, receivers)) * w[0] + w[1]
    return tf.maximum(segment_max(differences, receivers, NODES), -1)


def own_min(x, w, senders, receivers):
    return tf.minimum(txo.segment_min(x * w[0], receivers - 1, NODES, indices=senders), 1)


def softmax(scores, ids):
    powers = tf.exp(scores - tf.gather(segment_max(scores, ids, NODES), ids))
    return powers / tf.gather(segment_sum(powers, ids, NODES), ids)


def attention(x, w, senders, receivers):
    queries, values = (tf.reshape(part, [NODES, 2, -1]) for part in (x * w[1], x))
    values = tf.gather(values, senders)
    features = tf.nn.leaky_relu(tf.gather(queries, receivers) + values)
    scores = tf.einsum("...ik,ki->...i", features, tf.reshape(w[0], [-1, 2]))
    return segment_sum(values * softmax(scores[..., None], receivers), receivers, NODES)


LAYERS = [dense_on_both_ends, dense_and_max, max_of_differences, own_min, attention]


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(("width", "index_type"), [(22, np.int32), (8, np.int64)])
def test_layer_and_gradients_store_no_edge_rows(layer, width, index_type):
    args, step = graph(width, index_type), with_gradients(layer)
    check_lowered(step, *args, tolerance=1e-3)
    assert not stores_edge_rows(calls(step, *args), width)


@pytest.mark.parametrize("layer", [dense_on_both_ends, max_of_differences, attention])
def test_edges_of_a_dynamic_number(layer):
    def masked(x, w, senders, receivers, keep):
        return layer(x, w, tf.boolean_mask(senders, keep), tf.boolean_mask(receivers, keep))

    args, step = graph(16), with_gradients(masked)
    fast, plain = compiled(step), tf.function(step)
    for kept in (0, 3000):
        keep = tf.range(EDGES) < kept
        assert_same(fast(*args, keep), plain(*args, keep), 1e-3)


@pytest.mark.parametrize("layer", [dense_on_both_ends, dense_and_max, attention])
def test_bad_edges_raise(layer):
    x, w, *ends = graph(16)
    step = compiled(with_gradients(layer))
    for side in (0, 1):
        bad = list(ends)
        bad[side] = tf.tensor_scatter_nd_update(ends[side], [[77]], [2**30])
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[77\] = 1073741824 is out of"):
            step(x, w, *bad)


def test_a_node_without_edges_may_hold_anything():
    x, *rest = graph(16)
    x = tf.tensor_scatter_nd_update(x, [[NODES - 1]], np.full((1, 16), np.nan, np.float32))
    results = check_lowered(with_gradients(dense_on_both_ends), x, *rest, tolerance=1e-3)
    assert all(np.isfinite(result).all() for result in results)


def test_a_stored_message_is_the_one_that_the_maximum_compares():
    def layer(x, w, senders, receivers):
        messages = tf.exp(tf.gather(x, senders) * w[0] + tf.gather(x, receivers))
        return tf.maximum(segment_max(messages, receivers, NODES), -1), messages[::50]

    check_lowered(with_gradients(layer), *graph(16), tolerance=1e-3)


@pytest.mark.parametrize("scale", [lambda x, s: x / s, lambda x, s: x * s * (s + 1)])
def test_the_maximum_of_scaled_rows_has_its_gradient(scale):
    def layer(x, scales, ids):
        return segment_max(scale(x, scales[:, None]), ids, 3)

    rng = np.random.default_rng(0)
    x, scales = rng.random((40, 5), np.float32), rng.random(40, np.float32) + 1
    check_lowered(with_gradients(layer), x, scales, np.arange(40) % 3)


def test_a_stock_softmax_is_one_call():
    scores, ids = tf.random.stateless_normal([EDGES, 3], [1, 2]), graph(8)[3]
    check_lowered(with_gradients(softmax), scores, ids)
    text = calls(softmax, scores, ids)
    assert "txo_segment_softmax" in text and "txo_segment_reduce" not in text
    with pytest.raises(tf.errors.InvalidArgumentError, match="is out of range"):
        compiled(softmax)(scores, ids - 1)


def test_layers_share_one_sort_and_a_loop_sorts_before_it_starts():
    def spread(x, w, senders, receivers):
        weights = tf.cast(senders % 3, tf.float32) / 200
        return txo.segment_sum(x, receivers - 1, NODES, indices=senders, weights=weights) + w[0]

    def twice(x, *rest):
        return spread(spread(x, *rest), *rest)

    def loop(x, w, senders, receivers, turns):
        for _ in tf.range(turns):
            x = spread(x, w, senders, receivers)
        return x

    x, w, senders, receivers = args = graph(16)
    check_lowered(twice, *args)
    assert calls(twice, *args).count('"txo_group_ids"') == 1
    check_lowered(loop, *args, tf.constant(3))
    before, _, entry = calls(loop, *args, tf.constant(3)).partition("\nENTRY")
    assert '"txo_group_ids"' in entry and '"txo_group_ids"' not in before

    fast = compiled(loop)
    assert_same(fast(x, w, senders, receivers + NODES, tf.constant(0)), x)
    for name, ends in {
        "segment_ids": (senders, receivers + 9),
        "indices": (senders + 9, receivers),
    }.items():
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{name}\[\d+\] = 15"):
            fast(x, w, *ends, tf.constant(1))


@pytest.mark.parametrize("seed", range(6))
def test_random_formulas(seed):
    rng = np.random.default_rng(seed)
    heads, share = int(rng.choice([1, 2, 3])), int(rng.choice([8, 9, 33, 400]))
    binary = [tf.add, tf.subtract, tf.multiply, tf.maximum, lambda a, b: tf.where(a > b, a, b / 2)]
    steps = [(rng.choice(binary), rng.integers(5), rng.random() < 0.3) for _ in range(5)]
    reduce = [segment_sum, segment_max, txo.segment_mean][seed % 3]

    def layer(x, per_head, senders, receivers):
        leaves = [
            tf.gather(x, receivers),
            per_head,
            per_head[:, :1],
            x[0],
            tf.gather(x[:, :, :1], senders),
        ]
        value = tf.gather(x, senders)
        for combine, leaf, squashes in steps:
            value = combine(tf.sigmoid(value) if squashes else value, leaves[leaf])
        return (
            reduce(value, receivers - 1, NODES),
            tf.reduce_sum(value, 2),
            tf.reduce_mean(value, 0),
        )

    x = rng.standard_normal((NODES, heads, share), np.float32)
    per_head = rng.standard_normal((EDGES, heads, 1), np.float32)
    check_lowered(layer, x, per_head, *graph(1, seed=seed)[2:], tolerance=1e-3)


def test_a_bag_of_one_length_and_its_update_store_no_rows():
    def step(table, ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(tf.reduce_sum(tf.gather(table, ids), 1)))
        gradient = tape.gradient(loss, table)
        table.scatter_sub(tf.IndexedSlices(gradient.values / 100, gradient.indices))
        return loss

    x, _, senders, _ = graph(16)
    ids, tables = tf.reshape(senders[:4200], [210, 20]), [tf.Variable(x), tf.Variable(x)]
    with strict():
        assert_same(compiled(step)(tables[0], ids), step(tables[1], ids))
    assert_same(*(table.numpy() for table in tables))
    assert not re.search(r"f32\[(4200|210,20),16\]", calls(step, tables[0], ids))


@pytest.mark.parametrize(
    ("dtype", "term"), [("float32", 2**-25), ("bfloat16", 2**-10), ("float16", 2**-12)]
)
def test_updates_of_one_row_are_summed_first(dtype, term):
    table = tf.Variable(tf.ones([3, 8], dtype))
    updates = tf.IndexedSlices(tf.constant(term, dtype, [2048, 2, 8]), tf.constant([[2, 0]] * 2048))
    with strict():
        compiled(lambda: table.scatter_add(updates))()
    assert table.numpy()[:, 0].tolist() == [1 + 2048 * term, 1, 1 + 2048 * term]


def test_a_branch_gathers_from_the_variable_itself():
    """As the Adagrad of Keras divides by the roots of its accumulator."""
    table = tf.Variable(np.arange(600, dtype=np.float32).reshape(200, 3))

    def step(ids, writes):
        roots = tf.sqrt(table + 1)
        if writes:
            table.assign_add(tf.ones_like(table))
        return tf.cond(ids[0] > 0, lambda: tf.gather(roots, ids), lambda: -tf.gather(roots, ids))

    ids = tf.constant([7, 199])
    for writes in (False, True):
        want = np.sqrt(table.numpy() + 1)[[7, 199]]
        with strict():
            assert_same(compiled(step)(ids, writes), want)
        assert bool(re.search(r"f32\[200,3\]\S* sqrt", calls(step, ids, writes))) == writes
