"""Keeps open sizes open in the gradient of a compiled branch.

Where one branch hands a value to its gradient, TensorFlow gives the other a stand-in with 0 for
each open size. Shape inference believes that, so a second derivative that indexes it fails.
"""

from collections.abc import Sequence

import tensorflow as tf
from tensorflow.python.ops import cond_v2


def install() -> None:
    create = cond_v2._create_fakeparams

    def with_open_sizes(graph: tf.Graph, templates: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        with graph.as_default():
            return [
                stand_in
                if stand_in.shape == like.shape
                else tf.compat.v1.placeholder_with_default(stand_in, like.shape)
                for stand_in, like in zip(create(graph, templates), templates, strict=True)
            ]

    cond_v2._create_fakeparams = with_open_sizes
