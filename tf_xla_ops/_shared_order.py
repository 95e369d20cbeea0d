"""Makes the workers of a strategy, each of which reads a dataset itself, see it in one order."""

import secrets
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tf_xla_ops._compat import datasets, private


def in_one_order(dataset: tf.data.Dataset, strategy: tf.distribute.Strategy) -> tf.data.Dataset:
    """Gives new seeds, the same on all workers, to the random ops that lack such seeds."""
    graph = datasets.graph_of(dataset)
    bodies = [graph.node, *(f.node_def for f in _in_order_of_use(graph))]
    random = [(nodes, node) for nodes in bodies for node in nodes if _seeds_of(nodes, node)]
    changed = False
    if random:
        mine = np.array([_seeds_of(*found) for found in random], np.int64)
        fresh = np.array([[secrets.randbits(62) + 1 for _ in row] for row in mine], np.int64)
        seeds, offered = np.swapaxes(_of_all_replicas(np.stack([mine, fresh]), strategy), 0, 1)
        is_shared = (seeds == seeds[0]).all(axis=(0, 2)) & seeds[0].any(axis=1)
        for i in np.flatnonzero(~is_shared):
            _set_seeds(*random[i], offered[0, i].tolist())
            changed = True
    for node in (node for nodes in bodies for node in nodes):
        if "deterministic" in node.attr and node.attr["deterministic"].s == b"false":
            node.attr["deterministic"].s, changed = b"true", True
    if changed:
        dataset = datasets.from_graph(graph, dataset)
    if dataset.options().deterministic is not False:
        return dataset
    options = tf.data.Options()
    options.deterministic = True
    return dataset.with_options(options)


def _in_order_of_use(graph: tf.compat.v1.GraphDef) -> Iterator[Any]:
    """The graph's functions. Their names, and so their order in its library, differ by worker."""
    unseen = {function.signature.name: function for function in graph.library.function}
    nodes = list(graph.node)
    for node in nodes:
        values = [node.attr[name] for name in sorted(node.attr)]
        for name in [
            node.op,
            *(f.name for value in values for f in (value.func, *value.list.func)),
        ]:
            if name in unseen:
                nodes += unseen[name].node_def
                yield unseen.pop(name)


def _of_all_replicas(value: np.ndarray, strategy: tf.distribute.Strategy) -> np.ndarray:
    mine = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(value[None]))
    return np.asarray(strategy.gather(mine, 0))


def _seed_inputs(node: private.NodeDef) -> list[int]:
    op = private.find_op(node.op)
    return [i for i, arg in enumerate(op.input_arg if op else ()) if arg.name in ("seed", "seed2")]


def _seeds_of(nodes: Any, node: private.NodeDef) -> list[int]:
    """A random op's two seeds; zeros if it has none. Empty for other ops, and computed seeds."""
    op = private.find_op(node.op)
    if op and {"seed", "seed2"} <= {attr.name for attr in op.attr}:
        return [node.attr[name].i if name in node.attr else 0 for name in ("seed", "seed2")]
    places = _seed_inputs(node)
    if len(places) != 2:
        return []
    by_name = {other.name: other for other in nodes}
    seeds = [_constant(by_name, node.input[i]) for i in places]
    return [] if None in seeds else [int(seed or 0) for seed in seeds]


def _constant(by_name: dict[str, private.NodeDef], tensor: str) -> int | None:
    node = by_name.get(tensor.partition(":")[0])
    if node is None or node.op != "Const":
        return None
    return int(tf.make_ndarray(node.attr["value"].tensor))


def _set_seeds(nodes: Any, node: private.NodeDef, seeds: list[int]) -> None:
    places = _seed_inputs(node)
    if len(places) != 2:
        node.attr["seed"].i, node.attr["seed2"].i = seeds
        return
    for place, seed in zip(places, seeds, strict=True):
        # The constant may have other users.
        _, colon, output = node.input[place].partition(":")
        constant = nodes.add(name=f"{node.name}/txo_seed_{place}", op="Const")
        constant.attr["dtype"].type = tf.int64.as_datatype_enum
        constant.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(seed, tf.int64))
        node.input[place] = constant.name + colon + output
    # These would go on with the generator that the dataset already has.
    if node.op in ("ShuffleDatasetV3", "ShuffleAndRepeatDatasetV2", "RandomDatasetV2"):
        generator = nodes.add(name=f"{node.name}/txo_generator", op="DummySeedGenerator")
        place = [arg.name for arg in private.find_op(node.op).input_arg].index("seed_generator")
        node.input[place] = generator.name + (":handle:0" if "output" in output else "")
