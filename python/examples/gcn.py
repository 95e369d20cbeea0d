"""The graph convolutional network of Kipf and Welling (2017), and its data. Needs no plugin."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import tensorflow as tf

# (data, picks, weights, ids, count): row s sums data[picks[i]] * weights[i] where ids[i] == s.
WeightedSum = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor, int], tf.Tensor]


@dataclass(frozen=True)
class Graph:
    """Edges go both ways and have no self-loops. `train`, `val` and `test` list nodes."""

    features: np.ndarray
    labels: np.ndarray
    senders: np.ndarray
    receivers: np.ndarray
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def load_graph(path: Path) -> Graph:
    names = [field.name for field in fields(Graph)]
    if path.exists() and not zipfile.is_zipfile(path):
        raise ValueError("it is not an .npz file")
    with np.load(path) as arrays:
        if missing := [name for name in names if name not in arrays]:
            raise ValueError(f"it lacks the arrays {', '.join(missing)}")
        graph = Graph(*(arrays[name] for name in names))
    nodes = len(graph.features)
    if (
        graph.features.ndim != 2
        or graph.labels.shape != (nodes,)
        or graph.senders.shape != graph.receivers.shape
    ):
        raise ValueError(
            "it needs a row of features and a label per node, and a receiver per sender"
        )
    for name in names[2:]:
        numbers = getattr(graph, name)
        if (
            numbers.dtype.kind not in "iu"
            or numbers.ndim != 1
            or ((numbers < 0) | (numbers >= nodes)).any()
        ):
            raise ValueError(f"{name} must list node numbers below {nodes}")
    if not all(len(getattr(graph, name)) for name in names[4:]):
        raise ValueError("train, val and test each need a node")
    return graph


def generate_graph(seed: int, nodes: int = 10_000, classes: int = 8, words: int = 800) -> Graph:
    """A citation graph: a paper tends to cite its own class, and to use that class's words."""
    rng = np.random.default_rng(seed)
    labels = np.arange(nodes) % classes

    def draw(owners: np.ndarray, limit: int, loyalty: float) -> np.ndarray:
        stray = rng.integers(limit, size=owners.shape)
        return np.where(
            rng.random(owners.shape) < loyalty, stray // classes * classes + labels[owners], stray
        )

    citing, writers = np.arange(nodes).repeat(4), np.arange(nodes).repeat(15)
    cited = draw(citing, nodes, 0.7)
    edges = np.unique(np.c_[[citing, cited], [cited, citing]], axis=1)
    receivers, senders = edges[:, edges[0] != edges[1]]
    features = np.zeros((nodes, words), np.uint8)
    features[writers, draw(writers, words, 0.2)] = 1
    order = rng.permutation(nodes)
    return Graph(features, labels, senders, receivers, order[:400], order[400:900], order[900:])


def node_batches(graph: Graph, count: int, seed: int) -> tf.data.Dataset:
    """Random subsets of the training nodes."""
    nodes = tf.data.Dataset.from_tensor_slices(graph.train.astype(np.int32))
    size = min(128, len(graph.train))
    return (
        nodes.shuffle(len(graph.train), seed=seed)
        .repeat()
        .batch(size, drop_remainder=True)
        .take(count)
    )


class Gcn:
    """Features are sparse, so the first layer's product is a weighted segment sum too."""

    HIDDEN = 64
    DROPOUT = 0.8
    LEARNING_RATE = 0.01
    WEIGHT_DECAY = 1e-3
    STEPS_PER_CHECK = 10

    def __init__(self, graph: Graph, weighted_sum: WeightedSum, seed: int) -> None:
        self.graph, self._sum, self._nodes = graph, weighted_sum, len(graph.labels)
        self._labels = tf.constant(graph.labels.astype(np.int32))

        loops = np.arange(self._nodes)
        senders, receivers = np.r_[graph.senders, loops], np.r_[graph.receivers, loops]
        scale = np.bincount(receivers) ** -0.5
        self._edges = _sorted_entries(senders, scale[senders] * scale[receivers], receivers)
        owners, words = np.nonzero(graph.features)
        values = graph.features[owners, words].astype(np.float32)
        self._words = _sorted_entries(
            words, values / np.bincount(owners, np.abs(values))[owners], owners
        )

        rng = np.random.default_rng(seed)
        shapes = [
            (graph.features.shape[1], self.HIDDEN),
            (self.HIDDEN, int(graph.labels.max()) + 1),
        ]
        self._weights = [
            tf.Variable(rng.uniform(-1, 1, s) * (6 / sum(s)) ** 0.5, dtype=tf.float32)
            for s in shapes
        ]
        self._moments = [[tf.Variable(tf.zeros(shape)) for _ in range(2)] for shape in shapes]
        self._step = tf.Variable(0, dtype=tf.int64)  # TensorFlow keeps an int32 one off a GPU.
        # Drawing masks would take most of a step, so each is a window of one stream.
        longest = max(len(words), self._nodes * self.HIDDEN)
        keep = rng.random(2 * longest + 1) >= self.DROPOUT
        self._masks = tf.constant(keep / (1 - self.DROPOUT), tf.float32)
        self._offsets = tf.constant(rng.integers(longest + 1, size=(4096, 2)), tf.int32)

    def train_step(self, nodes: tf.Tensor) -> tf.Tensor:
        """One step of Adam. Returns the loss."""
        step = self._step.assign_add(1)
        with tf.GradientTape() as tape:
            loss, _ = self.evaluate(nodes, tf.gather(self._offsets, step % len(self._offsets)))
            total = loss + self.WEIGHT_DECAY * tf.nn.l2_loss(self._weights[0])
        age = tf.cast(step, tf.float32)
        rate = self.LEARNING_RATE * tf.sqrt(1 - 0.999**age) / (1 - 0.9**age)
        gradients = tape.gradient(total, self._weights)
        for weights, (mean, square), gradient in zip(
            self._weights, self._moments, gradients, strict=True
        ):
            gradient = tf.convert_to_tensor(gradient)
            mean.assign(0.9 * mean + 0.1 * gradient)
            square.assign(0.999 * square + 0.001 * gradient * gradient)
            weights.assign_sub(rate * mean / (tf.sqrt(square) + 1e-8))
        return loss

    def evaluate(
        self, nodes: tf.Tensor, dropout: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss and the accuracy on some nodes. `dropout` has the offsets of two masks."""
        words, values, owners = self._words
        if dropout is not None:
            values = self._dropped(values, dropout[0])
        hidden = self._sum(
            tf.convert_to_tensor(self._weights[0]), words, values, owners, self._nodes
        )
        hidden = tf.nn.relu(self._sum(hidden, *self._edges, self._nodes))
        if dropout is not None:
            hidden = self._dropped(hidden, dropout[1])
        logits = tf.gather(self._sum(hidden @ self._weights[1], *self._edges, self._nodes), nodes)
        labels = tf.gather(self._labels, nodes)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        return loss, tf.reduce_mean(tf.cast(tf.argmax(logits, 1, tf.int32) == labels, tf.float32))

    def _dropped(self, values: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
        mask = tf.slice(self._masks, [offset], [values.shape.num_elements()])
        return values * tf.reshape(mask, values.shape)


def _sorted_entries(
    picks: np.ndarray, weights: np.ndarray, ids: np.ndarray
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    order = np.argsort(ids, kind="stable")
    return (
        tf.constant(picks[order].astype(np.int32)),
        tf.constant(weights[order].astype(np.float32)),
        tf.constant(ids[order].astype(np.int32)),
    )
