"""Times small loops and masks, where a call or padding in the wrong place costs most."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import agree, digest, in_own_process, median_seconds, print_heading, print_row

TURNS = 20_000
MODES = {"tf_xla_ops": True, "TF graph": False, "TF XLA": True}


def programs() -> dict[str, tuple[Callable[..., Any], list[Any]]]:
    import tensorflow as tf

    rng = np.random.default_rng(0)
    small = [rng.random(8, np.float32), rng.integers(8, size=8, dtype=np.int32)]
    generator = tf.random.Generator.from_seed(1)

    def looped(turn: Callable[..., Any]) -> tuple[Callable[..., Any], list[Any]]:
        def program(x: Any, ids: Any) -> Any:
            for i in tf.range(TURNS):
                x = tf.ensure_shape(x / 2 + turn(x, ids, i) / 16, x.shape)
            return x

        return program, small

    def checked(x: Any, *_: Any) -> Any:
        tf.debugging.assert_non_negative(x[0])
        return x + 1

    def collected(x: Any, dynamic_size: bool) -> Any:
        items = tf.TensorArray(x.dtype, TURNS, dynamic_size)
        for i in tf.range(TURNS):
            x = x / 2 + 1
            items = items.write(i, x)
        return items.stack()

    def masked_layer(x: Any, mask: Any, weights: Any) -> Any:
        return tf.reduce_sum(tf.tanh(tf.boolean_mask(x, mask) @ weights), 0)

    rows, weights = rng.random((100_000, 64), np.float32), rng.random((64, 64), np.float32) / 64
    return {
        "An assert": looped(checked),
        "A gather and x[i]": looped(lambda x, ids, i: tf.gather(x, ids) + x[i % 8] + 1),
        "A segment sum of 8 rows": looped(
            lambda x, ids, _: tf.math.unsorted_segment_sum(x, ids, 8) + 1
        ),
        "A mask before cumsum": looped(
            lambda x, ids, _: tf.reduce_sum(tf.cumsum(x[ids > 3])) / 4 + 1
        ),
        "tf.random.Generator": looped(lambda *_: generator.normal([8])),
        "tf.random.normal with a seed": looped(lambda *_: tf.random.normal([8], seed=1)),
        "A TensorArray": (lambda x, _: collected(x, dynamic_size=False), small),
        "A dynamic TensorArray that never grows": (
            lambda x, _: collected(x, dynamic_size=True),
            small,
        ),
        "No loop: a 1% mask of 100,000 x 64, then a dense layer": (
            masked_layer,
            [rows, rng.random(100_000) < 0.01, weights],
        ),
    }


def measure(mode: str) -> dict[str, tuple[float, np.ndarray] | None]:
    import tensorflow as tf

    if mode == "tf_xla_ops":
        importlib.import_module("tf_xla_ops")
    tf.get_logger().setLevel("ERROR")

    def timed(program: Callable[..., Any], arrays: list[Any]) -> tuple[float, np.ndarray] | None:
        function, args = tf.function(program, jit_compile=MODES[mode]), [*map(tf.constant, arrays)]
        try:
            first = digest([function(*args)])
        except tf.errors.OpError:
            if mode != "TF XLA":
                raise
            return None
        return median_seconds(lambda: function(*args), 0.1), first

    return {name: timed(*parts) for name, parts in programs().items()}


def main() -> None:
    ours, graph, xla = (in_own_process(measure, mode) for mode in MODES)
    print_heading([f"In {TURNS:,} turns", *(f"{mode} ms" for mode in MODES), "x stock"])
    for name in ours:
        mine, plain, stock = results = ours[name], graph[name], xla[name]
        if not (mine and plain and agree(mine[1], plain[1], 1e-3)):
            raise AssertionError(f"{name} gives other results with the plugin")
        times = [1000 * result[0] if result else "fails" for result in results]
        print_row([name, *times, min(plain[0], (stock or plain)[0]) / mine[0]])


if __name__ == "__main__":
    main()
