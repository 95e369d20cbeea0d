"""Models in stock TensorFlow. Each builder gives a step and its arguments.

`stock_xla` asks for the form that stock XLA can compile, where there is one.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

Model = tuple[Callable[..., Any], list[np.ndarray]]

NODES, EDGES, WIDTH = 20_000, 400_000, 64


def normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def _weights(rng: np.random.Generator, *shapes: tuple[int, ...]) -> list[tf.Variable]:
    return [tf.Variable(0.1 * normal(rng, *shape)) for shape in shapes]


def sgd(loss_of: Callable[..., tf.Tensor], weights: list[tf.Variable]) -> Callable[..., tf.Tensor]:
    def step(*args: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = loss_of(*args)
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            if isinstance(gradient, tf.IndexedSlices):
                weight.scatter_sub(tf.IndexedSlices(0.1 * gradient.values, gradient.indices))
            else:
                weight.assign_sub(0.1 * gradient)
        return loss

    return step


def random_graph(rng: np.random.Generator) -> list[np.ndarray]:
    """Features, senders, receivers and labels."""
    ends = rng.integers(NODES, size=(2, EDGES), dtype=np.int32)
    return [normal(rng, NODES, WIDTH), *ends, rng.integers(16, size=NODES)]


def cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def gcn(rng: np.random.Generator, stock_xla: bool) -> Model:
    weights = _weights(rng, (WIDTH, WIDTH), (WIDTH, 16))

    def loss(x: Any, senders: Any, receivers: Any, labels: Any, norms: Any) -> tf.Tensor:
        def aggregate(h: tf.Tensor) -> tf.Tensor:
            return tf.math.unsorted_segment_sum(
                tf.gather(h, senders) * norms[:, None], receivers, NODES
            )

        return cross_entropy(labels, aggregate(tf.nn.relu(aggregate(x @ weights[0])) @ weights[1]))

    return sgd(loss, weights), [*random_graph(rng), rng.random(EDGES, np.float32) / 10]


def gat(rng: np.random.Generator, stock_xla: bool) -> Model:
    heads = 4
    weights = _weights(rng, (WIDTH, WIDTH), (WIDTH, heads), (WIDTH, heads), (WIDTH, 16))

    def loss(x: Any, senders: Any, receivers: Any, labels: Any) -> tf.Tensor:
        h = x @ weights[0]
        scores = tf.nn.leaky_relu(
            tf.gather(h @ weights[1], senders) + tf.gather(h @ weights[2], receivers)
        )
        highest = tf.math.unsorted_segment_max(tf.stop_gradient(scores), receivers, NODES)
        powers = tf.exp(scores - tf.gather(highest, receivers))
        shares = powers / tf.gather(
            tf.math.unsorted_segment_sum(powers, receivers, NODES), receivers
        )
        messages = tf.gather(tf.reshape(h, [NODES, heads, -1]), senders) * shares[..., None]
        pooled = tf.reshape(
            tf.math.unsorted_segment_sum(messages, receivers, NODES), [NODES, WIDTH]
        )
        return cross_entropy(labels, tf.nn.elu(pooled) @ weights[3])

    return sgd(loss, weights), random_graph(rng)


def embedding_bags(rng: np.random.Generator, stock_xla: bool) -> Model:
    bags, items = 4096, 32
    table, *dense = weights = _weights(rng, (500_000, WIDTH), (WIDTH, 32), (32, 2))

    def loss(coordinates: Any, ids: Any, labels: Any) -> tf.Tensor:
        if stock_xla:
            pooled = tf.math.unsorted_segment_mean(tf.gather(table, ids), coordinates[:, 0], bags)
        else:
            pooled = tf.nn.embedding_lookup_sparse(
                table, tf.SparseTensor(coordinates, ids, [bags, items]), None, "mean"
            )
        return cross_entropy(labels, tf.nn.relu(pooled @ dense[0]) @ dense[1])

    arrays = [
        np.argwhere(np.ones((bags, items))),
        rng.integers(500_000, size=bags * items),
        rng.integers(2, size=bags),
    ]
    return sgd(loss, weights), arrays


def sorted_sum_and_dense(rng: np.random.Generator, stock_xla: bool) -> Model:
    """The row count comes from the ids. Stock XLA is told it."""
    layer = tf.constant(0.1 * normal(rng, WIDTH, 256))

    def forward(x: Any, ids: Any) -> tf.Tensor:
        pooled = (
            tf.math.unsorted_segment_sum(x, ids, 2000) if stock_xla else tf.math.segment_sum(x, ids)
        )
        return tf.nn.relu(pooled @ layer)

    return forward, [normal(rng, 1_000_000, WIDTH), np.arange(1_000_000, dtype=np.int32) // 500]


def guarded_row_update(rng: np.random.Generator, stock_xla: bool) -> Model:
    """Stock XLA ignores the check, so its time is the cost without safety."""
    (table,) = _weights(rng, (500_000, WIDTH))

    def step(rows: Any, change: Any) -> tf.Tensor:
        table.scatter_add(tf.IndexedSlices(tf.debugging.check_numerics(change, "change"), rows))
        return table[0]

    return step, [rng.integers(500_000, size=256), normal(rng, 256, WIDTH)]


def recommender_with_lookup(rng: np.random.Generator, stock_xla: bool) -> Model:
    batch, history = 512, 50
    catalogue = rng.choice(10**9, 100_000, replace=False)
    rows = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(catalogue, np.arange(100_000)), 0
    )
    items, users, *dense = weights = _weights(rng, (100_000, 32), (2**16, 32), (64, 64), (64, 2))

    def loss(watched: Any, user: Any, labels: Any) -> tf.Tensor:
        embedded = tf.gather(items, rows.lookup(watched))
        profile = tf.gather(users, tf.strings.to_hash_bucket_fast(user, 2**16))
        attention = tf.nn.softmax(tf.reduce_sum(embedded * profile[:, None], 2))
        features = tf.concat([tf.reduce_sum(embedded * attention[..., None], 1), profile], 1)
        return cross_entropy(labels, tf.nn.relu(features @ dense[0]) @ dense[1])

    names = np.array([f"user {i}" for i in rng.integers(10**6, size=batch)], object)
    return sgd(loss, weights), [
        rng.choice(catalogue, (batch, history)),
        names,
        rng.integers(2, size=batch),
    ]


def detection_postprocessing(rng: np.random.Generator, stock_xla: bool) -> Model:
    anchors = tf.constant(rng.uniform(0.1, 0.9, (20_000, 4)).astype(np.float32))

    def detect(offsets: Any, logits: Any) -> Any:
        centres = anchors[:, :2] + 0.1 * offsets[..., :2] * anchors[:, 2:]
        sizes = 0.2 * anchors[:, 2:] * tf.exp(0.2 * offsets[..., 2:])
        boxes = tf.clip_by_value(tf.concat([centres - sizes, centres + sizes], -1), 0, 1)
        scores, classes = tf.sigmoid(tf.reduce_max(logits, -1)), tf.argmax(logits, -1)
        found = tf.image.combined_non_max_suppression(
            boxes[:, :, None], scores[..., None], 100, 100, 0.5, 0.8
        )
        return found.nmsed_boxes, found.nmsed_scores, classes

    return detect, [normal(rng, 4, 20_000, 4), normal(rng, 4, 20_000, 80) - 2]


def sampler_with_logging(rng: np.random.Generator, stock_xla: bool) -> Model:
    """Langevin dynamics for a logistic regression, printing the log density as it goes."""
    x, signs = tf.constant(normal(rng, 200, 10)), tf.constant(np.sign(normal(rng, 200, 1)))

    def sample(chains: Any, noise: Any) -> Any:
        for step in tf.range(len(noise)):
            with tf.GradientTape() as tape:
                tape.watch(chains)
                density = tf.reduce_sum(tf.math.log_sigmoid(signs * (x @ chains))) - tf.nn.l2_loss(
                    chains
                )
            chains += 0.005 * tape.gradient(density, chains) + 0.1 * noise[step]
            if step % 50 == 0:
                tf.print("step", step, "log density", density, output_stream=f"file://{os.devnull}")
        return chains

    return sample, [normal(rng, 10, 4), normal(rng, 500, 10, 4)]


# A builder, and how many times faster than stock's faster mode the plugin should be.
MODELS: dict[str, tuple[Callable[[np.random.Generator, bool], Model], float]] = {
    "GCN training step": (gcn, 6),
    "GAT training step": (gat, 6),
    "Embedding-bag training step": (embedding_bags, 3),
    "Sorted sum, then a dense layer": (sorted_sum_and_dense, 1),
    "Checked update of 256 of 500,000 rows": (guarded_row_update, 0.8),
    "Sampler with logging": (sampler_with_logging, 2),
}
