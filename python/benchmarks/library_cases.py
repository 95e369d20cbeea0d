"""Training steps as libraries write them: TF-GNN's layers, and the optimizers of both Kerases."""

import importlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from model_cases import NODES, WIDTH, Model, cross_entropy, normal, random_graph


def _step_of(
    loss_of: Callable[..., tf.Tensor], weights: list[Any], optimizer: Any
) -> Callable[..., tf.Tensor]:
    optimizer.build(weights)

    def step(*args: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = loss_of(*args)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    return step


def tf_gnn(model: str, rng: np.random.Generator, stock_xla: bool) -> Model:
    """Two rounds of message passing and a classifier, trained with Adam."""
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    import tensorflow_gnn as tfgnn
    import tf_keras
    from tensorflow_gnn.models import gat_v2, graph_sage, mt_albis

    tf_keras.utils.set_random_seed(int(rng.integers(2**31)))
    shared = {"units": WIDTH, "receiver_tag": tfgnn.TARGET}
    update = {
        "GATv2": partial(gat_v2.GATv2MPNNGraphUpdate, message_dim=WIDTH, num_heads=4, **shared),
        "MtAlbis": partial(mt_albis.MtAlbisGraphUpdate, message_dim=WIDTH, **shared),
        "GraphSAGE": partial(
            graph_sage.GraphSAGEGraphUpdate, hidden_units=WIDTH, reduce_type="max_no_inf", **shared
        ),
    }[model]
    updates, classifier = [update(), update()], tf_keras.layers.Dense(16)

    def loss(x: Any, senders: Any, receivers: Any, labels: Any) -> tf.Tensor:
        nodes = tfgnn.NodeSet.from_fields(sizes=[NODES], features={tfgnn.HIDDEN_STATE: x})
        ends = tfgnn.Adjacency.from_indices(("nodes", senders), ("nodes", receivers))
        edges = tfgnn.EdgeSet.from_fields(sizes=[len(senders)], adjacency=ends)
        graph = tfgnn.GraphTensor.from_pieces(node_sets={"nodes": nodes}, edge_sets={"to": edges})
        for layer in updates:
            graph = layer(graph)
        return cross_entropy(labels, classifier(graph.node_sets["nodes"][tfgnn.HIDDEN_STATE]))

    arrays = random_graph(rng)
    loss(*map(tf.constant, arrays))
    weights = [weight for layer in [*updates, classifier] for weight in layer.trainable_weights]
    return _step_of(loss, weights, tf_keras.optimizers.Adam(jit_compile=False)), arrays


def dlrm(library: str, optimizer: str, rng: np.random.Generator, stock_xla: bool) -> Model:
    """The recommender of Naumov et al. (2019): eight tables, with bags of ids in a power law."""
    keras = importlib.import_module(library)
    keras.utils.set_random_seed(int(rng.integers(2**31)))
    batch, items, rows, width = 2048, 20, 100_000, 64
    tables = [keras.layers.Embedding(rows, width) for _ in range(8)]
    bottom = [keras.layers.Dense(units, "relu") for units in (128, width)]
    top = [keras.layers.Dense(128, "relu"), keras.layers.Dense(2)]

    def loss(x: Any, ids: Any, labels: Any) -> tf.Tensor:
        for layer in bottom:
            x = layer(x)
        bags = [tf.reduce_sum(table(ids[i]), 1) for i, table in enumerate(tables)]
        features = tf.stack([x, *bags], 1)
        pairs = tf.reshape(tf.matmul(features, features, transpose_b=True), [batch, -1])
        x = tf.concat([x, pairs], 1)
        for layer in top:
            x = layer(x)
        return cross_entropy(labels, x)

    ranks = (rows ** rng.random((len(tables), batch, items))).astype(np.int32) - 1
    ids = rng.permutation(rows).astype(np.int32)[ranks]
    arrays = [normal(rng, batch, 13), ids, rng.integers(2, size=batch)]
    loss(*map(tf.constant, arrays))
    weights = [weight for layer in [*tables, *bottom, *top] for weight in layer.trainable_weights]
    options = {"jit_compile": False} if library == "tf_keras" else {}
    return _step_of(loss, weights, getattr(keras.optimizers, optimizer)(**options)), arrays


# A builder, its target as in model_cases.py, and the package that it needs.
LIBRARY_MODELS: dict[str, tuple[Callable[[np.random.Generator, bool], Model], float, str]] = {
    **{
        f"TF-GNN {model} step": (partial(tf_gnn, model), 3, "tensorflow_gnn")
        for model in ("GATv2", "MtAlbis", "GraphSAGE")
    },
    **{
        f"DLRM step, {library} {optimizer}": (partial(dlrm, library, optimizer), 3, library)
        for library in ("keras", "tf_keras")
        for optimizer in ("SGD", "Adagrad", "Adam")
    },
}
