"""Whole programs of the kinds that stock XLA cannot compile. Each is run on two inputs."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import assert_same, compiled, with_gradients


def parse_csv_rows(x, ids):
    lines = tf.strings.reduce_join(tf.as_string(x), 1, separator=",")
    return tf.nn.softmax(tf.stack(tf.io.decode_csv(lines, [0.0] * 4), 1))


def tensor_serialization(x, ids):
    return tf.io.parse_tensor(tf.io.serialize_tensor(tf.tanh(x)), tf.float32) @ tf.transpose(x)


def ngram_bag(x, ids):
    grams = tf.strings.ngrams(tf.as_string(ids), (1, 2))
    return tf.reduce_mean(tf.gather(x, tf.strings.to_hash_bucket_fast(grams, 6)), 0)


def regex_filter(x, ids):
    return tf.reduce_logsumexp(
        tf.boolean_mask(x, tf.strings.regex_full_match(tf.as_string(ids), "[0-2]"))
    )


def sparse_softmax_attention(x, ids):
    scores = tf.sparse.softmax(tf.sparse.from_dense(tf.nn.relu(x @ tf.transpose(x))))
    return tf.sparse.sparse_dense_matmul(scores, x)


def sparse_concat_and_transpose(x, ids):
    sparse = tf.sparse.from_dense(tf.nn.relu(x))
    return tf.exp(tf.sparse.to_dense(tf.sparse.transpose(tf.sparse.concat(0, [sparse, sparse]))))


def ragged_concat_and_softmax(x, ids):
    rows = tf.RaggedTensor.from_value_rowids(x[:, 0], tf.sort(ids))
    return tf.nn.softmax(tf.concat([rows, 2 * rows], 1)).to_tensor()


def ragged_mask_and_mean(x, ids):
    return tf.reduce_sum(tf.ragged.boolean_mask(x, x > 0) ** 2, 1)


def mixture_of_experts(x, ids):
    parts, places = (tf.dynamic_partition(v, ids % 2, 2) for v in (x, tf.range(6)))
    return tf.dynamic_stitch(places, [tf.tanh(parts[0]), tf.sin(parts[1])])


def confusion_and_histogram(x, ids):
    counts = tf.math.confusion_matrix(ids, tf.argmax(x, 1, tf.int32))
    return counts, tf.histogram_fixed_width(x, [-2.0, 2.0], 5), tf.math.bincount(ids)


def repeat_by_duration(x, ids):
    return tf.cumsum(tf.repeat(x, ids, 0)) * 0.5


def suppress_and_gather(x, ids):
    boxes = tf.concat([tf.abs(x[:, :2]), tf.abs(x[:, :2]) + 1], 1)
    return tf.exp(tf.gather(boxes, tf.image.non_max_suppression(boxes, x[:, 3], 4, 0.3)))[-1]


def png_round_trip(x, ids):
    image = tf.io.decode_png(tf.io.encode_png(tf.saturate_cast(x[..., None] * 50 + 128, tf.uint8)))
    return tf.image.resize(tf.cast(image, tf.float32), (3, 2), "area") / 255


def determinant_and_lu(x, ids):
    matrix = tf.transpose(x) @ x + tf.eye(4)
    return (
        tf.linalg.slogdet(matrix)[1],
        tf.linalg.lu(matrix).lu,
        tf.linalg.expm(matrix / 9),
        tf.linalg.lstsq(x, x[:, :1]),
    )


def dense_hash_table_in_a_loop(x, ids):
    with tf.init_scope():
        table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
    dense_hash_table_in_a_loop.tables.append(table)
    for i in tf.range(6):
        key = tf.cast(ids[i], tf.int64)
        table.insert(key, table.lookup(key) + tf.reduce_sum(tf.exp(x[i])))
    return table.lookup(tf.range(4, dtype=tf.int64))


dense_hash_table_in_a_loop.tables = []


def greedy_decoding_until_stop(x, ids):
    tokens, state = tf.zeros([0], tf.int64), x[0]
    while tf.size(tokens) < 2 + ids[0]:
        tf.autograph.experimental.set_loop_options(
            shape_invariants=[(tokens, tf.TensorShape([None]))]
        )
        tokens = tf.concat([tokens, [tf.argmax(x @ state[:, None])[0]]], 0)
        state = tf.tanh(state - tf.gather(x, tokens[-1]))
    return tokens, state


def dataset_reduce(x, ids):
    return tf.data.Dataset.from_tensor_slices(x * 2).map(tf.sin).reduce(tf.zeros([4]), tf.add) ** 2


def loop_over_a_dataset(x, ids):
    total = tf.zeros([4])
    for row in tf.data.Dataset.from_tensor_slices(x).batch(2, drop_remainder=True):
        total = tf.tanh(total + tf.reduce_sum(row, 0))
    return total


def set_difference(x, ids):
    return tf.reduce_sum(tf.gather(x, tf.compat.v1.setdiff1d(tf.range(6), ids).out) ** 2, 0)


def beam_search(x, ids):
    (best,), scores = tf.nn.ctc_beam_search_decoder(tf.nn.log_softmax(x)[:, None], [6], 3)
    return tf.sparse.to_dense(best), tf.exp(scores)


def masked_batch_norm_gradient(x, ids):
    def loss(x):
        kept = tf.boolean_mask(x, ids != ids[0])
        mean, variance = tf.nn.moments(kept, [0])
        return tf.nn.batch_normalization(kept, mean, variance, None, None, 1e-2)[::-1]

    return with_gradients(loss)(x)


def ragged_map_fn(x, ids):
    rows = tf.RaggedTensor.from_row_lengths(x, [1, 5 - ids[0], ids[0]])
    return tf.map_fn(lambda r: tf.reduce_sum(tf.tanh(r)), rows, fn_output_signature=tf.float32)


def keras_crossing_and_buckets(x, ids):
    crossed = keras.layers.HashedCrossing(5)(
        (ids, keras.layers.Discretization([0.0, 1.0])(x[:, 0]))
    )
    return tf.one_hot(crossed, 5) * tf.sigmoid(x[:, :1])


def percentile_by_nth_element(x, ids):
    return x / tf.raw_ops.NthElement(input=tf.reshape(tf.abs(x), [-1]), n=ids[0] + 3)


PROGRAMS = [
    value for value in list(globals().values()) if getattr(value, "__module__", None) == __name__
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_program(program):
    plain, fast = tf.function(program), compiled(program)
    for rng in map(np.random.default_rng, (1, 2)):
        args = (
            tf.constant(rng.normal(size=(6, 4)), tf.float32),
            tf.constant(rng.integers(4, size=6), tf.int32),
        )
        assert_same(fast(*args), plain(*args), 1e-3)
